"""Routes requests, through the access checks, to pages and actions."""

from collections.abc import Awaitable, Callable, Iterable, Iterator
from functools import partial
from importlib.resources import files
from urllib.parse import parse_qsl

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route, Router
from starlette.types import Message, Receive, Scope, Send

from onward import App, ConfigurationError, DatabaseError, InvalidArgument, OnwardError
from onward.dashboard import access, actions, pages
from onward.dashboard.access import AccessControl, Authorize
from onward.dashboard.context import RequestContext
from onward.dashboard.reading import Reads

#: Less than a visit waits, so that a silent shard leaves time to draw the page.
SHARD_WAIT = 2.0
MAX_FORM_BYTES = 64 * 1024
_MEDIA_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}

View = Callable[[RequestContext], Response]


class Dashboard:
    """Serve it with any ASGI server, or mount it under any prefix.

        api.mount("/jobs", Dashboard(app, password=secret, allowed_hosts=["example.com"]))

    It needs a `password`, which the browser asks for, or `authorize(request)`, sync or async. Given
    both, a request must pass both. It answers to loopback names and to `allowed_hosts`.
    """

    def __init__(
        self,
        app: App,
        *,
        password: str | None = None,
        authorize: Authorize | None = None,
        read_only: bool = False,
        allowed_hosts: str | Iterable[str] | None = None,
    ) -> None:
        if not isinstance(app, App):
            raise ConfigurationError(f"Dashboard() takes an onward.App, not {type(app).__name__}")
        self._app = app
        self._access = AccessControl(password, authorize, allowed_hosts)
        self._read_only = read_only
        self._has_seen_tables = False
        self._reads = Reads()
        self._router = Router(
            [
                *_static_routes(),
                *(Route(path, self._page(view)) for path, view in pages.ROUTES.items()),
                *(
                    Route(path, self._action(view), methods=["POST"])
                    for path, view in actions.ROUTES.items()
                ),
            ],
            default=Route("/{rest:path}", self._page(pages.not_found)).app,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._router.lifespan(scope, receive, send)
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})

        async def send_with_security_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in access.SECURITY_HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        refusal = await self._access.refusal(Request(scope, receive))
        await (refusal or self._router)(scope, receive, send_with_security_headers)

    def _page(self, view: View) -> Callable[[Request], Response]:
        def endpoint(request: Request) -> Response:
            context = RequestContext(
                self._app, request, self._read_only, dict(request.query_params)
            )
            draw = partial(self._draw, view, context)
            if context.is_refresh:
                asked = request.url.path, request.url.query, request.headers.get("cookie")
                return self._reads.refresh(asked, draw) or Response(status_code=202)
            advice = "This page keeps trying, and fills in when it does."
            return self._reads.visit(draw, partial(self._draw, _probe, context)) or context.error(
                503, "The database does not answer", advice
            )

        return endpoint

    def _draw(self, view: View, context: RequestContext) -> Response:
        try:
            if shards := self._app.shards:
                # Pages show the others, under a banner. Actions have them all, or fail.
                context.app = shards.reachable(SHARD_WAIT)
            if self._read_only and not self._has_seen_tables:
                # Any other first read would create the tables, or upgrade them.
                health = context.app.health()
                if health.status is None:
                    fault = health.findings[0]
                    raise DatabaseError(f"{fault.summary} {fault.advice}")
                self._has_seen_tables = True
            return view(context)
        except DatabaseError as error:
            return context.error(503, "The database cannot be read", str(error))
        except InvalidArgument as error:
            return context.error(400, "That cannot be looked up", str(error))
        except OnwardError as error:
            missing = isinstance(error, LookupError)
            title = "Not found" if missing else "Something is wrong"
            return context.error(404 if missing else 500, title, str(error))

    def _action(self, view: View) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            context = RequestContext(self._app, request, self._read_only, await _form(request))
            if self._read_only:
                return context.error(403, "Nothing was changed", "This dashboard is read-only.")
            if not access.passes_csrf_check(request, context.params.get("csrf", "")):
                reason = "The form did not come from this dashboard. Reload the page and try again."
                return context.error(403, "Nothing was changed", reason)
            return await run_in_threadpool(actions.perform, view, context)

        return endpoint


def _probe(context: RequestContext) -> Response:
    context.app.jobs.list(limit=1)
    return Response()


async def _form(request: Request) -> dict[str, str]:
    """Empty if it is too large or incomplete, so that the CSRF check refuses it."""
    body = b""
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_FORM_BYTES:
                return {}
    except ClientDisconnect:
        return {}
    return dict(parse_qsl(body.decode(errors="replace")))


def _static_routes() -> Iterator[Route]:
    for file in files("onward.dashboard").joinpath("static").iterdir():
        if kind := _MEDIA_TYPES.get(file.name.rpartition(".")[2]):
            yield Route(f"/static/{file.name}", _static(file.read_bytes(), kind))


def _static(content: bytes, kind: str) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        return Response(content, media_type=kind, headers={"cache-control": "private, max-age=600"})

    return endpoint
