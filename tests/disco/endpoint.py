"""A small OpenAI-compatible server on loopback, for the failures that a real one will not stage."""

import base64
import io
import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from benchmarks.provider_servers import word_on
from disco.audit.staging import _unrelated


def completion(text, finish_reason="stop", prompt_tokens=500):
    message = {"role": "assistant", "content": text}
    return 200, {
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        "usage": {"prompt_tokens": prompt_tokens},
    }


def picture_in(body):
    """The bytes of a request's first picture, if it has one."""
    part = body["messages"][0]["content"][0]
    return (
        base64.b64decode(part["image_url"]["url"].partition(",")[2])
        if "image_url" in part
        else None
    )


def prompt_in(body):
    return body["messages"][0]["content"][-1]["text"]


def word_in(body):
    """The word on the card of the reading test, if the request shows one."""
    picture = picture_in(body)
    return picture and word_on(io.BytesIO(picture))


def is_unrelated(body):
    """Whether a request shows one of the pictures that test a model."""
    return picture_in(body) in _unrelated().values()


def failure(status, message, code=None):
    return status, {"error": {"message": message, "code": code}}


@contextmanager
def serving(respond, *, reads=True):
    """Answer each request's body by `respond`. The server has a `url`, and keeps its `requests`.

    If it `reads`, it passes the reading test by itself, and keeps those requests apart as `cards`.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            word = reads and word_in(body)
            (server.cards if word else server.requests).append(body)
            server.logins.append(self.headers["authorization"])
            server.headers.append(self.headers)
            server.times.append(time.monotonic())
            status, reply, *headers = completion(word) if word else respond(body)
            self.send_response(status)
            self.send_header("content-type", "application/json")
            for name, value in (headers[0] if headers else {"retry-after-ms": "1"}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        server.requests, server.times, server.logins, server.headers = [], [], [], []
        server.cards = []
        server.handle_error = lambda *_: None  # Clients that time out or are killed hang up.
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
