"""HTTP as bytes on a socket."""

import http.client
import json
import socket

from tests.support.calls import PENGUIN

ROW = json.dumps({"rows": [PENGUIN]}).encode()


def request(path="/predict?model=penguins", body=ROW, *, version="1.1", **headers):
    fields = {"host": "localhost", "content-length": len(body)} | headers
    lines = "".join(f"{name.replace('_', '-')}: {value}\r\n" for name, value in fields.items())
    return f"POST {path} HTTP/{version}\r\n{lines}\r\n".encode() + body


class Wire:
    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=30)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.file = self.socket.makefile("rb")
        self.send = self.socket.sendall

    def reply(self):
        status = int(self.file.readline().split()[1])
        headers = dict(http.client.parse_headers(self.file))
        return status, headers, self.file.read(int(headers.get("content-length", 0)))

    def close(self):
        self.file.close()
        self.socket.close()
