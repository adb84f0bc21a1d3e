FROM python:3.11-slim
RUN useradd --uid 10001 fedload && install -d -o fedload -m 700 /state /operator /enroll/operator && python -m venv /venv
ENV PATH=/venv/bin:$PATH PYTHONPATH=/app PYTHONUNBUFFERED=1 XDG_CACHE_HOME=/state/cache HOME=/tmp
COPY requirements/server.txt /requirements.txt
RUN pip install --no-cache-dir --no-deps -r /requirements.txt
COPY shared /app
COPY server/fedload_server /app/fedload_server
RUN python -m compileall -q /app && chmod -R a+rX /app
USER fedload
EXPOSE 8000
HEALTHCHECK --interval=10s CMD ["python", "-Sc", \
  "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/v1/health'); assert c.getresponse().status == 200"]
ENTRYPOINT ["python", "-m", "fedload_server"]
