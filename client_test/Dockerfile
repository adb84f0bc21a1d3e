FROM python:3.11-slim
RUN useradd --uid 10001 fedload && install -d -o fedload -m 700 /state && python -m venv /venv
ENV PATH=/venv/bin:$PATH PYTHONPATH=/app PYTHONUNBUFFERED=1 OPENBLAS_NUM_THREADS=1
COPY requirements/client.txt /requirements.txt
RUN pip install --no-cache-dir --no-deps -r /requirements.txt
COPY shared /app
COPY client_test/fedload_test /app/fedload_test
RUN python -m compileall -q /app && chmod -R a+rX /app
USER fedload
HEALTHCHECK --interval=10s CMD ["test", "-e", "/state/connected"]
ENTRYPOINT ["python", "-m", "fedload_test"]
