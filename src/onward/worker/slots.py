"""A worker's slots, and the threads and the loop on which they run.

A slot that ends one run takes the next itself, so a stream of short jobs needs no hand-over
between threads.
"""

import asyncio
import queue
import threading
from collections import deque
from collections.abc import Callable
from contextvars import Context

from onward.clock import monotonic
from onward.engine.lifecycle.outcomes import Cause, Outcome
from onward.worker.event_loop import EventLoop
from onward.worker.execution import execute, execute_async
from onward.worker.failures import postpone, record_fault
from onward.worker.isolation.pool import RunnerPool
from onward.workflows.run import Run, Stop

#: A run that has waited this long for a slot is given back.
START_WITHIN = 1.0
_GIVEN_BACK = Outcome(Cause.GIVEN_BACK)
#: A run that is shorter than this cannot have made an event loop.
_TIME_TO_MAKE_A_LOOP = 0.000_02


class Slots:
    def __init__(
        self,
        count: int,
        loop: EventLoop,
        runners: RunnerPool,
        finish: Callable[[Run], None],
        on_space: Callable[[], None],
        on_broken: Callable[[BaseException], None],
    ) -> None:
        self.count = self.free = count
        #: Runs that were claimed ahead.
        self.waiting: deque[Run] = deque()
        #: `on_space` is called when this few are waiting.
        self.low_water = 0
        self.closed = False
        self.may_start: Callable[[Run], bool] | None = None
        self._loop = loop
        self._runners = runners
        self._finish = finish
        self._on_space = on_space
        #: For an error in the handing on of runs, after which the counts here cannot be trusted.
        self._on_broken = on_broken
        self._lock = threading.Lock()
        self._for_threads: queue.SimpleQueue[Run | None] = queue.SimpleQueue()
        self._threads = self._idle_threads = 0

    def add(self, runs: list[Run]) -> None:
        try:
            self.waiting.extend(runs)
            with self._lock:
                starting = min(self.free, len(self.waiting))
                self.free -= starting
            self._start([run for _ in range(starting) if (run := self._next())])
        except BaseException as error:
            self._on_broken(error)

    def give_back(self, unwanted: Callable[[Run], bool]) -> None:
        """Give back waiting runs. Only the thread that adds them may call this."""
        kept = []
        while True:
            try:
                run = self.waiting.popleft()
            except IndexError:
                break
            if unwanted(run):
                self.refuse([run])
            else:
                kept.append(run)
        self.add(kept)

    def refuse(self, runs: list[Run]) -> None:
        """Give back runs that have no slot."""
        for run in runs:
            run.outcome = _GIVEN_BACK
            self._finish(run)

    def retire_threads(self) -> None:
        for _ in range(self._threads):
            self._for_threads.put(None)

    def _next(self) -> Run | None:
        """The next run for a slot, or None, in which case the slot is free."""
        waiting = self.waiting
        while True:
            try:
                run = waiting.popleft()
            except IndexError:
                with self._lock:
                    if waiting:
                        continue
                    self.free += 1
                self._on_space()
                return None
            if len(waiting) == self.low_water:
                self._on_space()
            now = monotonic()
            # `start_by` also keeps a process that was suspended from starting rescued jobs.
            if (
                now < run.start_by
                and not run.stop
                and not self.closed
                and (self.may_start is None or self.may_start(run))
                and (run.bulk is None or run.bulk.start(now, self._finish))
            ):
                run.started = now
                return run
            self.refuse([run])

    def _start(self, runs: list[Run]) -> None:
        """Each of these has a slot. If one cannot be started, its slot goes to the next."""
        while runs:
            on_loop = [run for run in runs if run.definition.is_async and not run.isolated]
            failed = [] if not on_loop or self._start_on_loop(on_loop) else on_loop
            for run in runs:
                if (run.isolated or not run.definition.is_async) and not self._start_on_thread(run):
                    failed.append(run)
            for run in failed:
                self._finish(run)
            runs = [following for _ in failed if (following := self._next())]

    def _start_on_thread(self, run: Run) -> bool:
        with self._lock:
            has_idle_thread = self._idle_threads > 0
            self._idle_threads -= has_idle_thread
        if not has_idle_thread:
            try:
                threading.Thread(target=self._serve, name="onward-slot", daemon=True).start()
            except (RuntimeError, MemoryError) as error:
                postpone(run, "a thread", error)
                return False
            with self._lock:
                self._threads += 1
        self._for_threads.put(run)
        return True

    def _serve(self) -> None:
        run: Run | None
        try:
            while run := self._for_threads.get():
                while run is not None and (run.isolated or not run.definition.is_async):
                    try:
                        if not run.isolated:
                            Context().run(execute, run)
                        elif not self._runners.execute(run):
                            run.isolated = False
                            continue
                    except BaseException as error:
                        record_fault(run, error)
                    run.ended = monotonic()
                    if run.ended - run.started > _TIME_TO_MAKE_A_LOOP:
                        # The next job on this thread must not find this one's loop.
                        asyncio.set_event_loop(None)
                    self._finish(run)
                    run = self._next()
                with self._lock:
                    self._idle_threads += 1
                if run is not None:
                    self._start([run])
        except BaseException as error:
            self._on_broken(error)

    def _start_on_loop(self, runs: list[Run]) -> bool:
        try:
            self._loop.get().call_soon_threadsafe(self._spawn, runs)
        except Exception as error:
            for run in runs:
                postpone(run, "the event loop", error)
            return False
        return True

    def _spawn(self, runs: list[Run]) -> None:
        try:
            create_task = asyncio.get_running_loop().create_task
            for run in runs:
                run.task = create_task(self._drive(run), name="job", context=Context())
        except BaseException as error:
            self._on_broken(error)

    async def _drive(self, run: Run) -> None:
        timer = None
        try:
            # Set only now: a task cancelled before its first step would never report.
            run.interrupt = _cancel_task
            if timeout := run.definition.timeout:
                loop = asyncio.get_running_loop()
                timer = loop.call_later(timeout, run.ask_to_stop, Stop.TIMEOUT)
            if run.stop:
                run.outcome = _GIVEN_BACK
            else:
                await execute_async(run)
        except BaseException as error:
            record_fault(run, error)
        try:
            if timer:
                timer.cancel()
            run.task = run.interrupt = None
            run.ended = monotonic()
            self._finish(run)
            following = self._next()
            if following is None:
                return
            if following.definition.is_async and not following.isolated:
                self._spawn([following])
            else:
                self._start([following])
        except BaseException as error:
            self._on_broken(error)


def _cancel_task(run: Run) -> None:
    task = run.task
    if run.stop >= Stop.TIMEOUT and task and not task.get_loop().is_closed():
        task.get_loop().call_soon_threadsafe(lambda: run.task and run.task.cancel())
