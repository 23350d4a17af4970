"""A server on loopback that webhooks can be sent to."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace


@contextmanager
def receiving():
    """It answers with its `statuses` in turn, and then with 204."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            own.posts.append(SimpleNamespace(path=self.path, headers=dict(self.headers), body=body))
            self.send_response(own.statuses.pop(0) if own.statuses else 204)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        own = SimpleNamespace(url=f"http://127.0.0.1:{server.server_port}", posts=[], statuses=[])
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield own
        server.shutdown()
