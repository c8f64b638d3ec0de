"""A loopback relay in front of the database, which a test can cut."""

import socket
import threading
from contextlib import suppress


class Cable:
    def __init__(self, port):
        self._far_end = ("127.0.0.1", port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._whole = threading.Event()
        self._whole.set()
        self._sockets = []
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        """Nothing passes, and neither end is told."""
        self._whole.clear()

    def mend(self):
        """Connections from before the cut are dead, and what they held back is lost."""
        while self._sockets:
            _hang_up(self._sockets.pop())
        self._whole.set()

    def close(self):
        _hang_up(self._listener)
        self.mend()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                threading.Thread(target=self._connect, args=[near], daemon=True).start()

    def _connect(self, near):
        try:
            far = socket.create_connection(self._far_end)
        except OSError:
            _hang_up(near)
            return
        self._sockets += (near, far)
        threading.Thread(target=self._relay, args=(far, near), daemon=True).start()
        self._relay(near, far)

    def _relay(self, source, sink):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(65_536):
                self._whole.wait()
                sink.sendall(data)
        _hang_up(sink)


def _hang_up(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
    connection.close()
