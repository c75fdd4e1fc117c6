"""Serves the page, its data and its buttons, to this machine only."""

import json
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PAGE = Path(__file__).with_name("page.html")


def make_server(
    port: int, state: Callable[[], object], actions: dict[str, Callable[[], object]]
) -> ThreadingHTTPServer:
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if self.path == "/":
                self.reply(PAGE.read_bytes(), "text/html; charset=utf-8")
            elif self.path == "/state":
                self.reply(json.dumps(state()).encode(), "application/json")
            else:
                self.send_error(HTTPStatus.NOT_FOUND)

        def do_POST(self) -> None:
            action = actions.get(self.path.removeprefix("/"))
            if self.headers["Origin"] not in (None, f"http://{self.headers['Host']}"):
                self.send_error(HTTPStatus.FORBIDDEN, "Another site may not press these buttons")
            elif action is None:
                self.send_error(HTTPStatus.NOT_FOUND)
            else:
                action()
                self.reply(b"{}", "application/json")

        def reply(self, body: bytes, content_type: str) -> None:
            self.send_response(HTTPStatus.OK)
            self.send_header("Content-Type", content_type)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Cache-Control", "no-store")
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, format: str, *args: object) -> None:
            """The terminal is for the worker's log."""

    return ThreadingHTTPServer(("127.0.0.1", port), Handler)
