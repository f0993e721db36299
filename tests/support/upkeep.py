"""Steps that the tests of re-warming, review and maintenance share."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from tests.support.gateway import eventually

PARKED = "Where do bicycles go?"


def intent(tenant, intent_id):
    return tenant.call("GET", f"intents/{intent_id}")["intent"]


def pin(tenant, intent_id):
    tenant.call("PATCH", f"intents/{intent_id}", {"pinned": True})


def make_popular(tenant, question, hits):
    """Asks a stored question again, waits until the hits are counted, and returns its intent's id."""
    (intent_id,) = {tenant.ask(question)["cache"]["intent_id"] for _ in range(hits)}
    eventually(lambda: tenant.call("GET", f"intents/{intent_id}")["requests"] > hits)
    return intent_id


@contextmanager
def webhook_receiver():
    """A webhook on loopback that fails once. Yields its URL, and the headers and bodies that it has received."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append((self.headers, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(503 if len(received) == 1 else 204)
            self.end_headers()

        def log_message(self, *arguments):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/alerts", received
        server.shutdown()
