"""Onward's own connections to MySQL."""

import math
import os
from contextlib import closing, suppress
from functools import partial
from typing import Any

import pymysql
from pymysql.constants import CLIENT, SERVER_STATUS

from onward.clock import monotonic
from onward.database.dialect import Mode
from onward.database.mysql import faults, server
from onward.database.mysql.arguments import Client, connect_arguments
from onward.database.mysql.session import Session
from onward.database.mysql.wire import Wire, like_pymysql, lost
from onward.database.retry_policy import RetryPolicy
from onward.database.silence import BRIEF
from onward.database.sql import Row, Style
from onward.database.url import Location

#: The seconds that a lock is waited for. MySQL allows no less than one, and MariaDB 0.
LOCK_WAIT, BRIEF_LOCK_WAIT = 5, 0
#: The server ends a session that is idle for so long, or a frozen process would hold locks for
#: ever. No setting of MySQL does that only inside a transaction.
IDLE_LIMIT = 30
#: The same for a transaction that others cannot wait long for.
BRIEF_IDLE_LIMIT = 2
_DEFAULTS = {
    "innodb_lock_wait_timeout": LOCK_WAIT,
    "lock_wait_timeout": LOCK_WAIT,
    "wait_timeout": IDLE_LIMIT,
}
_SETTINGS = f"""
    SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED;
    SET autocommit = 1, completion_type = 0, sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION',
        sql_safe_updates = 0, sql_big_selects = 1, sql_select_limit = {2**64 - 1},
        net_write_timeout = {IDLE_LIMIT},
        {", ".join(f"{name} = {value}" for name, value in _DEFAULTS.items())};
    SELECT CONNECTION_ID(), UUID_SHORT() >> 24
"""
# Or a long list of ids would become a subquery, and no longer be ranges of the primary key.
_FOR_MARIADB = "; SET in_predicate_conversion_threshold = 0"


class MysqlConnection(Session):
    style: Style = "pyformat"
    is_own = True

    def __init__(self, location: Location) -> None:
        self._location = location
        self._raw = _log_in(location)
        self.wire = Wire(self._raw._sock)
        #: What goes ahead of the next statement, and what follows the end of the transaction.
        self._before: list[str] = []
        self._afterwards: dict[str, None] = {}
        self._in_transaction = self._writes = self._committing = False
        self._used_at, self._idle_limit = monotonic(), IDLE_LIMIT
        try:
            self.server = server.check(dict(self._exchange(server.READ_SETTINGS)))
            settings = _SETTINGS + _FOR_MARIADB * self.server.is_mariadb
            #: `boot` is made of the server's id and the time of its start.
            [(self.id, self.boot)] = self._exchange(settings)
        except BaseException:
            self.close()
            raise
        #: A proxy numbers its clients by itself, so a KILL through it could hit any of them.
        self.is_direct: bool = self.id == self._raw.thread_id()
        if self.is_direct:
            self.wire.is_working = partial(_is_working, location, self.id)

    def _exchange(self, text: str) -> list[Row]:
        self.wire.send(text)
        return self.wire.receive()

    def _with_pending(self, text: str) -> str:
        if self._before:
            text = ";".join([*self._before, text])
            self._before = []
        self._in_transaction = self._writes
        return text

    def send(self, *texts: str) -> list[Row]:
        if not self.fits(text := ";".join(texts)):
            for each in texts:
                self.check_size(each)
            return [self.send(each) for each in texts][-1]
        try:
            return self._exchange(self._with_pending(text))
        except pymysql.IntegrityError as error:
            raise faults.TakenId(*error.args) from None

    def send_last(self, *texts: str) -> list[Row]:
        if not (self.is_single and self.fits(";".join([*texts, "COMMIT", *self._afterwards]))):
            return self.send(*texts)
        self._committing = True
        if self._before == ["BEGIN"] and len(texts) == 1:
            self._before, self._writes = [], False
            rows = self.send(*texts)
        else:
            rows = self._end("COMMIT", *texts)
        self._before, self._writes = ["BEGIN"], True
        return rows

    def execute(self, text: str, values: Any = None) -> list[Row]:
        """A user's statement, with the types that PyMySQL takes and gives."""
        # PyMySQL escapes for the `sql_mode` that it last heard of, which was the server's default.
        self._raw.server_status = self.wire.status
        text %= {name: self._raw.escape(value) for name, value in (values or {}).items()}
        self.check_size(text)
        self.wire.send(self._with_pending(text))
        return self.wire.receive(like_pymysql)

    def quote(self, text: str) -> str:
        # Half as long as the form that suits every mode. A hook may have changed the mode, though.
        if self.wire.status & SERVER_STATUS.SERVER_STATUS_NO_BACKSLASH_ESCAPES:
            return super().quote(text)
        return "'" + text.replace("\\", "\\\\").replace("'", "''") + "'"

    def keep_open(self) -> None:
        """For a connection that runs no transaction, and so may be idle for any time."""
        self._idle_limit = 365 * 86_400
        self.send(f"SET wait_timeout = {self._idle_limit}")

    def is_read_only(self) -> bool:
        return self.send("SELECT @@read_only") not in ([(0,)], [("OFF",)])

    def with_next(self, text: str) -> None:
        self._before.append(text)

    def afterwards(self, text: str) -> None:
        self._afterwards[text] = None

    def set_for_transaction(self, name: str, seconds: int) -> None:
        self.with_next(f"SET {name} = {seconds}")
        self.afterwards(f"SET {name} = {_DEFAULTS[name]}")

    def limit_lock_waits(self, seconds: float) -> None:
        least = 0 if self.server.is_mariadb else 1
        self.set_for_transaction("innodb_lock_wait_timeout", max(round(seconds), least))

    def begin(self, mode: Mode, retry_policy: RetryPolicy, may_wait: bool) -> None:
        self.wire.retry_policy = retry_policy
        self.is_single, self.signals = mode is Mode.SINGLE, frozenset()
        # Even Mode.SINGLE takes several statements here.
        self._writes, self._committing = mode is not Mode.READ, False
        self._before = ["BEGIN"] if self._writes else []
        if self._writes and not may_wait:
            self.limit_lock_waits(BRIEF_LOCK_WAIT)
        if self._writes and retry_policy.deadline is not None:
            # The server enforces the deadline too, in case this process freezes.
            left = math.ceil(retry_policy.deadline - monotonic())
            self.set_for_transaction("wait_timeout", max(left, 1))
        elif mode is Mode.SINGLE and retry_policy.background:
            # A worker that froze in its heartbeat would hold up its own rescue.
            self.set_for_transaction("wait_timeout", BRIEF_IDLE_LIMIT)

    def commit(self) -> None:
        self._committing = self._writes
        self._end("COMMIT")

    def may_have_committed(self, error: BaseException) -> bool:
        return self._committing and faults.leaves_doubt(error)

    def rollback(self) -> None:
        if self.wire.is_busy:
            # Closing alone would leave the statement running, and its locks held.
            self.close()
            if self.is_direct and self.wire.retry_policy.deadline is not None:
                with suppress(pymysql.Error), closing(MysqlConnection(self._location)) as second:
                    # After a restart or a failover, the id is somebody else's.
                    if second.boot == self.boot:
                        second.send(f"KILL {self.id}")
        else:
            self.wire.retry_policy, self._before = BRIEF, []
            self._end("ROLLBACK")

    def _end(self, command: str, *first: str) -> list[Row]:
        is_open = first or self._in_transaction or self._before[1:]
        rows = self.send(*first, command, *self._afterwards) if is_open else []
        self._in_transaction = self._writes = False
        self._before, self._afterwards = [], {}
        self._used_at = monotonic()
        return rows

    def usable(self) -> bool:
        # An idle connection has something to read only if the server has hung up.
        is_idle = self._raw.open and not (self.wire.is_busy or self._in_transaction)
        is_recent = monotonic() - self._used_at < self._idle_limit - 5
        return is_idle and is_recent and not self.wire.has_input()

    def close(self) -> None:
        if self._raw.open:
            self._raw.close()

    def disown(self) -> None:
        # With the socket swapped for nothing, closing does not end the parent's session.
        if self._raw.open:
            with open(os.devnull, "wb") as nothing:
                os.dup2(nothing.fileno(), self.wire.socket.fileno(), inheritable=False)


def _log_in(location: Location) -> Any:
    try:
        arguments = connect_arguments(location)
    except Exception as error:
        if location.source is None and location.password is None:
            raise
        raise lost(f"could not get the credentials: {error}") from error
    try:
        return Client(
            **arguments,
            charset="utf8mb4",
            autocommit=None,
            client_flag=CLIENT.MULTI_STATEMENTS,
            read_timeout=arguments["connect_timeout"],
            write_timeout=arguments["connect_timeout"],
        )
    except pymysql.Error as error:
        # A password that is refused may be right again in a moment, as during a rotation.
        raise lost(str(error.args[-1])) from None


def _is_working(location: Location, session: int) -> bool | None:
    with suppress(pymysql.Error), closing(MysqlConnection(location)) as second:
        second.wire.is_working = None
        commands = second.send(
            f"SELECT command FROM information_schema.processlist WHERE id = {session}"
        )
        return commands not in ([], [("Sleep",)])
    return None
