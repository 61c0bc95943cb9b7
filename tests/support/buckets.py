"""An S3 server on loopback, and a relay in front of it that can be cut."""

import os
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
    """A new bucket, reached through a relay. Set `down` to drop every connection."""

    daemon_threads = True
    request_queue_size = 64
    down = False

    def __init__(self, s3_port):
        super().__init__(("127.0.0.1", 0), None)
        self.s3_port = s3_port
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

    def finish_request(self, near, address):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.s3_port)) as far:
            while True:
                ready = select.select([near, far], [], [])[0][0]
                if self.down or not (data := ready.recv(1 << 16)):
                    return
                (far if ready is near else near).sendall(data)

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()
        self.client.close()
