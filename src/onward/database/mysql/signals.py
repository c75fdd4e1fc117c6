"""Sending wake-up signals on MySQL, which has no NOTIFY.

A transaction stores its signals as a row, so they arrive when it commits. A listener sleeps in the
server between its reads of those rows, and a sender cuts that sleep short with KILL QUERY.

That row is a fifth of an enqueue's cost. So while a process sends one signal very often, its
transactions leave it out, and its sender stores a row now and then that has listeners repeat it.
"""

import logging
import threading
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from typing import get_args

import pymysql

from onward.clock import monotonic
from onward.database import bridge
from onward.database.dialect import Audience, Signal
from onward.database.mysql.connection import MysqlConnection
from onward.database.mysql.session import Session
from onward.database.mysql.syntax import MysqlSyntax
from onward.database.silence import BRIEF
from onward.database.sql import Sql
from onward.database.url import Location
from onward.tasks.call import as_text

log = logging.getLogger("onward.database")

#: So many listeners of each audience can be woken. Each holds a lock, by which senders find it.
PLACES = 16
#: A sender wakes them at most this often. For so long after a signal they poll, and do not sleep.
WINDOW = 0.01
#: A signal that comes this often in one window is left to be repeated, for the next two.
OFTEN = 3
#: A sender waits so long for another thread that is sending.
LONGEST_WAIT = 0.1
RECONNECT_AFTER = 2.0

_STORE = """
    INSERT INTO onward_signals (sent_at, messages, repeats) VALUES ({now}, :messages, :repeats)
"""
MARK_TRANSACTION = Sql("""
    INSERT INTO onward_signals (sent_at, messages, repeats) VALUES ({now}, '[]', false) RETURNING id
""")
IS_MARKED = Sql("SELECT 1 FROM onward_signals WHERE id = :id")


def places(space: str, audience: str) -> list[str]:
    return [f"'{space} {audience} {number}'" for number in range(PLACES)]


class Sender:
    """One process's connection for waking listeners. It raises nothing."""

    def __init__(self, location: Location, syntax: MysqlSyntax, space: str) -> None:
        self._location, self._store = location, syntax.template(_STORE)
        self._lock = threading.Lock()
        self._connection: MysqlConnection | None = None
        self._connect_at = self._sent_at = 0.0
        self._woken_at = dict.fromkeys(get_args(Audience), -WINDOW)
        #: The signals since the last wake-up, and those that listeners are repeating.
        self._recent: list[Signal] = []
        self._repeated: set[Signal] = set()
        self._find = {
            audience: ", ".join(f"IS_USED_LOCK({it})" for it in places(space, audience))
            for audience in get_args(Audience)
        }

    def store(self, session: Session, signals: set[Signal]) -> None:
        """In the transaction that they are about."""
        if monotonic() < self._sent_at + 2 * WINDOW:
            signals = signals - self._repeated
        if signals:
            session.with_next(self._row(session, signals, repeats=False))

    def _row(self, session: Session, signals: set[Signal], *, repeats: bool) -> str:
        return self._store.fill(session, {"messages": as_text(signals), "repeats": repeats})

    def wake(self, signals: Collection[Signal], *, coalesce: bool) -> None:
        now = monotonic()
        if due := {audience for audience, _ in signals if now - self._woken_at[audience] >= WINDOW}:
            goes_on = now - max(self._woken_at.values()) < 2 * WINDOW
            counts = Counter(self._recent if goes_on else ())
            frequent = {signal for signal, count in counts.items() if count >= OFTEN}
            self._recent = []
            self._woken_at |= dict.fromkeys(due, now)
            bridge.to_the_end(bridge.off_loop, self._wake, due, frequent)
        if coalesce:
            self._recent += signals

    def _wake(self, audiences: set[Audience], frequent: set[Signal]) -> None:
        # Rather than queue behind a server that does not answer, leave it to the polling.
        if not self._lock.acquire(timeout=LONGEST_WAIT):
            return
        try:
            if not (connection := self._connect()):
                return
            texts = [self._row(connection, frequent, repeats=True)] if frequent else []
            if connection.is_direct:
                finds = ", ".join(self._find[audience] for audience in audiences)
                [sessions] = connection.send(f"SELECT {finds}")
                texts += [f"KILL QUERY {session}" for session in sessions if session]
            if texts:
                connection.wire.send(";".join(texts))
                self._repeated, self._sent_at = frequent, monotonic()
        except Exception as error:  # What the signal is about may be committed already.
            self._connect_at = monotonic() + RECONNECT_AFTER
            log.warning("could not send a wake-up signal, so workers will poll: %s", error)
        finally:
            self._lock.release()

    def _connect(self) -> MysqlConnection | None:
        """None while what it last sent is unanswered. No caller waits for that reply."""
        if self._connection and (wire := self._connection.wire).is_busy:
            if not wire.has_input() and monotonic() < self._sent_at + BRIEF.silence:
                return None
            # The listener may have just left, or belong to another account.
            with suppress(pymysql.Error):
                if wire.has_input():
                    wire.receive()
        if self._connection and not self._connection.usable():
            self._connection.close()
            self._connection = None
        if self._connection is None and monotonic() >= self._connect_at:
            self._connection = MysqlConnection(self._location)
            self._connection.keep_open()
        return self._connection

    def close(self) -> None:
        with self._lock:
            if self._connection:
                self._connection.close()
            self._connection = None
