"""A worker: its parts, and the order in which they start and stop."""

import asyncio
import logging
import math
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from types import TracebackType
from typing import Self

from onward.client.client import Client
from onward.clock import monotonic
from onward.database import bridge
from onward.database.retry_policy import REPEATABLE
from onward.errors import ConfigurationError, InvalidState
from onward.events import WorkerEvent
from onward.formatting import listed
from onward.maintenance.duties import Policy
from onward.worker.consumer import TIME_TO_UNWIND, TIME_TO_WRITE, Consumer
from onward.worker.event_loop import EventLoop
from onward.worker.isolation.bootstrap import IMPORTING
from onward.worker.isolation.pool import RunnerPool
from onward.worker.lifespans import Lifespans
from onward.worker.prefetch import Prefetch
from onward.worker.recycling import Recycler
from onward.worker.settings import Settings
from onward.worker.slots import Slots
from onward.workflows.run import Run, Stop

log = logging.getLogger("onward.worker")


class Worker:
    """Runs jobs until it is stopped. Use it with `with` or `async with`, or call `run`.

    With `async with`, async tasks run on the caller's event loop; otherwise on one of its own.
    """

    _make_slots: Callable[..., Slots] = Slots

    def __init__(self, client: Client, settings: Settings, policy: Policy) -> None:
        self.settings = settings
        self._client = client
        self._policy = policy
        #: One for each database that it has registered with.
        self._consumers: list[Consumer] = []
        queues = ", ".join(settings.queues or ["all"])
        self._context = f"worker {settings.instance_id}, queues {queues}"
        #: Whether a supervisor replaces this process when it ends.
        self._supervised = False
        #: Whether it stopped because its process can no longer run jobs.
        self._unfit = False
        self._started = False
        self._stop_asked = threading.Event()
        self._hurried = threading.Event()
        self._lifecycle_lock = threading.RLock()
        self._has_begun = False
        #: Once it has been stopped: whether all its jobs' code had ended in time.
        self._clean: bool | None = None
        self._lifespans = Lifespans(lambda function: self._loop.call(function), self._give_up)
        self._recycler: Recycler | None = None

    @property
    def id(self) -> int:
        return self._consumers[0].heartbeat.id if self._consumers else 0

    def start(self, loop: asyncio.AbstractEventLoop | None = None) -> None:
        """Register and begin, in the background."""
        with self._lifecycle_lock:
            self._boot(None, loop, wait_for_database=False)
            try:
                self._begin()
            except BaseException:
                # Such as for want of a thread. The parts that did start must not go on alone.
                self.stop()
                raise

    def _boot(
        self,
        token: str | None,
        loop: asyncio.AbstractEventLoop | None = None,
        *,
        wait_for_database: bool,
    ) -> None:
        if os.environ.get(IMPORTING):
            raise ConfigurationError(
                "this module starts a worker when it is imported; guard that with "
                "`if __name__ == '__main__':`"
            )
        if self._started:
            raise InvalidState("a worker runs once; call app.worker() for another")
        self._started = True
        self._loop = EventLoop(loop, self.settings.concurrency)
        # Before any lifespan has changed the environment, since each process runs its own.
        self._runners = RunnerPool(self._client, self.settings, self._context)
        try:
            # First, or a slow one would have the registered worker taken for dead.
            self._lifespans.start(self._client)
            self._register(token, wait_for_database)
        except BaseException:
            self._end_lifespans()
            raise

    def _register(self, token: str | None, wait_for_database: bool) -> None:
        client, settings = self._client, self.settings
        consumer = Consumer(client, settings, self._context, token, self._on_unfit, Prefetch())
        self._consumers.append(consumer)
        retry_policy = consumer.heartbeat.retry_policy if wait_for_database else REPEATABLE
        consumer.heartbeat.boot(replace(retry_policy, called_off=self._stop_asked))

    def _in_each_database(self, action: Callable[[Client], None]) -> None:
        action(self._client)

    def _end_lifespans(self) -> None:
        self._lifespans.stop()
        self._loop.stop()

    def _begin(self, before_claiming: Callable[[], None] = lambda: None) -> None:
        settings = self.settings
        finish, on_space = self._slot_listeners()
        if self._supervised and (settings.max_jobs or settings.max_memory):
            self._recycler = Recycler(settings, finish, self._stop_claiming)
            finish = self._recycler.finish
        self._slots = self._make_slots(
            settings.concurrency, self._loop, self._runners, finish, on_space, self._on_broken
        )
        self._slots.may_start = self._recycler.may_start if self._recycler else None
        self._has_begun = True
        for consumer in self._consumers:
            consumer.open(self._slots, self._policy)
        if self._stop_asked.is_set():
            self.ask_to_stop()
        self._client.events.emit(WorkerEvent("worker_started", self.id, settings.instance_id))
        before_claiming()
        self._announce()
        self._runners.start()
        self._start_consumers()

    def _slot_listeners(self) -> tuple[Callable[[Run], None], Callable[[], None]]:
        """Who is told of a run that has ended, and who of room for more."""
        [consumer] = self._consumers
        return consumer.completer.add, consumer.claimer.wake

    def _start_consumers(self) -> None:
        self._consumers[0].start()

    @property
    def _shown(self) -> str:
        return self._client.shown

    def _announce(self) -> None:
        settings, tasks = self.settings, sorted(self._client.tasks)
        log.info(
            "worker %d (%s, pid %d) is running, %d jobs at once\n"
            "  database  %s\n  queues    %s\n  tasks     %s",
            self.id,
            settings.instance_id,
            os.getpid(),
            settings.concurrency,
            self._shown,
            ", ".join(settings.queues or ["all"]),
            listed(tasks, most=20) or "none",
        )

    def _stop_claiming(self) -> None:
        self._slots.closed = True
        for consumer in self._consumers:
            consumer.stop_claiming()

    def _on_unfit(self, why: str) -> None:
        """A worker inside an application goes on: nothing would replace it, and it may recover."""
        if (self._supervised or self.settings.burst) and not self._unfit:
            self._give_up(why)

    def _give_up(self, why: str) -> None:
        self._unfit = True
        log.error("worker %d stops: %s", self.id, why)
        self.ask_to_stop()

    def _on_broken(self, error: BaseException) -> None:
        """It may have lost track of a job, so it must end for that job to be rescued."""
        with suppress(Exception):
            log.critical("worker %d has failed, and stops", self.id, exc_info=error)
        if self._supervised:
            os._exit(os.EX_SOFTWARE)
        self._unfit = True
        self.ask_to_stop(hurry=True)
        # It cannot end the application's process. Without a heartbeat it counts as dead.
        self._ask_runs(Stop.LOST)
        for consumer in self._consumers:
            consumer.heartbeat.stop()
            consumer.heartbeat.release_lock()

    def ask_to_stop(self, *, hurry: bool = False) -> None:
        """Stop claiming, and make `wait` return. With `hurry`, the grace ends too."""
        self._stop_asked.set()
        for consumer in self._consumers:
            consumer.stop_work()
        if hurry:
            self._hurried.set()

    def wait(self) -> None:
        """Block until it is asked to stop or, in a burst, has nothing left to run."""
        self._wait_until(lambda: False)

    def _wait_until(self, condition: Callable[[], bool], every: float = 0.1) -> None:
        ended = self._is_drained if self.settings.burst else self._stop_asked.wait
        # In slices: only the main thread runs Python's signal handlers, and it is not woken for
        # a signal that the kernel gave to another thread.
        while not (ended(every) or self._stop_asked.is_set() or condition()):
            pass

    def _is_drained(self, wait: float) -> bool:
        return self._consumers[0].claimer.drained.wait(wait)

    def run(self) -> None:
        """Start, wait and stop."""
        with self:
            self.wait()

    def stop(self) -> bool:
        """Stop claiming, let jobs finish within the grace, and stop the rest.

        False if some code would not stop. Its jobs stay claimed until it does, or the process ends.
        """
        self.ask_to_stop()
        with self._lifecycle_lock:
            self._started = True
            if not self._has_begun:
                self._lifespans.stop()
                return True
            if self._clean is None:
                self._clean = self._stop_runs()
                if self._clean:
                    self._close()
                else:
                    threading.Thread(target=self._close_when_idle, daemon=True).start()
            return self._clean

    def _stop_runs(self) -> bool:
        grace_ends = monotonic() + self.settings.grace
        self._slots.closed = True
        for consumer in self._consumers:
            consumer.heartbeat.stopping = True
            consumer.heartbeat.wake()
        self._ask_runs(Stop.SHUTDOWN)
        if busy := self._slots.count - self._slots.free:
            log.info("stopping: %d running jobs have %g s to finish", busy, self.settings.grace)
        # A second Ctrl+C in a program that has no handler of its own.
        with suppress(KeyboardInterrupt):
            _wait(lambda: not self._held() or self._hurried.is_set(), grace_ends)
        self._ask_runs(Stop.GRACE_OVER)
        _wait(self._is_idle, monotonic() + TIME_TO_UNWIND)
        for consumer in self._consumers:
            consumer.claimer.join(TIME_TO_WRITE)
        _wait(
            lambda: all(run.started and not run.ended for run in self._held()),
            monotonic() + TIME_TO_WRITE,
        )
        if not self._is_idle():
            stuck = [run.label for run in self._held() if run.started and not run.ended]
            log.warning("still running after the grace: %s", ", ".join(stuck))
        return self._is_idle()

    def _held(self) -> list[Run]:
        return [run for consumer in self._consumers for run in list(consumer.held)]

    def _ask_runs(self, reason: Stop) -> None:
        for run in self._held():
            run.ask_to_stop(reason)

    def _is_idle(self) -> bool:
        return self._slots.free == self._slots.count

    def _close_when_idle(self) -> None:
        _wait(self._is_idle, math.inf)
        _wait(lambda: not self._held(), monotonic() + TIME_TO_WRITE)
        self._close()

    def _close(self) -> None:
        self._close_consumers()
        self._runners.close()
        self._slots.retire_threads()
        self._end_lifespans()
        self._client.close()
        log.info("worker %d has stopped", self.id)
        self._client.events.emit(WorkerEvent("worker_stopped", self.id, self.settings.instance_id))

    def _close_consumers(self) -> None:
        self._consumers[0].close()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        try:
            if self.settings.burst and error is None:
                self.wait()
        finally:
            self.stop()

    async def __aenter__(self) -> Self:
        try:
            await bridge.call(bridge.off_loop, self.start, asyncio.get_running_loop())
        except asyncio.CancelledError:
            # The start goes on in its thread, and no `__aexit__` will follow.
            self.ask_to_stop(hurry=True)
            threading.Thread(target=self.stop, daemon=True).start()
            raise
        return self

    async def __aexit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        try:
            await bridge.call(bridge.off_loop, self.__exit__, kind, error, traceback)
        except asyncio.CancelledError:
            self.ask_to_stop(hurry=True)
            raise


def _wait(condition: Callable[[], bool], deadline: float) -> None:
    pause = 0.001
    while not condition() and monotonic() < deadline:
        time.sleep(pause)
        pause = min(pause * 2, 0.02)
