"""An HTTP server. Viewers pull, each in a thread of its own, so a slow one holds nothing up."""

import ipaddress
import re
import secrets
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from threading import BoundedSemaphore, Thread
from typing import Any, NamedTuple

from hoiedge.errors import OutputError, UsageError

# Other sites may neither frame the page nor show its pictures.
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_LOOPBACK_HOST = re.compile(r"(localhost|127(\.\d+){3}|\[::1\])(:\d+)?", re.I)
_MAX_CONNECTIONS = 64


class Answer(NamedTuple):
    body: bytes
    kind: str = "text/plain"
    status: int = HTTPStatus.OK


Pages = Callable[[str], Answer | None]


class Server(ThreadingTCPServer):
    """It listens once it is made, and answers from `start` on. `place` is PORT or HOST:PORT."""

    daemon_threads = allow_reuse_address = True
    request_queue_size = _MAX_CONNECTIONS

    def __init__(self, place: str, option: str, pages: Sequence[Pages], keyed: bool) -> None:
        """Beyond this machine, a `keyed` server answers only those who were given its address."""
        found = re.fullmatch(r"(?:\[?([\w.:-]+?)\]?:)?(\d{1,5})", place.strip())
        if not found or int(found[2]) > 65535:
            raise UsageError(f"{option} takes PORT or HOST:PORT, not {place!r}")
        host = found[1] or "127.0.0.1"
        self.pages = pages
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self._room = BoundedSemaphore(_MAX_CONNECTIONS)
        self._thread = Thread(target=self.serve_forever, args=[0.1], daemon=True)
        try:
            super().__init__((host, int(found[2])), _Handler)
        except OSError as error:
            raise OutputError(
                f"cannot serve at {place}: {error.strerror}; choose another place with {option}"
            ) from error
        bound, port = self.socket.getsockname()[:2]
        ip = ipaddress.ip_address(bound)
        self.is_local = ip.is_loopback
        self.root = f"/{secrets.token_urlsafe(16)}/" if keyed and not self.is_local else "/"
        shown = socket.gethostname() if ip.is_unspecified else f"[{ip}]" if ip.version == 6 else ip
        self.url = f"http://{shown}:{port}{self.root}"

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        if self._thread.is_alive():
            self.shutdown()
        self.server_close()

    def verify_request(self, request: Any, client_address: Any) -> bool:
        return self._room.acquire(blocking=False)

    def finish_request(self, request: Any, client_address: Any) -> None:
        try:
            with suppress(OSError):  # a viewer who left
                super().finish_request(request, client_address)
        finally:
            self._room.release()


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    timeout = 10
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        server, path = self.server, self.path.partition("?")[0]
        # A web page can point a name of its own at 127.0.0.1, and would then count as this site.
        foreign = server.is_local and not _LOOPBACK_HOST.fullmatch(self.headers.get("Host", ""))
        root, name = path[: len(server.root)], path[len(server.root) :]
        if foreign or not secrets.compare_digest(root.encode(), server.root.encode()):
            self._send(b"use the address that hoiedge printed", "text/plain", HTTPStatus.FORBIDDEN)
        else:
            answers = filter(None, (pages(name) for pages in server.pages))
            self._send(*next(answers, Answer(b"not found", status=HTTPStatus.NOT_FOUND)))

    def _send(self, body: bytes, kind: str, status: int) -> None:
        self.send_response(status)
        for header in (_HEADERS | {"Content-Type": kind, "Content-Length": str(len(body))}).items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass
