"""Delivers wake-up signals to this process. Signals are hints: whoever waits also polls."""

import logging
import os
import select
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from onward.clock import monotonic
from onward.database.dialect import Audience, Dialect, Receiver

if TYPE_CHECKING:
    from socket import socket

log = logging.getLogger("onward.database")

#: Delivered whenever signals may have been missed.
MISSED = "missed"
CHECK_EVERY = 5.0
RECONNECT_AFTER = 0.5
#: Where signals cannot arrive, as behind a pooler, this is how often it tries again.
RETRY_RECEIVER_AFTER = 60.0
#: The seconds between polls, while signals arrive and while they do not.
POLL_BEHIND_SIGNALS = 1.0
POLL_WITHOUT_SIGNALS = 0.1

Subscriber = Callable[[str], None]


class Wakeup:
    """Wakes one waiting thread, in half the time that a `threading.Event` takes.

    It is a lock that is held while no wake-up is pending.
    Not a `SimpleQueue`, whose `get` waits for ever if its time runs out before it has blocked.
    """

    def __init__(self) -> None:
        # Looked up now, since gevent may have replaced the class after this module was imported.
        self._lock = threading.Lock()
        self.clear()

    def ring(self) -> None:
        if self._lock.locked():
            with suppress(RuntimeError):  # Another thread has just released it.
                self._lock.release()

    def wait(self, seconds: float) -> bool:
        """Whether it was woken since the last wait."""
        return self._lock.acquire(True, seconds)

    def clear(self) -> None:
        self._lock.acquire(False)


class Notifier:
    """One thread and one connection for all subscribers, kept a while after the last has left."""

    def __init__(self, dialect: Dialect, audience: Audience) -> None:
        self._dialect = dialect
        self._audience: Audience = audience
        self._reset()

    def _reset(self) -> None:
        self._process = os.getpid()
        self._lock = threading.Lock()
        self._subscribers: set[Subscriber] = set()
        self._thread: threading.Thread | None = None
        self.listening = False

    @property
    def poll_interval(self) -> float:
        return POLL_BEHIND_SIGNALS if self.listening else POLL_WITHOUT_SIGNALS

    def subscribe(self, subscriber: Subscriber) -> None:
        from socket import socketpair  # Producers need not load it.

        if self._process != os.getpid():
            self._reset()
        with self._lock:
            self._subscribers.add(subscriber)
            if self._thread is None:
                self._interrupt, interrupted = socketpair()
                self._thread = threading.Thread(
                    target=self._run,
                    args=(self._interrupt, interrupted),
                    name="onward-signals",
                    daemon=True,
                )
                self._thread.start()

    def unsubscribe(self, subscriber: Subscriber) -> None:
        self._subscribers.discard(subscriber)

    def close_if_unused(self) -> None:
        with self._lock:
            thread = self._thread
            if thread is None or self._subscribers or self._process != os.getpid():
                return
            self._interrupt.send(b"!")
        thread.join(1)

    def deliver(self, message: str) -> None:
        for subscriber in list(self._subscribers):
            try:
                subscriber(message)
            except Exception:
                log.exception("could not pass on the signal %r", message)

    def _stop_if_unused(self) -> bool:
        with self._lock:
            if not self._subscribers:
                self._thread = None
                self.listening = False
            return self._thread is None

    def _run(self, interrupt: "socket", interrupted: "socket") -> None:
        with interrupt, interrupted:
            interrupted.setblocking(False)
            has_warned = False
            while True:
                pause = RECONNECT_AFTER
                try:
                    receiver = self._dialect.receiver(self._audience)
                    if receiver is not None:
                        has_warned = False
                        return self._listen(receiver, interrupted)
                    pause = RETRY_RECEIVER_AFTER
                except Exception as error:
                    self.listening = False
                    if not has_warned:
                        log.warning("wake-up signals are lost, polling meanwhile: %s", error)
                        self.deliver(MISSED)
                    has_warned = True
                ready = select.poll()
                ready.register(interrupted, select.POLLIN)
                if ready.poll(pause * 1000):
                    interrupted.recv(64)
                if self._stop_if_unused():
                    return None

    def _listen(self, receiver: Receiver, interrupted: "socket") -> None:
        try:
            ready = select.poll()
            ready.register(receiver.fileno(), select.POLLIN)
            ready.register(interrupted, select.POLLIN)
            self.listening = True
            self.deliver(MISSED)
            check_at = monotonic() + CHECK_EVERY
            while True:
                read_at = receiver.read_at()
                # Rounded down, since the receiver waits for the last fraction itself.
                events = dict(ready.poll(int(max(min(check_at, read_at) - monotonic(), 0) * 1000)))
                is_due = receiver.fileno() in events or read_at - monotonic() < 0.001
                messages = receiver.read() if is_due else []
                if interrupted.fileno() in events:
                    interrupted.recv(64)
                    check_at = 0
                for message in dict.fromkeys(messages):
                    self.deliver(message)
                if check_at - monotonic() < 0.001:
                    if self._stop_if_unused():
                        return
                    for message in receiver.check():
                        self.deliver(message)
                    check_at = monotonic() + CHECK_EVERY
        finally:
            receiver.close()
