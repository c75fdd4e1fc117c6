"""Access control: allowed hosts, the password, `authorize`, and CSRF protection."""

import base64
import hashlib
import hmac
import inspect
import ipaddress
import re
import secrets
from collections.abc import Awaitable, Callable, Iterable
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from onward import ConfigurationError

Authorize = Callable[[Request], bool | Awaitable[bool]]

CSRF_COOKIE = "onward_csrf"
SECURITY_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "x-content-type-options": "nosniff",
    "x-frame-options": "DENY",
    "referrer-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "cache-control": "no-store",
}
_HOST = re.compile(r"(?:\[(?P<address>[0-9a-f:.]+)\]|(?P<name>[a-z0-9_.-]+?)\.?)(:\d{1,5})?")
_TOKEN = re.compile(r"[0-9a-f]{32}")
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip")


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def loopback_only(request: Request) -> bool:
    """An `authorize` that lets in any account of this machine, but not through a proxy."""
    forwarded = any(name in request.headers for name in _PROXY_HEADERS)
    return request.client is not None and is_loopback(request.client.host) and not forwarded


class AccessControl:
    def __init__(
        self,
        password: str | None,
        authorize: Authorize | None,
        allowed_hosts: str | Iterable[str] | None,
    ) -> None:
        if password is None and authorize is None:
            raise ConfigurationError(
                "the dashboard shows and changes every job, so it needs password= or authorize=; "
                "authorize=onward.dashboard.loopback_only lets in every account of this machine"
            )
        if password is not None and not (isinstance(password, str) and password.strip()):
            raise ConfigurationError("the dashboard's password must be text, and not empty")
        if authorize is not None and not callable(authorize):
            raise ConfigurationError("authorize= takes a function of the request")
        self._digest = None if password is None else hashlib.sha256(password.encode()).digest()
        self._authorize = authorize
        hosts = [allowed_hosts] if isinstance(allowed_hosts, str) else allowed_hosts or ()
        self._hosts = [_host_name(host) or host.strip().lower() for host in hosts]

    async def refusal(self, request: Request) -> Response | None:
        if not self._knows_host(request):
            return PlainTextResponse(
                "The dashboard does not answer to this host name. "
                "List it in allowed_hosts=, or with --allow-host.",
                400,
            )
        if self._digest and not hmac.compare_digest(self._digest, _offered_digest(request)):
            challenge = {"www-authenticate": 'Basic realm="Onward", charset="UTF-8"'}
            return PlainTextResponse("Enter the password, with any user name.", 401, challenge)
        if self._authorize is not None:
            verdict = await run_in_threadpool(self._authorize, request)
            if not (await verdict if inspect.isawaitable(verdict) else verdict):
                return PlainTextResponse("You may not use this dashboard.", 403)
        return None

    def _knows_host(self, request: Request) -> bool:
        # A name that someone else controls could be pointed at this machine. An address cannot.
        host = _host_name(request.headers.get("host", ""))
        own_address = (request.scope.get("server") or [""])[0]
        if host is None:
            return False
        if is_loopback(host) or (host == own_address and re.fullmatch(r"[\d.]+|.*:.*", host)):
            return True
        return any(
            pattern in ("*", host)
            or (pattern.startswith(".") and f".{host}".endswith(pattern))
            or (pattern.startswith("*.") and host.endswith(pattern[1:]))
            for pattern in self._hosts
        )


def _host_name(header: str) -> str | None:
    match = _HOST.fullmatch(header.strip().lower())
    return (match["address"] or match["name"]) if match else None


def _offered_digest(request: Request) -> bytes:
    scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
    try:
        password = base64.b64decode(encoded).partition(b":")[2]
    except ValueError:
        return b""
    return hashlib.sha256(password).digest() if scheme.lower() == "basic" else b""


def csrf_token(request: Request) -> str:
    """The browser's own token, or a new one for it."""
    token = request.cookies.get(CSRF_COOKIE, "")
    return token if _TOKEN.fullmatch(token) else secrets.token_hex(16)


def passes_csrf_check(request: Request, offered: str) -> bool:
    # The token alone is not enough, since any port of the same host can set its cookie.
    if site := request.headers.get("sec-fetch-site"):
        if site not in ("same-origin", "none"):
            return False
    elif origin := request.headers.get("origin"):
        try:
            if urlsplit(origin).netloc.lower() != request.headers["host"].lower():
                return False
        except ValueError:
            return False
    return hmac.compare_digest(csrf_token(request).encode(), offered.encode())
