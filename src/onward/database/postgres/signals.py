"""Wake-up signals on PostgreSQL, which travel apart from the transactions that they are about.

A transaction that notifies holds one lock of the whole server until its commit is on disk, so such
commits cannot share a sync. It cannot be prepared either. One that only notifies syncs nothing.

So Onward's own signals follow their commit. Those of a caller's transaction go ahead of it, as
`after ID WINDOW message`, and the listener holds them back until transaction ID has ended. A WINDOW
above 0 says that the sender will not repeat the message for so many seconds: the listener delivers
it again then, and as each later transaction that was open by then ends. Nothing is ever left for
the sender to do, so it may exit at any time.
"""

import logging
import math
import os
import re
import select
import threading
import time
import weakref
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass

import psycopg
from psycopg import pq

from onward.clock import monotonic
from onward.database import bridge
from onward.database.notifier import MISSED
from onward.database.postgres.connection import PostgresConnection
from onward.database.postgres.login import log_in
from onward.database.postgres.sessions import Session
from onward.database.url import Location

log = logging.getLogger("onward.database")

#: A channel and a message.
Notice = tuple[str, str]

WINDOW = 0.01
#: A message that comes this often in one window is coalesced. Rarer ones are never delayed.
OFTEN = 5
CONNECT_TIMEOUT = 2
RECONNECT_AFTER = 2.0
LAST_REPLY_WAIT = 1.0
#: An open transaction is checked after this share of its age, within these bounds.
BACKOFF, SOONEST, LATEST = 0.25, 0.0002, 0.05
#: With several open, one check serves them all, and is made no sooner than this.
SOONEST_OF_SEVERAL = 0.003

_AFTER = re.compile(r"after (\d+) (\d+(?:\.\d+)?) (.*)", re.DOTALL)
# A snapshot lists only the transactions that are older than one which has ended.
_END_A_TRANSACTION = "SELECT txid_current()"
_OPEN_TRANSACTIONS = "SELECT txid_snapshot_xip(txid_current_snapshot())"


class Sender:
    """One process's connection for signals. It waits for no reply, and raises nothing.

    Behind a pooler, a reply may need the very server that the caller's transaction holds.
    """

    def __init__(self, location: Location) -> None:
        self._location = location
        self._lock = threading.RLock()
        self._pipeline: _Pipeline | None = None
        self._connect_at = 0.0
        self._window_end = 0.0
        #: Keys are a notice, and whether its transaction has committed.
        self._counts: dict[tuple[Notice, bool], int] = {}
        self._frequent: set[tuple[Notice, bool]] = set()
        #: The lowest transaction id for which a notice of this window stands in for later ones.
        self._covered_from: dict[tuple[Notice, bool], int] = {}

    def send(self, notices: Iterable[Notice], after: int, coalesce: bool) -> None:
        # An event loop must wait neither for a connection nor for a thread that is making one.
        if not self._lock.acquire(blocking=not bridge.is_active()):
            bridge.to_the_end(bridge.off_loop, self.send, notices, after, coalesce)
            return
        try:
            due = self._coalesced(notices, after, coalesce)
            if not due or (self._pipeline and self._pipeline.send(due)):
                return
        finally:
            self._lock.release()
        bridge.to_the_end(bridge.off_loop, self._connect_and_send, due)

    def _coalesced(self, notices: Iterable[Notice], after: int, coalesce: bool) -> list[Notice]:
        now = monotonic()
        if now >= self._window_end:
            counts = self._counts if now < self._window_end + WINDOW else {}
            self._frequent = {key for key, count in counts.items() if count >= OFTEN}
            self._counts, self._covered_from, self._window_end = {}, {}, now + WINDOW
        due = []
        for notice in notices:
            key = notice, not after
            count = self._counts[key] = self._counts.get(key, 0) + 1
            if after >= self._covered_from.get(key, math.inf):
                continue
            window = WINDOW if coalesce and (count >= OFTEN or key in self._frequent) else 0
            if window:
                self._covered_from[key] = after
            channel, message = notice
            due.append(
                (channel, f"after {after} {window} {message}") if after or window else notice
            )
        return due

    def _connect_and_send(self, notices: list[Notice]) -> None:
        with self._lock:
            if (self._pipeline and self._pipeline.send(notices)) or monotonic() < self._connect_at:
                return
            try:
                self._pipeline = _Pipeline(self._location)
            except Exception as error:  # What the signal is about may be committed already.
                self._connect_at = monotonic() + RECONNECT_AFTER
                log.warning("could not send a wake-up signal, so workers will poll: %s", error)
            else:
                self._pipeline.send(notices)

    def close(self) -> None:
        with self._lock:
            if self._pipeline:
                self._pipeline.close()
            self._pipeline = None


class _Pipeline:
    def __init__(self, location: Location) -> None:
        raw = log_in(location, connect_timeout=CONNECT_TIMEOUT, tcp_user_timeout=10_000)
        self._libpq = raw.pgconn
        self._libpq.enter_pipeline_mode()
        self._quote = pq.Escaping(raw.pgconn).escape_literal
        self._socket = select.poll()
        self._socket.register(raw.fileno(), select.POLLIN)
        self.close: Callable[[], object] = weakref.finalize(
            self, _close, raw, self._socket, os.getpid()
        )

    def send(self, notices: list[Notice]) -> bool:
        """False if the connection has turned out to be of no use."""
        libpq = self._libpq
        with suppress(psycopg.Error):
            _discard_replies(libpq, self._socket, 0)
            for channel, message in notices:
                text = b"NOTIFY %b, %b" % (channel.encode(), self._quote(message.encode()))
                libpq.send_query_params(text, None)
            libpq.pipeline_sync()
            if not libpq.flush():
                return True
        libpq.finish()
        return False


def _discard_replies(libpq: pq.abc.PGconn, socket: "select.poll", wait: float) -> None:
    while socket.poll(wait * 1000):
        libpq.consume_input()
        while not libpq.is_busy():
            if libpq.transaction_status != pq.TransactionStatus.ACTIVE:
                wait = 0
                break
            result = libpq.get_result()
            if result and result.status == pq.ExecStatus.FATAL_ERROR:
                raise psycopg.OperationalError(result.error_message)


def _close(raw: "psycopg.Connection[tuple[object, ...]]", socket: "select.poll", pid: int) -> None:
    if pid == os.getpid():
        # A pooler drops what it has not yet passed on when its client leaves.
        if raw.pgconn.transaction_status == pq.TransactionStatus.ACTIVE:
            with suppress(psycopg.Error):
                _discard_replies(raw.pgconn, socket, LAST_REPLY_WAIT)
        raw.close()


@dataclass(frozen=True, slots=True)
class _Window:
    message: str
    #: The lowest transaction id that it covers, or 0 if it covers only those that have committed.
    first: int
    end: float


class Listener(Session):
    def __init__(self, connection: PostgresConnection, channel: str) -> None:
        super().__init__(connection, f"LISTEN {channel}")
        # Any transaction that is open now may have sent its signals already.
        self._windows = [_Window(MISSED, 1, monotonic())]
        #: The messages that wait for each transaction.
        self._held: dict[int, set[str]] = {}
        self._newest_at = monotonic()
        self._check_at = math.inf

    def fileno(self) -> int:
        return self._connection.raw.fileno()

    def read_at(self) -> float:
        return min([self._check_at, *(window.end for window in self._windows)])

    def read(self) -> list[str]:
        self._connection.raw.pgconn.consume_input()
        messages = self._take_notices()
        if not messages and (wait := self.read_at() - monotonic()) < 0.001:
            # The caller's poll() counts whole milliseconds.
            time.sleep(max(wait, 0))
        if monotonic() >= self.read_at():
            messages += self._release()
            messages += self._take_notices()
        return messages

    def check(self) -> list[str]:
        self._check_server()
        return self.read()

    def _take_notices(self) -> list[str]:
        messages = []
        while notice := self._connection.raw.pgconn.notifies():
            text = notice.extra.decode()
            if not (match := _AFTER.fullmatch(text)):
                messages.append(text)
                continue
            after, window, message, now = int(match[1]), float(match[2]), match[3], monotonic()
            if window:
                self._windows.append(_Window(message, after, now + window))
            if after:
                self._held.setdefault(after, set()).add(message)
                self._newest_at, self._check_at = now, min(self._check_at, now + self._soonest())
            else:
                messages.append(message)
        return messages

    def _soonest(self) -> float:
        return SOONEST_OF_SEVERAL if len(self._held) > 2 or self._windows else SOONEST

    def _release(self) -> list[str]:
        """The messages whose window or transaction has ended. A rollback wakes in vain."""
        now = monotonic()
        ended = [window for window in self._windows if window.end <= now]
        self._windows = [window for window in self._windows if window.end > now]
        messages = [window.message for window in ended]
        if covering := [window for window in ended if window.first]:
            self._connection.execute(_END_A_TRANSACTION)
            self._newest_at = now
        if covering or self._held:
            still_open = {row[0] for row in self._connection.execute(_OPEN_TRANSACTIONS)}
            for transaction in self._held.keys() - still_open:
                messages += self._held.pop(transaction)
            for window in covering:
                for transaction in still_open:
                    if transaction >= window.first:
                        self._held.setdefault(transaction, set()).add(window.message)
        pause = min(max((now - self._newest_at) * BACKOFF, self._soonest()), LATEST)
        self._check_at = monotonic() + pause if self._held else math.inf
        return messages
