"""A TCP proxy on loopback that keeps everything that crosses it. It shares no code with fedload."""

import re
import socket
import threading
from contextlib import suppress

from fedload.protocol.message import split_message


class RecordingProxy:
    def __init__(self, target_port, cut_every=0):
        """It may break a connection off whenever so many more bytes have gone up."""
        self.cuts, self._cut_every = 0, cut_every
        self.up, self.down = bytearray(), bytearray()
        self._target_port = target_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = [self._listener]
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        for each in self._sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                server = socket.create_connection(("127.0.0.1", self._target_port))
                self._sockets += [client, server]
                for ends in (client, server, self.up), (server, client, self.down):
                    threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source, sink, record):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                record += data
                with suppress(OSError):  # what the server still sends is recorded
                    sink.sendall(data)
                if record is self.up and 0 < self._cut_every * (self.cuts + 1) < len(record):
                    self.cuts += 1
                    source.shutdown(socket.SHUT_RDWR)
            sink.shutdown(socket.SHUT_WR)


def bodies_sent(stream):
    while stream:
        head, _, stream = stream.partition(b"\r\n\r\n")
        length = int(match[1]) if (match := re.search(rb"Content-Length: (\d+)", head)) else 0
        body = stream[:length]
        if b"/tasks/" in head:  # A report is given as JSON, and any update after a line break.
            report, update = split_message(body, 10**7, has_update=True)
            body = report + b"\n" + update if update else report
        yield head.split()[1].decode().partition("?")[0], body
        stream = stream[length:]
