"""Receiving the signals that `signals.py` sends.

The pauses between reads are brief just after a wake-up, since a caller's transaction has yet to
commit, and grow from there. Where KILL is not allowed, as between accounts, the longest pause
bounds the delay.
"""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import pymysql
from msgspec import json

from onward.clock import monotonic
from onward.database import notifier
from onward.database.dialect import Audience
from onward.database.mysql import faults, queries, writes
from onward.database.mysql.connection import MysqlConnection
from onward.database.mysql.signals import WINDOW, places
from onward.database.mysql.syntax import MysqlSyntax, tidy
from onward.database.mysql.wire import lost
from onward.database.silence import BRIEF

#: A pause is this share of the time since the last signal, within these bounds.
BACKOFF, SOONEST, LATEST = 0.25, 0.0002, 0.1
#: Once a signal has been read, nothing says that another is about to commit. Only a longer pause
#: is spent in the server, so while signals keep coming senders find nobody to wake.
SOONEST_AFTER_READING = 0.003
#: For so long rows are kept, and ids that were skipped are expected to turn up.
KEPT_FOR = 60.0
MOST_SKIPPED, MOST_REMOVED = 200, 5_000
TIDY_EVERY = 5.0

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


class Listener:
    """It sends one statement at a time. A KILL between two would leave the reply unfinished."""

    def __init__(
        self,
        connect: Callable[[], MysqlConnection],
        syntax: MysqlSyntax,
        space: str,
        audience: Audience,
    ) -> None:
        connection = self._connection = connect()
        self._audience, self._sleep = audience, "SLEEP({:.4f})"
        self._holder: MysqlConnection | None = None
        self._take_place = " OR ".join(f"GET_LOCK({it}, 0)" for it in places(space, audience))
        self._has_place = False
        self._news = queries.plain(syntax, _NEWS)
        self._last_old = queries.plain(syntax, _LAST_OLD)
        self._remove_old = writes.Delete(syntax, tidy(_REMOVE_OLD), True)
        #: The ids of transactions that were overtaken, or have been rolled back, and since when.
        self._skipped: dict[int, float] = {}
        #: The messages to repeat: since when, and when next.
        self._repeating: dict[str, tuple[float, float]] = {}
        self._heard_at, self._soonest = monotonic(), SOONEST_AFTER_READING
        self._tidy_at = self._pause_ends_at = 0.0
        try:
            [(self._last,)] = queries.plain(syntax, _LAST)(connection, {})
            if connection.server.is_mariadb:
                # There a KILL of SLEEP() can stall every sleeper and killer for seconds. So it
                # waits for a lock that a second connection holds.
                self._holder, name = connect(), f"'{space} {os.urandom(8).hex()}'"
                self._holder.send(f"DO GET_LOCK({name}, 0)")
                self._sleep = f"GET_LOCK({name}, {{:.4f}})"
            self._tidy()
            self._pause(LATEST)
        except BaseException:
            self.close()
            raise

    def fileno(self) -> int:
        return self._connection.wire.socket.fileno()

    def read_at(self) -> float:
        return self._pause_ends_at + BRIEF.silence * self._connection.wire.is_busy

    def read(self) -> list[str]:
        messages: list[str] = []
        with self._woken_by_a_kill():
            self._end_pause()
        with self._woken_by_a_kill():
            messages = self._read_news()
            if monotonic() >= self._tidy_at or (self._holder and self._holder.wire.has_input()):
                self._tidy()
        self._pause(min(max((monotonic() - self._heard_at) * BACKOFF, self._soonest), LATEST))
        return messages + self._due_repeats()

    @contextmanager
    def _woken_by_a_kill(self) -> Iterator[None]:
        try:
            yield
        except pymysql.Error as error:
            if faults.number_of(error) != faults.INTERRUPTED:
                raise
            self._heard_at, self._soonest = monotonic(), SOONEST

    def _pause(self, seconds: float) -> None:
        self._pause_ends_at = monotonic() + seconds
        had_place, self._has_place = self._has_place, seconds > SOONEST_AFTER_READING
        if self._has_place:
            first = "" if had_place else f"{self._take_place}, "
            self._connection.wire.send(f"DO {first}{self._sleep.format(seconds)}")
        elif had_place:
            self._connection.wire.send("DO RELEASE_ALL_LOCKS()")

    def _end_pause(self) -> None:
        self._connection.wire.receive()
        if (left := self._pause_ends_at - monotonic()) > 0:
            if self._has_place:
                self._heard_at, self._soonest = monotonic(), SOONEST
            elif left < 0.001:
                # The caller's poll() counts whole milliseconds.
                time.sleep(left)

    def _read_news(self) -> list[str]:
        rows = self._news(self._connection, {"last": self._last, "skipped": list(self._skipped)})
        messages, now = [], monotonic()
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
        return messages

    def _due_repeats(self) -> list[str]:
        """Ever more rarely, since a transaction that has left the message out may still be open."""
        now = monotonic()
        due = [message for message, (_, at) in self._repeating.items() if at <= now]
        for message in due:
            since, _ = self._repeating.pop(message)
            if (pause := max(now - since, WINDOW)) < notifier.POLL_BEHIND_SIGNALS:
                self._repeating[message] = since, now + pause
        return due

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
