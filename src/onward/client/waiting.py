"""Waiting for a job or a batch to end: woken by a signal, with polling behind it."""

import math
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta
from typing import TypeVar

from onward.clock import monotonic
from onward.database import bridge
from onward.database.database import Database
from onward.database.notifier import Wakeup
from onward.engine.store import wakeups
from onward.errors import WaitTimeout
from onward.tasks import checks
from onward.tasks.checks import Duration

T = TypeVar("T")

# An end inside a caller's SQLite transaction is signalled before it can be seen.
RECHECK_AFTER = 0.05


def until_ended(
    database: Database,
    kind: str,
    identifier: int,
    look: Callable[[], T | None],
    timeout: Duration | None,
) -> T:
    limit = _limit(timeout)
    deadline = monotonic() + limit
    signals = database.signals["wait"]
    # Listening takes a thread and a connection, so first check whether it has ended already.
    if not (limit and signals.listening) and (ended := look()) is not None:
        return ended
    overdue = WaitTimeout(f"{kind} {identifier} has not finished after {limit:g} s")
    if not limit:
        raise overdue
    wakeup = _LoopWakeup() if bridge.is_active() else Wakeup()

    def hear(message: str) -> None:
        if wakeups.may_have_ended(message, kind, identifier):
            wakeup.ring()

    signals.subscribe(hear)
    try:
        rang = False
        while (ended := look()) is None:
            left = deadline - monotonic()
            if left <= 0:
                raise overdue
            rang = wakeup.wait(min(left, RECHECK_AFTER if rang else signals.poll_interval))
        return ended
    finally:
        signals.unsubscribe(hear)


def _limit(timeout: Duration | None) -> float:
    number = timeout.total_seconds() if isinstance(timeout, timedelta) else timeout
    if number is None or number == math.inf:
        return math.inf
    if isinstance(number, int | float) and number < 0:
        return 0  # Callers pass the time left until a deadline, which may be past.
    return checks.seconds(number, "timeout")


class _LoopWakeup:
    def __init__(self) -> None:
        import asyncio

        self._loop = asyncio.get_running_loop()
        self._event = asyncio.Event()
        self._rang = False

    def ring(self) -> None:
        self._rang = True
        with suppress(RuntimeError):  # The loop has closed.
            self._loop.call_soon_threadsafe(self._event.set)

    def wait(self, seconds: float) -> bool:
        timer = self._loop.call_later(seconds, self._event.set)
        try:
            bridge.wait(self._event.wait())
        finally:
            timer.cancel()
        self._event.clear()
        rang, self._rang = self._rang, False
        return rang
