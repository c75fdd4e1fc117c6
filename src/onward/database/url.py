"""Database URLs, as SQLAlchemy and hosting providers write them."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, quote, unquote, urlencode

from onward.errors import ConfigurationError

_EXAMPLES = "write sqlite:///jobs.db or postgresql://user:password@host/database"
_URL = re.compile(r"(?P<kind>[a-z][a-z0-9]*)(\+\w+)?://(?P<rest>.*)", re.IGNORECASE | re.DOTALL)
# Options of other drivers and tools, which libpq would refuse.
_FOREIGN_OPTIONS = {"pgbouncer", "prepared_statement_cache_size", "statement_cache_size", "supa"}


@dataclass(frozen=True)
class Location:
    kind: str
    #: An absolute file path, or a URL for libpq.
    target: str = field(repr=False)
    #: The URL without its secrets.
    shown: str

    @property
    def url(self) -> str:
        return f"sqlite:///{quote(self.target)}" if self.kind == "sqlite" else self.target


def parse(url: object) -> Location:
    if hasattr(url, "render_as_string"):
        url = url.render_as_string(hide_password=False)
    match = _URL.fullmatch(str(url).strip().strip("'\""))
    if not match:
        # The text is not repeated, since it may hold a password.
        raise ConfigurationError(f"the database URL has no scheme; {_EXAMPLES}")
    kind = match["kind"].lower()
    if kind in ("sqlite", "sqlite3"):
        return _sqlite(match["rest"])
    if kind in ("postgres", "postgresql", "postgis"):
        return _postgres(match["rest"])
    raise ConfigurationError(f"Onward does not support {kind!r} databases; {_EXAMPLES}")


def _sqlite(rest: str) -> Location:
    path, _, query = rest.partition("?")
    if path.strip("/") in ("", ":memory:", "file::memory:") or "mode=memory" in query:
        raise ConfigurationError(
            "an in-memory SQLite database would lose its jobs; name a file, as in sqlite:///jobs.db"
        )
    if not path.startswith("/"):
        raise ConfigurationError(
            f"sqlite://{path} is ambiguous: write sqlite:///{path} for a relative path, "
            f"or sqlite:////{path} for an absolute one"
        )
    path = path[1:].removeprefix("file:") if "uri=true" in query.lower() else path[1:]
    # Resolved now, so that neither a later chdir nor a symlink leads to a second queue.
    path = os.path.realpath(os.path.expanduser(unquote(path)))
    return Location("sqlite", path, f"sqlite:///{path}")


def _postgres(rest: str) -> Location:
    # Passwords are often pasted unescaped, so the host starts after the last @ before the options.
    options_start = re.search(r"\?\w+=", rest)
    split = options_start.start() if options_start else len(rest)
    credentials, _, place = rest[:split].rpartition("@")
    user, has_password, password = credentials.partition(":")
    if not re.fullmatch(r"((\[[^\]]*\]|[^:/,]*)(:\d*)?,?)+", place.partition("/")[0]):
        raise ConfigurationError(f"the database URL has a malformed host or port; {_EXAMPLES}")
    options = [
        ("sslmode", {"true": "require", "false": "disable"}.get(value.lower(), value))
        if key == "ssl"
        else (key, value)
        for key, value in parse_qsl(rest[split + 1 :])
        if key not in _FOREIGN_OPTIONS
    ]
    if any(key == "schema" for key, _ in options):
        raise ConfigurationError("choose the schema with App(url, schema=...), not in the URL")
    name = quote(unquote(user), safe="")
    secret = f":{quote(unquote(password), safe='')}" if has_password else ""
    query = f"?{urlencode(options, quote_via=quote)}" if options else ""
    return Location(
        "postgres",
        f"postgresql://{name}{secret}{'@' if credentials else ''}{place}{query}",
        f"postgresql://{name}{'@' if name else ''}{place}",
    )
