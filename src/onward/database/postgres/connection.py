"""Onward's own connections to PostgreSQL."""

import os
from contextlib import closing, suppress
from functools import partial
from typing import Any

import psycopg
from psycopg.pq import TransactionStatus
from psycopg.sql import Identifier

from onward.clock import monotonic
from onward.database.dialect import Mode
from onward.database.postgres import proxies
from onward.database.postgres.login import log_in
from onward.database.postgres.wire import Wire
from onward.database.retry_policy import RetryPolicy
from onward.database.silence import BRIEF
from onward.database.sql import Row, Style
from onward.database.url import Location
from onward.errors import ConfigurationError

OLDEST_VERSION = 14
BRIEF_LOCK_WAIT = "100ms"
# The live table swings between empty and huge faster than its statistics do. With these, a plan
# made for an empty table is still the right one after a burst.
_SETTINGS = {
    "enable_seqscan": "off",
    "enable_sort": "off",
    "enable_bitmapscan": "off",
    "enable_memoize": "off",
    "jit": "off",
    "plan_cache_mode": "force_generic_plan",
    "extra_float_digits": "3",
    "lock_timeout": "5s",
    # A frozen process must not hold locks for ever.
    "idle_in_transaction_session_timeout": "30s",
    # Nor while the server, with its statement uncommitted, waits for it to read a long reply.
    "tcp_user_timeout": "30s",
}
# A standby, or a session ended for idling: the server has said that it committed nothing.
_NOT_COMMITTED = ("25006", "25P03")
# Connection faults, "statement completion unknown", shutdowns and internal errors.
_IN_DOUBT = ("08", "40003", "57P", "XX")
_FOR_SESSION = "SET default_transaction_isolation = 'read committed';" + "".join(
    f"SET {name} = '{value}';" for name, value in _SETTINGS.items()
)
_FOR_TRANSACTION = "BEGIN ISOLATION LEVEL READ COMMITTED;" + "".join(
    f"SET LOCAL {name} = '{value}';" for name, value in _SETTINGS.items()
)


#: By address: whether the proxy there gives each client a session of its own.
_keeps_sessions: dict[str, bool] = {}


class PostgresConnection:
    style: Style = "dollar"

    def __init__(self, location: Location, *, is_probe: bool = False) -> None:
        began = monotonic()
        self.raw = log_in(location)
        self._wire = Wire(self.raw)
        self._begin = ""
        self._may_wait = True
        self._single = self._writes = self._committing = False
        try:
            if (version := self.raw.info.server_version // 10_000) < OLDEST_VERSION:
                raise ConfigurationError(f"Onward needs PostgreSQL {OLDEST_VERSION}, not {version}")
            [(self.backend, age, self.has_citus)] = self.execute(proxies.BACKEND)
            self.is_new: bool = age <= monotonic() - began
            self.pooled = is_probe or not self._has_own_session(location)
            role = location.role and f"ROLE {Identifier(location.role).as_string(self.raw)};"
            self._for_transaction = _FOR_TRANSACTION + (f"SET LOCAL {role}" if role else "")
            if not self.pooled:
                self._wire.command(_FOR_SESSION + (f"SET {role}" if role else ""))
                self._wire.prepares = True
                self._wire.is_working = partial(_is_working, location, self.backend)
        except BaseException:
            self.close()
            raise

    def _has_own_session(self, location: Location) -> bool:
        if self.backend == self.raw.info.backend_pid:
            return True
        if self.is_new and location.shown not in _keeps_sessions:
            probe = partial(PostgresConnection, location, is_probe=True)
            _keeps_sessions[location.shown] = proxies.keeps_sessions(self, probe)
        return self.is_new and _keeps_sessions[location.shown]

    def execute(self, text: str, values: Any = None) -> list[Row]:
        if self._begin:
            begin, self._begin = self._begin, ""
            self._wire.command(begin)
        self._committing = self._single
        return self._wire.execute(text, values or ())

    def begin(self, mode: Mode, retry_policy: RetryPolicy, may_wait: bool) -> None:
        self._wire.retry_policy = retry_policy
        self._committing = False
        self._writes = mode is not Mode.READ
        begin = "BEGIN;" if mode is Mode.WRITE else ""
        self._begin = self._for_transaction if self.pooled else begin
        self._single = mode is Mode.SINGLE and not self._begin
        if may_wait != self._may_wait:
            limit = (
                f"lock_timeout = '{_SETTINGS['lock_timeout'] if may_wait else BRIEF_LOCK_WAIT}';"
            )
            if self.pooled:
                self._begin += f"SET LOCAL {limit}"
            else:
                self._wire.command(f"SET {limit}")
                self._may_wait = may_wait
        if self._begin and retry_policy.deadline is not None:
            # The server enforces the deadline too, in case this process freezes.
            left = max(round((retry_policy.deadline - monotonic()) * 1000), 1)
            self._begin += f"SET LOCAL statement_timeout = {left};"
            self._begin += f"SET LOCAL idle_in_transaction_session_timeout = {left};"

    def commit(self) -> None:
        status = self.raw.pgconn.transaction_status
        if status == TransactionStatus.INERROR:
            # PostgreSQL would answer COMMIT with a silent rollback.
            raise psycopg.errors.InFailedSqlTransaction("a hook swallowed a failed statement")
        if status != TransactionStatus.IDLE:
            self._committing = self._writes
            self._wire.command("COMMIT")

    def may_have_committed(self, error: BaseException) -> bool:
        state = getattr(error, "sqlstate", None)
        if not self._committing or state in _NOT_COMMITTED:
            return False
        # Only a server that is ready for more has rolled back. A pooler words its own failures,
        # such as losing the server in mid-commit, as it likes.
        is_ready = self.raw.pgconn.transaction_status == TransactionStatus.IDLE
        return not is_ready or (state or "").startswith(_IN_DOUBT)

    def rollback(self) -> None:
        status = self.raw.pgconn.transaction_status
        if status == TransactionStatus.ACTIVE:
            # Closing alone would leave the statement running, and its locks held.
            with suppress(psycopg.Error):
                self.raw.cancel_safe(timeout=2)
            self.close()
        elif status in (TransactionStatus.INTRANS, TransactionStatus.INERROR):
            self._wire.retry_policy = BRIEF
            self._wire.command("ROLLBACK")

    def usable(self) -> bool:
        # An idle connection has something to read only if the server has hung up.
        idle = self.raw.pgconn.transaction_status == TransactionStatus.IDLE
        return idle and not self._wire.has_input()

    def close(self) -> None:
        self.raw.close()

    def disown(self) -> None:
        # With the socket swapped for nothing, closing does not end the parent's session.
        with suppress(psycopg.Error), open(os.devnull, "wb") as nothing:
            os.dup2(nothing.fileno(), self.raw.fileno(), inheritable=False)
        self.raw.pgconn.finish()


def _is_working(location: Location, backend: int) -> bool | None:
    with suppress(psycopg.Error), closing(PostgresConnection(location)) as second:
        second._wire.is_working = None
        # An assumed role may not see what the sessions of its own login are waiting for.
        second.execute("SET ROLE NONE")
        waits = second.execute(f"SELECT wait_event_type FROM pg_stat_get_activity({backend})")
        return waits not in ([], [("Client",)])
    return None
