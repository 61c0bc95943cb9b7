"""An S3 server on loopback, and a relay in front of it that can be cut."""

import os
import re
import select
import socket
import socketserver
import threading
import uuid
from contextlib import contextmanager, suppress

import boto3
from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import WSGIRequestHandler, make_server

KEY, SECRET, REGION = "testing", "testing-secret", "us-east-1"


class Quiet(WSGIRequestHandler):
    def log(self, *args):
        pass


@contextmanager
def s3_server():
    """The port of moto, or of the loopback server in TEST_S3_PORT, which must accept our keys."""
    if port := os.environ.get("TEST_S3_PORT"):
        yield int(port)
        return
    moto, one_at_a_time = DomainDispatcherApplication(create_backend_app), threading.Lock()

    def app(environ, start_response):
        with one_at_a_time:  # moto checks If-None-Match and writes in two steps; S3 takes one
            return moto(environ, start_response)

    server = make_server("127.0.0.1", 0, app, threaded=True, request_handler=Quiet)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server.port
    server.shutdown()
    server.server_close()


class Bucket(socketserver.ThreadingTCPServer):
    """A new bucket, reached through a relay. Set `down` to drop every connection.

    `requests` has the first line of each request. `stall` and `conflict` spoil one that is to come.
    """

    daemon_threads = True
    request_queue_size = 64
    down = False

    def __init__(self, s3_port):
        super().__init__(("127.0.0.1", 0), None)
        self.s3_port = s3_port
        self.requests = []
        self.faults = {}
        self.name = f"test-{uuid.uuid4().hex}"
        self.url = f"s3://{self.name}/some/prefix"
        self.client = boto3.client(
            "s3",
            endpoint_url=f"http://127.0.0.1:{s3_port}",
            aws_access_key_id=KEY,
            aws_secret_access_key=SECRET,
            region_name=REGION,
        )
        self.client.create_bucket(Bucket=self.name)
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.server_address[1]}",
            "AWS_ALLOW_HTTP": "true",
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_REGION": REGION,
        }
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def stall(self, pattern):
        self.faults[pattern] = b""

    def conflict(self, pattern):
        status = b"HTTP/1.1 409 Conflict\r\n"
        self.faults[pattern] = status + b"Content-Length: 0\r\nConnection: close\r\n\r\n"

    def fault_for(self, data):
        if not (line := re.match(rb"[A-Z]+ /\S*", data)):
            return None
        self.requests.append(request := line[0].decode())
        patterns = (pattern for pattern in list(self.faults) if re.search(pattern, request))
        return self.faults.pop(next(patterns, None), None)

    def finish_request(self, near, address):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.s3_port)) as far:
            while True:
                ready = select.select([near, far], [], [])[0][0]
                if self.down or not (data := ready.recv(1 << 16)):
                    return
                if ready is near and (reply := self.fault_for(data)) is not None:
                    near.sendall(reply)
                    while not self.down:  # or until the client hangs up
                        if select.select([near], [], [], 0.05)[0] and not near.recv(1 << 16):
                            break
                    return
                (far if ready is near else near).sendall(data)

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()
        self.client.close()
