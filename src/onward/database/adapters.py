"""Callers' connections, each driven through its own wrapper.

The raw connection is looked at only for its state: a statement sent past the wrapper can escape
the wrapper's transaction. No driver is imported here; a class is known by its name.
"""

import weakref
from contextlib import closing, suppress
from functools import cache
from typing import Any

from onward.database import bridge
from onward.database.sql import Row, Style
from onward.errors import InvalidConnection

_notes: "weakref.WeakKeyDictionary[Any, dict[Any, Any]]" = weakref.WeakKeyDictionary()


class Adapter:
    style: Style = "pyformat"
    dialect = "postgres"
    is_async = False

    def __init__(self, connection: Any) -> None:
        self.connection = self.raw = connection

    def execute(self, text: str, values: Any = None) -> list[Row]:
        with closing(self.cursor()) as cursor:
            cursor.execute(text, {} if values is None else values)
            return list(cursor.fetchall()) if cursor.description else []

    def cursor(self) -> Any:
        return self.connection.cursor()

    def in_transaction(self) -> bool:
        """Whether the database itself has a transaction open."""
        if self.dialect == "sqlite":
            return bool(self.raw.in_transaction)
        if hasattr(self.raw, "is_in_transaction"):
            return bool(self.raw.is_in_transaction())
        return bool(self.raw.info.transaction_status)

    def autocommits(self) -> bool:
        if self.dialect == "sqlite":
            # aiosqlite does not pass on `autocommit`.
            mode = getattr(getattr(self.raw, "_conn", self.raw), "autocommit", None)
            return mode is True or (mode is not False and self.raw.isolation_level is None)
        return bool(getattr(self.raw, "autocommit", True))

    def notes(self) -> dict[Any, Any]:
        """A place to remember things for as long as the connection lives, if it allows one."""
        with suppress(TypeError):
            return _notes.setdefault(self.raw, {})
        return {}


class _Sqlite3(Adapter):
    style: Style = "named"
    dialect = "sqlite"

    def cursor(self) -> Any:
        cursor = self.connection.cursor()
        cursor.row_factory = None
        return cursor


class _Aiosqlite(_Sqlite3):
    is_async = True

    def execute(self, text: str, values: Any = None) -> list[Row]:
        async def fetch() -> list[Row]:
            async with self.connection.execute(text, values or ()) as cursor:
                cursor.row_factory = None
                return list(await cursor.fetchall())

        return bridge.wait(fetch())


class _Psycopg(Adapter):
    def __init__(self, connection: Any) -> None:
        super().__init__(connection)
        if "Raw" in connection.cursor_factory.__name__:
            self.style = "dollar"

    def cursor(self) -> Any:
        from psycopg.rows import tuple_row

        return self.connection.cursor(row_factory=tuple_row)


class _AsyncPsycopg(_Psycopg):
    is_async = True

    def execute(self, text: str, values: Any = None) -> list[Row]:
        async def fetch() -> list[Row]:
            async with self.cursor() as cursor:
                await cursor.execute(text, values)
                return list(await cursor.fetchall()) if cursor.description else []

        return bridge.wait(fetch())


class _Psycopg2(Adapter):
    def cursor(self) -> Any:
        from psycopg2.extensions import cursor

        return self.connection.cursor(cursor_factory=cursor)

    def execute(self, text: str, values: Any = None) -> list[Row]:
        # Given no values, psycopg2 leaves doubled percent signs doubled.
        return super().execute(text if values else text.replace("%%", "%"), values)


class _Asyncpg(Adapter):
    style: Style = "dollar"
    is_async = True

    def execute(self, text: str, values: Any = None) -> list[Row]:
        return [tuple(row) for row in bridge.wait(self.connection.fetch(text, *(values or ())))]


class _SqlAlchemy(Adapter):
    def __init__(self, connection: Any) -> None:
        self.connection = connection
        if not connection.in_transaction():
            self._through_wrapper(connection.begin)
        self._dbapi = connection.connection.dbapi_connection
        self.raw = connection.connection.driver_connection
        self.dialect = _dialect_named(connection.dialect.name)
        if self.dialect == "sqlite":
            self.style = "named"
        elif connection.dialect.paramstyle == "numeric_dollar":
            self.style = "dollar"

    def _through_wrapper(self, function: Any, *args: Any) -> Any:
        return function(*args)

    def execute(self, text: str, values: Any = None) -> list[Row]:
        result = self._through_wrapper(self.connection.exec_driver_sql, text, values or None)
        return list(map(tuple, result.fetchall())) if result.returns_rows else []

    def autocommits(self) -> bool:
        # Over asyncpg, only SQLAlchemy's wrapper knows that it is about to begin.
        return super().autocommits() if self.dialect == "sqlite" else bool(self._dbapi.autocommit)

    def notes(self) -> dict[Any, Any]:
        notes: dict[Any, Any] = self.connection.info
        return notes


class _AsyncSqlAlchemy(_SqlAlchemy):
    is_async = True

    def __init__(self, connection: Any) -> None:
        self._awaitable = connection
        if connection.sync_connection is None:
            raise InvalidConnection("this AsyncConnection has not been started; await it first")
        super().__init__(connection.sync_connection)

    def _through_wrapper(self, function: Any, *args: Any) -> Any:
        return bridge.wait(self._awaitable.run_sync(lambda _: function(*args)))


class _Django(Adapter):
    def __init__(self, connection: Any) -> None:
        self.connection = connection
        self.dialect = _dialect_named(connection.vendor)
        connection.ensure_connection()
        self.raw = connection.connection

    def autocommits(self) -> bool:
        return bool(self.connection.get_autocommit())


def _dialect_named(name: str) -> str:
    return "postgres" if name == "postgresql" else name


_SYNC = {
    "sqlite3.Connection": _Sqlite3,
    "psycopg.Connection": _Psycopg,
    "psycopg2.connection": _Psycopg2,
    "sqlalchemy.Connection": _SqlAlchemy,
    "sqlalchemy.Session": lambda session: _SqlAlchemy(session.connection()),
    "sqlalchemy.scoped_session": lambda scoped: _SqlAlchemy(scoped.connection()),
    "django.BaseDatabaseWrapper": _Django,
    "django.ConnectionProxy": _Django,
}
_ASYNC = {
    "aiosqlite.Connection": _Aiosqlite,
    "psycopg.AsyncConnection": _AsyncPsycopg,
    "asyncpg.Connection": _Asyncpg,
    "asyncpg.PoolConnectionProxy": _Asyncpg,
    "sqlalchemy.AsyncConnection": _AsyncSqlAlchemy,
    "sqlalchemy.AsyncSession": lambda it: _AsyncSqlAlchemy(bridge.wait(it.connection())),
    "sqlalchemy.async_scoped_session": lambda it: _AsyncSqlAlchemy(bridge.wait(it.connection())),
}


@cache
def kind_of(cls: type) -> str | None:
    for base in cls.__mro__:
        name = f"{base.__module__.partition('.')[0]}.{base.__name__}"
        if name in _SYNC or name in _ASYNC:
            return name
    return None


def checked_kind(connection: Any) -> str:
    cls: type = type(connection)
    kind = kind_of(cls)
    if kind is not None:
        return kind
    if cls.__name__.endswith(("Engine", "Pool", "sessionmaker")):
        raise InvalidConnection(
            f"connection= was given a {cls.__name__}, which has no transaction for the job to "
            "join; pass the connection or session that holds your transaction"
        )
    raise InvalidConnection(
        f"connection= was given a {cls.__module__}.{cls.__name__}; it takes a connection of "
        "sqlite3, aiosqlite, psycopg, psycopg2, asyncpg, SQLAlchemy or Django, or a Session"
    )


def adapt(connection: Any) -> Adapter:
    kind = checked_kind(connection)
    if kind in _ASYNC and not bridge.is_active():
        raise InvalidConnection(
            f"{kind} is asynchronous, so use the awaitable twin of this call, the one with "
            "an 'a' in front, as in `await task.using(connection=...).aenqueue(...)`"
        )
    make: Any = _SYNC.get(kind) or _ASYNC[kind]
    adapter: Adapter = make(connection)
    return adapter


def is_open_and_sync(connection: Any) -> bool:
    """Whether the connection is inside a transaction, and usable without awaiting."""
    kind = checked_kind(connection)
    if kind in _ASYNC:
        return False
    if kind.startswith("sqlalchemy."):
        # Adapting it would begin a transaction.
        return bool((connection() if "scoped" in kind else connection).in_transaction())
    if kind.startswith("django."):
        return bool(connection.in_atomic_block)
    try:
        return adapt(connection).in_transaction() and not getattr(connection, "closed", False)
    except Exception:
        return False  # It has been closed.
