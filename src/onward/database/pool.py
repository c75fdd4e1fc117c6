"""A small pool of connections that is safe to fork.

At most half of it waits long for locks, so that a held lock does not stop unrelated calls. Other
calls give up soon, and hold no connection until they are retried.
"""

import math
import os
import queue
import threading
import time
import weakref
from typing import TypeAlias

from onward.clock import monotonic
from onward.database.dialect import Connection, Dialect, LifeLock, Mode
from onward.errors import DatabaseUnavailable

DEFAULT_SIZE = 10
#: How long a call that has met a lock queues to wait for it. Then it tries briefly again.
TRY_AGAIN_AFTER = 2.0
#: How long a fork waits for the transactions of other threads, where it must.
FORK_WAIT = 10.0
#: A connection that has committed so lately is taken to be alive.
JUST_COMMITTED = 0.05

_Permits: TypeAlias = "queue.SimpleQueue[None]"

#: A child that kept one of these open would make its dead parent look alive.
life_locks: "weakref.WeakSet[LifeLock]" = weakref.WeakSet()
_pools: "weakref.WeakSet[Pool]" = weakref.WeakSet()
_inherited: list[Connection] = []
_forking = threading.RLock()


class Pool:
    def __init__(self, dialect: Dialect, size: int) -> None:
        self._dialect = dialect
        self._size = size
        self._idle: list[Connection] = []
        self._open: set[Connection] = set()
        #: When the last transaction on each idle connection committed, if it did.
        self._committed_at: dict[Connection, float] = {}
        self._reset_permits()
        #: The threads that hold a connection or are getting one, once for each.
        self._users: list[int] = []
        self._paused = False
        self.has_connected = False
        _pools.add(self)
        weakref.finalize(self, _close_all, self._idle).atexit = False

    def _reset_permits(self) -> None:
        self._permits = _new_permits(self._size)
        # Where writers must take turns anyway, they queue for these. So there must be one.
        self._wait_permits = _new_permits(max(self._size // 2, self._dialect.has_one_writer))
        #: The permits that each connection in use has.
        self._held: dict[Connection, list[_Permits]] = {}

    def take(
        self, mode: Mode, *, queue_for: float | None, met_lock: bool
    ) -> tuple[Connection, bool]:
        """A connection, and whether it may wait long for locks.

        With `queue_for=None` it does not count against the pool's size.
        """
        held: list[_Permits] = []
        may_wait, me = True, threading.get_ident()
        try:
            if queue_for is not None:
                if not self._dialect.has_one_writer:
                    try:
                        self._wait_permits.get(met_lock, min(queue_for, TRY_AGAIN_AFTER))
                        held.append(self._wait_permits)
                    except queue.Empty:
                        may_wait = False
                elif mode is not Mode.READ:
                    held.append(self._queue(self._wait_permits, queue_for))
                held.append(self._queue(self._permits, queue_for))
            self._users.append(me)
            try:
                if self._paused and self._users.count(me) == 1:
                    self._users.remove(me)
                    with _forking:
                        self._users.append(me)
                connection = self._reuse(queue_for is None) or self._connect()
            except BaseException:
                self._users.remove(me)
                raise
        except BaseException:
            _release(held)
            raise
        self._held[connection] = held
        return connection, may_wait

    def _queue(self, permits: "_Permits", seconds: float) -> "_Permits":
        try:
            permits.get(True, min(seconds, 3600))
        except queue.Empty:
            reason = (
                f"all {self._size} connections (pool_size=) stayed in use"
                if permits is self._permits
                else "the database is locked, and stayed so"
            )
            raise DatabaseUnavailable(f"{reason} for {seconds:g} s") from None
        return permits

    def _reuse(self, is_background: bool) -> Connection | None:
        while True:
            try:
                connection = self._idle.pop()
            except IndexError:
                return None
            # The check is a system call, which loses the GIL to a busy worker's jobs. A worker
            # retries anyway.
            age = monotonic() - self._committed_at.pop(connection, -math.inf)
            if (is_background and age < JUST_COMMITTED) or connection.usable():
                return connection
            self._discard(connection)

    def _connect(self) -> Connection:
        connection = self._dialect.connect()
        self._open.add(connection)
        self.has_connected = True
        return connection

    def give_back(self, connection: Connection, *, committed: bool, broken: bool) -> None:
        if connection not in self._open:
            return  # Taken before a fork.
        held = self._held.pop(connection)
        try:
            if broken:
                self._discard(connection)
                # Whatever cut this connection has probably cut its idle siblings too.
                self.close_idle()
                self._dialect.close()
            else:
                if committed:
                    self._committed_at[connection] = monotonic()
                self._idle.append(connection)
        finally:
            self._users.remove(threading.get_ident())
            _release(held)

    def _discard(self, connection: Connection) -> None:
        self._open.discard(connection)
        connection.close()

    def close_idle(self) -> None:
        self._open.difference_update(_close_all(self._idle))
        self._committed_at.clear()

    def before_fork(self) -> None:
        if self._dialect.survives_fork:
            return
        # A child inherits SQLite's memory of the locks that are held, but not the locks. It would
        # wait for ever for a writer that is not there.
        self._paused = True
        give_up = monotonic() + FORK_WAIT
        while self._users and threading.get_ident() not in self._users:
            if monotonic() > give_up:
                break
            time.sleep(0.001)
        self.close_idle()

    def after_fork(self) -> None:
        self._paused = False

    def in_child(self) -> None:
        for connection in self._open:
            connection.disown()
        _inherited.extend(self._open)
        self._open.clear()
        self._idle.clear()
        self._users.clear()
        self._paused = False
        self._reset_permits()


def _release(held: "list[_Permits]") -> None:
    for permits in held:
        permits.put(None)


def _new_permits(count: int) -> "_Permits":
    # A semaphore, without the cost of the one in `threading`, which is written in Python.
    # The class is looked up now, since gevent may have replaced it.
    permits: _Permits = queue.SimpleQueue()
    for _ in range(count):
        permits.put(None)
    return permits


def _close_all(idle: list[Connection]) -> list[Connection]:
    closed = []
    while True:
        try:
            closed.append(idle.pop())
        except IndexError:
            return closed
        closed[-1].close()


def _before_fork() -> None:
    _forking.acquire()
    for pool in list(_pools):
        pool.before_fork()


def _in_parent() -> None:
    for pool in list(_pools):
        pool.after_fork()
    _forking.release()


def _in_child() -> None:
    _forking.release()
    for pool in list(_pools):
        pool.in_child()
    for lock in list(life_locks):
        lock.disown()
    life_locks.clear()


os.register_at_fork(before=_before_fork, after_in_parent=_in_parent, after_in_child=_in_child)
