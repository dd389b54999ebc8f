"""Serving a page to its user and to nobody else."""

import contextlib
import ipaddress
import secrets
import socket
import socketserver
import threading
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qs, urlsplit
from wsgiref.simple_server import WSGIRequestHandler, WSGIServer
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from cellcue.errors import CellcueError

_SAFETY_HEADERS = [
    ("X-Content-Type-Options", "nosniff"),
    ("X-Frame-Options", "DENY"),
    ("Referrer-Policy", "same-origin"),
]


@dataclass(frozen=True)
class Page:
    """A page that is being served. `url` holds the token, if one is needed."""

    url: str

    def wait(self) -> None:
        """Return at Ctrl-C."""
        with contextlib.suppress(KeyboardInterrupt):
            while True:
                time.sleep(3600)


@contextlib.contextmanager
def serve_page(app: WSGIApplication, host: str = "127.0.0.1", port: int = 0) -> Iterator[Page]:
    """Serve `app` on threads for the length of the block. Port 0 takes any free one.

    On an address other than loopback, a visitor needs the token in `Page.url`.
    """
    server_class = _ServerV6 if ":" in host else _Server
    try:
        server = server_class((host, port), _QuietHandler)
    except (OSError, OverflowError) as error:
        raise CellcueError(
            f"Cannot serve the page on {host}, port {port} ({error}): give another host or port."
        ) from error
    address, port = str(server.server_address[0]), server.server_address[1]
    token = None if _is_loopback(address) else secrets.token_urlsafe(24)
    server.set_app(Guard(app, token))
    thread = threading.Thread(target=server.serve_forever, name="cellcue-page")
    thread.start()
    if ipaddress.ip_address(address).is_unspecified:
        address = socket.gethostname()
    name = f"[{address}]" if ":" in address else address
    try:
        yield Page(f"http://{name}:{port}/" + (f"?token={token}" if token else ""))
    finally:
        server.shutdown()
        thread.join()
        server.server_close()


class Guard:
    """Lets through the page's own requests: not another site's, nor a visitor's without `token`."""

    def __init__(self, app: WSGIApplication, token: str | None) -> None:
        self._app = app
        self._token = token

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        # Browsers share cookies between the ports of one host.
        cookie_name = f"cellcue_{environ['SERVER_PORT']}"
        if refusal := self._refusal(environ, cookie_name):
            start_response("403 Forbidden", [("Content-Type", "text/plain"), *_SAFETY_HEADERS])
            return [refusal.encode()]
        extra = list(_SAFETY_HEADERS)
        if self._token:
            cookie = f"{cookie_name}={self._token}; Path=/; HttpOnly; SameSite=Strict"
            extra.append(("Set-Cookie", cookie))

        def start_safely(status: str, headers: list[tuple[str, str]], exc_info: Any = None) -> Any:
            return start_response(status, [*headers, *extra], exc_info)

        return self._app(environ, start_safely)

    def _refusal(self, environ: WSGIEnvironment, cookie_name: str) -> str | None:
        host = environ.get("HTTP_HOST", "")
        if environ.get("HTTP_ORIGIN") not in (None, f"http://{host}", f"https://{host}"):
            return "Another site may not use this page."
        if self._token is None:
            # A site that points its own name at 127.0.0.1 still sends that name.
            return None if _names_loopback(host) else "Open this page as http://127.0.0.1."
        cookies = parse_qs(environ.get("HTTP_COOKIE", "").replace(" ", ""), separator=";")
        offered = parse_qs(environ.get("QUERY_STRING", "")).get("token", [])
        offered += cookies.get(cookie_name, [])
        if any(secrets.compare_digest(text.encode(), self._token.encode()) for text in offered):
            return None
        return "Open the full address that the command printed, with its token."


class _Server(socketserver.ThreadingMixIn, WSGIServer):
    daemon_threads = True
    request_queue_size = 64
    # On Windows this option would let a second server take a port that is in use.
    allow_reuse_address = not hasattr(socket, "SO_EXCLUSIVEADDRUSE")

    def server_bind(self) -> None:
        # The base class looks its own name up, which takes seconds on a network without DNS.
        socketserver.TCPServer.server_bind(self)
        self.server_name, self.server_port = str(self.server_address[0]), self.server_address[1]
        self.setup_environ()


class _ServerV6(_Server):
    address_family = socket.AF_INET6


class _QuietHandler(WSGIRequestHandler):
    timeout = 60

    def handle(self) -> None:
        # Browsers open spare connections and never use them.
        with contextlib.suppress(TimeoutError, ConnectionError):
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are not logged: their addresses hold the token."""


def _names_loopback(host_header: str) -> bool:
    try:
        name = urlsplit(f"//{host_header}").hostname or ""
    except ValueError:
        return False
    return name == "localhost" or _is_loopback(name)


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return False
