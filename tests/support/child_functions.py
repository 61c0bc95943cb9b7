"""What the tests of `WorkerProcess` run in its child, which must be able to import them."""

import hashlib
import os


def describe(upload):
    print("a stray print")
    return hashlib.sha256(upload.body).hexdigest(), upload.content_type, os.getpid()


def count(upload, n, progress):
    for step in range(n):
        progress(step)
    return "done"


def fail(upload, error):
    raise error


def die(upload, signal):
    os.kill(os.getpid(), signal)
