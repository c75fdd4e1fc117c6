"""Onward's own connections to PostgreSQL."""

import os
import select
import time
from collections.abc import Generator
from contextlib import suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus

from onward.database.dialect import Mode
from onward.database.effort import Abandoned, Effort
from onward.database.sql import Row, Style

_CONNECT_DEFAULTS = {
    "fallback_application_name": "onward",
    "connect_timeout": 10,
    "keepalives_idle": 15,
    "keepalives_interval": 5,
    "keepalives_count": 3,
}
# The live table swings between empty and huge faster than its statistics do. With these, a plan
# made for an empty table is still the right one after a burst.
_SETTINGS = {
    "enable_seqscan": "off",
    "enable_sort": "off",
    "enable_bitmapscan": "off",
    "jit": "off",
    "plan_cache_mode": "force_generic_plan",
    "extra_float_digits": "3",
    "lock_timeout": "5s",
    # A frozen process must not hold locks for ever.
    "idle_in_transaction_session_timeout": "30s",
}
_FOR_SESSION = "SET default_transaction_isolation = 'read committed';" + "".join(
    f"SET {name} = '{value}';" for name, value in _SETTINGS.items()
)
_FOR_TRANSACTION = "BEGIN ISOLATION LEVEL READ COMMITTED;" + "".join(
    f"SET LOCAL {name} = '{value}';" for name, value in _SETTINGS.items()
)
_BRIEF = Effort(silence=5.0)


class _Silent(psycopg.OperationalError):
    pass


class _Watched(psycopg.Connection[Row]):
    """psycopg would wait for ever on a connection that goes silent without closing."""

    effort = _BRIEF

    def wait(self, gen: Any, *args: Any, **kwargs: Any) -> Any:
        return super().wait(self._watch(gen), *args, **kwargs)

    def _watch(self, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        heard = time.monotonic()
        try:
            wanted = next(steps)
            while True:
                ready = yield wanted
                if ready:
                    heard = time.monotonic()
                elif self.effort.is_over():
                    raise Abandoned
                elif time.monotonic() - heard > self.effort.silence:
                    raise _Silent(f"no reply from the database for {self.effort.silence:g} s")
                wanted = steps.send(ready)
        except StopIteration as end:
            return end.value


class PostgresConnection:
    style: Style = "dollar"
    committing = False

    def __init__(self, url: str) -> None:
        options: dict[str, Any] = _CONNECT_DEFAULTS | conninfo_to_dict(url)
        options["client_encoding"] = "UTF8"
        self.raw = _Watched.connect(autocommit=True, prepare_threshold=None, **options)
        self._cursor = psycopg.RawCursor(self.raw)
        self._begin = ""
        self._single = False
        self._readable = select.poll()
        self._readable.register(self.raw.fileno(), select.POLLIN)
        try:
            # A pooler makes up the backend id that it announces.
            self.pooled = self.execute("SELECT pg_backend_pid()") != [(self.raw.info.backend_pid,)]
            if not self.pooled:
                self._command(_FOR_SESSION)
                self.raw.prepare_threshold = 1
                self.raw.prepared_max = 256
        except BaseException:
            self.close()
            raise

    def execute(self, text: str, values: Any = None) -> list[Row]:
        if self._begin:
            begin, self._begin = self._begin, ""
            self._command(begin)
        self.committing = self._single
        cursor = self._cursor.execute(text, values or None)
        return cursor.fetchall() if cursor.rownumber is not None else []

    def _command(self, text: str) -> None:
        self._cursor.execute(text, prepare=False)

    def begin(self, mode: Mode, effort: Effort) -> None:
        self.raw.effort = effort
        self.committing = False
        self._writes = mode is not Mode.READ
        self._begin = _FOR_TRANSACTION if self.pooled else "BEGIN;" if mode is Mode.WRITE else ""
        self._single = mode is Mode.SINGLE and not self._begin
        if self._begin and effort.deadline is not None:
            # The server enforces the deadline too, in case this process freezes.
            left = max(round((effort.deadline - time.monotonic()) * 1000), 1)
            self._begin += f"SET LOCAL statement_timeout = {left};"
            self._begin += f"SET LOCAL idle_in_transaction_session_timeout = {left};"

    def commit(self) -> None:
        status = self.raw.pgconn.transaction_status
        if status == TransactionStatus.INERROR:
            # PostgreSQL would answer COMMIT with a silent rollback.
            raise psycopg.errors.InFailedSqlTransaction("a hook swallowed a failed statement")
        if status != TransactionStatus.IDLE:
            self.committing = self._writes
            self._command("COMMIT")

    def rollback(self) -> None:
        status = self.raw.pgconn.transaction_status
        if status == TransactionStatus.ACTIVE:
            # Closing alone would leave the statement running, and its locks held.
            with suppress(psycopg.Error):
                self.raw.cancel_safe(timeout=2)
            self.close()
        elif status in (TransactionStatus.INTRANS, TransactionStatus.INERROR):
            self.raw.effort = _BRIEF
            self._command("ROLLBACK")

    def usable(self) -> bool:
        # An idle connection has something to read only if the server has hung up.
        idle = self.raw.pgconn.transaction_status == TransactionStatus.IDLE
        return idle and not self._readable.poll(0)

    def close(self) -> None:
        self.raw.close()

    def disown(self) -> None:
        # With the socket swapped for nothing, closing says no goodbye on the parent's behalf.
        with suppress(psycopg.Error), open(os.devnull, "wb") as nothing:
            os.dup2(nothing.fileno(), self.raw.fileno(), inheritable=False)
        self.raw.pgconn.finish()


class _Session:
    def __init__(self, connection: PostgresConnection, statement: str) -> None:
        self._connection = connection
        connection.raw.prepare_threshold = None
        try:
            connection.execute(statement)
        except BaseException:
            connection.close()
            raise

    def close(self) -> None:
        self._connection.close()


class Listener(_Session):
    def __init__(self, connection: PostgresConnection, channel: str) -> None:
        self._arrived: list[str] = []
        connection.raw.add_notify_handler(lambda notice: self._arrived.append(notice.payload))
        super().__init__(connection, f"LISTEN {channel}")

    def fileno(self) -> int:
        return self._connection.raw.fileno()

    def read(self) -> list[str]:
        libpq = self._connection.raw.pgconn
        libpq.consume_input()
        messages, self._arrived = self._arrived, []
        while notice := libpq.notifies():
            messages.append(notice.extra.decode())
        return messages

    def check(self) -> list[str]:
        self._connection.execute("SELECT 1")
        return self.read()


class SessionLock(_Session):
    def __init__(self, connection: PostgresConnection, space: int, key: int) -> None:
        # Shared, so that a worker can take it again while the server still believes in its old,
        # silent connection.
        super().__init__(connection, f"SELECT pg_advisory_lock_shared({space}, {key})")

    def is_held(self) -> bool:
        try:
            return bool(self._connection.execute("SELECT 1"))
        except psycopg.Error:
            return False

    def release(self) -> None:
        self.close()

    def disown(self) -> None:
        self._connection.disown()
