"""A receiver of webhooks on a loopback port of its own."""

import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import Queue
from typing import NamedTuple

from standardwebhooks import Webhook


class Received(NamedTuple):
    headers: dict
    body: bytes

    def verified(self, secret):
        return Webhook(secret).verify(self.body, self.headers)


class Receiver(ThreadingHTTPServer):
    """`reply` is a status, or a function that writes the raw reply to a stream."""

    def __init__(self, reply):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hook"
        self.reply, self.received = reply, Queue()

    def next(self):
        return self.received.get(timeout=10)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.received.put(Received(dict(self.headers), body))
        with suppress(OSError):
            if callable(reply := self.server.reply):
                reply(self.wfile)
            else:
                self.wfile.write(b"HTTP/1.1 %d Any\r\nContent-Length: 0\r\n\r\n" % reply)


@contextmanager
def receiving(reply=204):
    with Receiver(reply) as receiver:
        threading.Thread(target=receiver.serve_forever, args=(0.01,)).start()
        try:
            yield receiver
        finally:
            receiver.shutdown()
