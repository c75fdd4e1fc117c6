"""One request: what it asks for, and how to answer it with a page or a redirect."""

from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote, unquote, urlencode

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from onward import App, formatting
from onward.dashboard import access
from onward.dashboard.rendering import TEMPLATES

#: Carries a message across a redirect.
NOTICE_COOKIE = "onward_notice"
NOTICE_LENGTH, NOTICE_SECONDS = 450, 60


class RequestContext:
    def __init__(self, app: App, request: Request, read_only: bool, params: dict[str, str]) -> None:
        self.app = app
        self.request = request
        self.read_only = read_only
        self.is_refresh = "x-onward-refresh" in request.headers
        #: The query or the form, without its empty fields.
        self.params = {name: value.strip() for name, value in params.items() if value.strip()}
        prefix = quote(request.scope.get("root_path", "").strip("/"))
        self._root = f"/{prefix}" if prefix else ""

    @property
    def id(self) -> int:
        number: int = self.request.path_params["id"]
        return number

    def pick(self, *names: str) -> dict[str, Any]:
        return {name: self.params[name] for name in names if name in self.params}

    def url(self, path: str, **query: object) -> str:
        present = {name: value for name, value in query.items() if value is not None}
        return f"{self._root}{path}?{urlencode(present)}" if present else f"{self._root}{path}"

    def page(self, template: str, code: int = 200, /, **values: Any) -> Response:
        token = access.csrf_token(self.request)
        # A refresh in the background must not swallow the notice meant for the next page.
        notice = "" if self.is_refresh else unquote(self.request.cookies.get(NOTICE_COOKIE, ""))
        shared = {
            "url": self.url,
            "csrf": token,
            "read_only": self.read_only,
            "params": self.params,
            "notice": notice,
            "missing_shards": self.app.shards.absent if self.app.shards else {},
            "is_refusal": self.request.method == "POST" and code >= 400,
            "is_fault": code >= 500,
            "now": datetime.now(UTC),
        }
        response = HTMLResponse(TEMPLATES.get_template(template).render(shared | values), code)
        if token != self.request.cookies.get(access.CSRF_COOKIE):
            self._set_cookie(response, access.CSRF_COOKIE, token, None)
        if notice:
            self._set_cookie(response, NOTICE_COOKIE, "", 0)
        return response

    def error(self, code: int, title: str, message: str) -> Response:
        return self.page("error.html", code, title=title, message=message)

    def redirect(self, notice: str, path: str, **query: object) -> Response:
        response = RedirectResponse(self.url(path, **query), 303)
        value = quote(formatting.one_line(notice, NOTICE_LENGTH), "")
        self._set_cookie(response, NOTICE_COOKIE, value, NOTICE_SECONDS)
        return response

    def _set_cookie(self, response: Response, name: str, value: str, age: int | None) -> None:
        secure = self.request.scope.get("scheme") == "https"
        response.set_cookie(name, value, age, path=self._root or "/", secure=secure, httponly=True)
