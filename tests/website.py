"""A web site on the loopback interface, to which every name resolves."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from kiosk_tui.integrations import web


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server
        site.seen.append(
            (self.path, self.headers["host"], self.rfile.read(int(self.headers["content-length"] or 0)))
        )
        if self.path == "/silent":
            site.closing.wait()
            return
        status, headers, body = site.pages.get(self.path, (404, {}, b"No such page"))
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def site(monkeypatch):
    """`pages` maps a path to its status, headers and body. `seen` has each request's path, host and body."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.pages, server.addresses, server.seen, server.lookups = {}, {}, [], []
        server.port, server.closing = server.server_port, threading.Event()

        async def resolve(host):
            server.lookups.append(host)
            return [server.addresses.get(host, "127.0.0.1")]

        monkeypatch.setattr(web, "resolve", resolve)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.closing.set()
        server.shutdown()
