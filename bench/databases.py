"""An empty, durable database for each trial."""

import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import psycopg

from bench.errors import BenchError
from rig import Postgres, Proxy, find_binaries

DATABASES = ("postgres", "sqlite")


class Database(NamedTuple):
    url: str
    connection: sqlite3.Connection | psycopg.Connection[Any]  # the harness's own, in autocommit

    @property
    def is_postgres(self) -> bool:
        return self.url.startswith("postgres")


class Databases(ExitStack):
    """Starts PostgreSQL when it is first needed, and stops it on exit."""

    def __init__(self) -> None:
        super().__init__()
        self.versions: dict[str, str] = {}

    @contextmanager
    def scratch(self, kind: str, round_trip: float = 0) -> Iterator[Database]:
        yield from self._on_postgres(round_trip) if kind == "postgres" else self._on_sqlite()

    @cached_property
    def _server(self) -> Postgres:
        if find_binaries() is None:
            raise BenchError("PostgreSQL is not installed")
        return self.enter_context(Postgres(durable=True))

    def _on_postgres(self, round_trip: float) -> Iterator[Database]:
        url = self._server.create_database()
        try:
            with psycopg.connect(url, autocommit=True) as connection:
                self.versions["postgres"] = connection.info.parameter_status("server_version") or ""
                if round_trip:
                    with Proxy(url, delay=round_trip) as proxy:
                        # asyncpg refuses the options that only libpq knows.
                        plain = proxy.url.partition("?")[0] + "?sslmode=disable"
                        yield Database(plain, connection)
                else:
                    yield Database(url, connection)
        finally:
            self._server.drop_database(url)

    def _on_sqlite(self) -> Iterator[Database]:
        self.versions["sqlite"] = sqlite3.sqlite_version
        with tempfile.TemporaryDirectory(prefix="onward-bench-") as directory:
            path = Path(directory, "queue.db")
            with closing(sqlite3.connect(path, isolation_level=None)) as connection:
                yield Database(f"sqlite:///{path}", connection)
