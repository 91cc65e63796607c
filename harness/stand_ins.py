"""A small HTTP server on loopback, to stand in for a service."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@contextlib.contextmanager
def stand_in(answer):
    """Yields its URL. `answer(request, body)` gives a status and bytes or a JSON value; or None, to hang up."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if reply := answer(self, self.rfile.read(int(self.headers.get("content-length", 0)))):
                self.send_response(reply[0])
                self.end_headers()
                self.wfile.write(reply[1] if isinstance(reply[1], bytes) else json.dumps(reply[1]).encode())

        do_POST = do_GET

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
