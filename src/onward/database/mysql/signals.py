"""Wake-up signals on MySQL, which has no NOTIFY.

A transaction stores its signals as a row, so they arrive when it commits. A listener sleeps in the
server between its reads of those rows, and a sender cuts that sleep short with KILL QUERY. The
sleeps are brief just after that, since a caller's transaction has yet to commit, and grow from
there. Where KILL is not allowed, as between accounts, the longest sleep bounds the delay.

That row is a fifth of an enqueue's cost. So while a process sends one signal very often, its
transactions leave it out, and its sender stores a row now and then that has listeners repeat it.
"""

import logging
import os
import threading
from collections import Counter
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import get_args

import pymysql
from msgspec import json

from onward.clock import monotonic
from onward.database import bridge, notifier
from onward.database.dialect import Audience, Signal
from onward.database.mysql import faults, queries, writes
from onward.database.mysql.connection import MysqlConnection
from onward.database.mysql.session import Session
from onward.database.mysql.syntax import MysqlSyntax, tidy
from onward.database.mysql.wire import lost
from onward.database.silence import BRIEF
from onward.database.sql import Row, Sql
from onward.database.url import Location
from onward.tasks.call import as_text

log = logging.getLogger("onward.database")

#: So many listeners of each audience can be woken. Each holds a lock, by which senders find it.
PLACES = 16
#: A sender that signals all the time wakes them this often. They sleep only briefly in between.
WINDOW = 0.01
#: A signal that comes this often in one window is left to be repeated, for the next two.
OFTEN = 3
#: A sleep is this share of the time since the last signal, within these bounds.
BACKOFF, SOONEST, LATEST = 0.25, 0.0003, 0.1
#: Once a signal has been read, nothing says that another is about to commit.
SOONEST_AFTER_READING = 0.003
RECONNECT_AFTER = 2.0
#: For so long rows are kept, and ids that were skipped are expected to turn up.
KEPT_FOR = 60.0
MOST_SKIPPED, MOST_REMOVED = 200, 5_000
TIDY_EVERY = 5.0

_STORE = """
    INSERT INTO onward_signals (sent_at, messages, repeats) VALUES ({now}, :messages, :repeats)
"""
MARK_TRANSACTION = Sql("""
    INSERT INTO onward_signals (sent_at, messages, repeats) VALUES ({now}, '[]', false) RETURNING id
""")
IS_MARKED = Sql("SELECT 1 FROM onward_signals WHERE id = :id")
_LAST = "SELECT coalesce(max(id), 0) FROM onward_signals"
_NEWS = """
    SELECT id, messages, repeats FROM onward_signals FORCE INDEX (PRIMARY)
    WHERE id > :last OR id IN ids(:skipped) ORDER BY id
"""
_REMOVE_OLD = f"""DELETE FROM onward_signals WHERE at_rows(SELECT {{row_id}} FROM onward_signals
    WHERE id <= :old ORDER BY id LIMIT {MOST_REMOVED} {{skip_locked}})"""
_LAST_OLD = f"""
    SELECT max(id) FROM (SELECT id, sent_at FROM onward_signals ORDER BY id LIMIT {MOST_REMOVED})
    AS oldest WHERE sent_at < {{now}} - {KEPT_FOR}
"""


def _places(space: str, audience: str) -> list[str]:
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
            audience: ", ".join(f"IS_USED_LOCK({it})" for it in _places(space, audience))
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
        gap = WINDOW if coalesce else 0
        if due := {audience for audience, _ in signals if now - self._woken_at[audience] >= gap}:
            self._woken_at |= dict.fromkeys(due, now)
            recent, self._recent = Counter(self._recent), []
            frequent = {signal for signal, count in recent.items() if count >= OFTEN}
            bridge.to_the_end(bridge.off_loop, self._wake, due, frequent)
        if coalesce:
            self._recent += signals

    def _wake(self, audiences: set[Audience], frequent: set[Signal]) -> None:
        # Rather than queue behind a server that does not answer, leave it to the polling.
        if not self._lock.acquire(timeout=LATEST):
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


class Listener:
    def __init__(
        self,
        connect: Callable[[], MysqlConnection],
        syntax: MysqlSyntax,
        space: str,
        audience: Audience,
    ) -> None:
        connection = self._connection = connect()
        self._audience, self._wait = audience, "DO SLEEP({:.4f})"
        self._holder: MysqlConnection | None = None
        self._take_place = " OR ".join(f"GET_LOCK({it}, 0)" for it in _places(space, audience))
        self._news = syntax.template(_NEWS)
        self._last_old = queries.plain(syntax, _LAST_OLD)
        self._remove_old = writes.Delete(syntax, tidy(_REMOVE_OLD), True)
        #: The ids of transactions that were overtaken, or have been rolled back, and since when.
        self._skipped: dict[int, float] = {}
        #: The messages to repeat: since when, and when next.
        self._repeating: dict[str, tuple[float, float]] = {}
        self._heard_at, self._soonest = monotonic(), SOONEST_AFTER_READING
        self._tidy_at = self._asked_at = self._pause = 0.0
        try:
            [(self._last,)] = queries.plain(syntax, _LAST)(connection, {})
            if connection.server.is_mariadb:
                # There a KILL of SLEEP() can stall every sleeper and killer for seconds. So it
                # waits for a lock that a second connection holds.
                self._holder, name = connect(), f"'{space} {os.urandom(8).hex()}'"
                self._holder.send(f"DO GET_LOCK({name}, 0)")
                self._wait = f"DO GET_LOCK({name}, {{:.4f}})"
            self._tidy()
            self._ask(LATEST)
        except BaseException:
            self.close()
            raise

    def fileno(self) -> int:
        return self._connection.wire.socket.fileno()

    def read_at(self) -> float:
        return self._asked_at + BRIEF.silence

    def read(self) -> list[str]:
        messages: list[str] = []
        try:
            rows = self._connection.wire.receive()
            self._take(rows, messages)
            if not rows and monotonic() - self._asked_at < self._pause:
                self._heard_at, self._soonest = monotonic(), SOONEST
            if monotonic() >= self._tidy_at or (self._holder and self._holder.wire.has_input()):
                self._tidy()
        except pymysql.Error as error:
            if faults.number_of(error) != faults.INTERRUPTED:
                raise
            self._heard_at, self._soonest = monotonic(), SOONEST
            self._ask(0)
        else:
            pause = min(max((monotonic() - self._heard_at) * BACKOFF, self._soonest), LATEST)
            self._ask(pause)
        return messages + self._due_repeats()

    def _due_repeats(self) -> list[str]:
        """Ever more rarely, since a transaction that has left the message out may still be open."""
        now = monotonic()
        due = [message for message, (_, at) in self._repeating.items() if at <= now]
        for message in due:
            since, _ = self._repeating.pop(message)
            if (pause := max((now - since) * BACKOFF, WINDOW)) < notifier.POLL_BEHIND_SIGNALS:
                self._repeating[message] = since, now + pause
        return due

    def _ask(self, pause: float) -> None:
        """Send a sleep, and the next read of the signals behind it."""
        texts = [self._wait.format(pause)]
        # Senders find it only in a long sleep, so while signals keep coming nothing is killed.
        if (is_long := pause > SOONEST_AFTER_READING) != (self._pause > SOONEST_AFTER_READING):
            texts.insert(0, f"DO {self._take_place if is_long else 'RELEASE_ALL_LOCKS()'}")
        wanted = {"last": self._last, "skipped": list(self._skipped)}
        self._asked_at, self._pause = monotonic(), pause
        self._connection.wire.send(";".join([*texts, self._news.fill(self._connection, wanted)]))

    def _take(self, rows: list[Row], messages: list[str]) -> None:
        now = monotonic()
        for row_id, text, repeats in rows:
            self._skipped.pop(row_id, None)
            self._skipped |= dict.fromkeys(range(self._last + 1, row_id)[-MOST_SKIPPED:], now)
            self._last = max(self._last, row_id)
            ours = [message for to, message in json.decode(text) if to == self._audience]
            messages += ours
            if repeats:
                self._repeating |= dict.fromkeys(ours, (now, now + WINDOW))
        if len(self._skipped) > MOST_SKIPPED:
            self._skipped = dict(list(self._skipped.items())[-MOST_SKIPPED:])
        if messages:
            self._heard_at, self._soonest = now, SOONEST_AFTER_READING

    def _tidy(self) -> None:
        connection, now = self._connection, monotonic()
        self._tidy_at = now + TIDY_EVERY
        self._skipped = {it: since for it, since in self._skipped.items() if now - since < KEPT_FOR}
        # The other connections move to the new primary, where this one would be of no use.
        if (self._holder or connection).is_read_only():
            raise lost("the server is a replica, or read-only")
        if self._audience == "work" and (old := self._last_old(connection, {})[0][0]):
            self._remove_old(connection, {"old": old})
            self._tidy_at = now + LATEST

    def check(self) -> list[str]:
        """Every read is a check."""
        return []

    def close(self) -> None:
        self._connection.close()
        if self._holder:
            self._holder.close()
