"""gunicorn's threaded worker, changed to count every socket's bytes and to leave out needless headers."""

from contextlib import suppress
from typing import Any

from gunicorn import util
from gunicorn.http.wsgi import Response
from gunicorn.workers.gthread import ThreadWorker

from fedload_server.sockets import Gauge, SecureServerSocket, ServerSocket


class CountingWorker(ThreadWorker):  # type: ignore[misc]
    def init_process(self) -> None:
        Response.default_headers = _lean_headers
        super().init_process()

    def enqueue_req(self, conn: Any) -> None:
        if not isinstance(conn.sock, ServerSocket):
            if self.app.tls:
                conn.sock = SecureServerSocket.adopt(conn.sock, Gauge())
                conn.sock.secure(self.app.tls)
            else:
                conn.sock = ServerSocket.adopt(conn.sock, Gauge())
        super().enqueue_req(conn)

    def handle(self, conn: Any) -> Any:
        if not (is_kept := super().handle(conn)):
            # gunicorn's own refusal of a malformed request may still be in the buffer.
            with suppress(OSError):
                conn.sock.flush()
            # Closing waits for the peer. On the main thread, one silent peer would hold up all the others.
            util.close_graceful(conn.sock)
        return is_kept

    def handle_exit(self, sig: int, frame: Any) -> None:
        super().handle_exit(sig, frame)
        self.app.release()

    def handle_quit(self, sig: int, frame: Any) -> None:
        self.app.release()
        super().handle_quit(sig, frame)

    def is_parent_alive(self) -> bool:
        if not (is_alive := bool(super().is_parent_alive())):
            self.alive = False
            self.app.release()
        return is_alive


def _lean_headers(response: Any) -> list[str]:
    """Leaves out Server, Date and `Connection: keep-alive`, which would add 79 bytes to every response."""
    lines = [f"HTTP/1.1 {response.status}\r\n"]
    lines += ["Connection: close\r\n"] * response.should_close()
    return lines + ["Transfer-Encoding: chunked\r\n"] * bool(response.chunked)
