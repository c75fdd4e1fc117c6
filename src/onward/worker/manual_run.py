"""One run of a manual worker, which a test executes and may stop at a checkpoint."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Any

from onward.engine.lifecycle.outcomes import Cause
from onward.errors import Interrupted, JobFailed
from onward.worker.execution import execute, execute_async
from onward.worker.failures import NotRetryable
from onward.workflows.control import Control
from onward.workflows.run import Run, Stop
from onward.workflows.running_job import RunningJob


class ManualRun:
    def __init__(self, run: Run) -> None:
        self.run = run
        run.uses_other_threads = False
        self.job_id = run.job.id
        self.job_ids = [it.job.id for it in run.bulk.runs] if run.bulk else [self.job_id]
        self.label = run.label
        #: Runs the task, and returns what it raised. A coroutine function if the task is one.
        self.execute: Callable[[], Any] = (
            self._execute_async if run.definition.is_async else partial(execute, run)
        )

    async def _execute_async(self) -> BaseException | None:
        # In a task of its own, since the job's timeout cancels that.
        return await asyncio.create_task(self._execute_with_timeout())

    async def _execute_with_timeout(self) -> BaseException | None:
        task, timeout = asyncio.current_task(), self.run.definition.timeout
        assert task is not None

        def time_out() -> None:
            self.run.ask_to_stop(Stop.TIMEOUT)
            task.cancel()

        timer = None if timeout is None else task.get_loop().call_later(timeout, time_out)
        try:
            return await execute_async(self.run)
        finally:
            if timer:
                timer.cancel()

    def stop_at(self, checkpoint: int | None, *, crash: bool) -> "Stopping":
        """With no number, it stops at the first checkpoint after it has stored something."""
        control = Stopping(self.run, checkpoint, crash=crash)
        self.run.handle = RunningJob(self.run, control)
        return control

    @property
    def yielded_for(self) -> float:
        """How long the job waits, if it has yielded its slot."""
        outcome = self.run.outcome
        return outcome.wait if outcome and outcome.cause is Cause.YIELDED else 0

    def failure(self, raised: BaseException | None) -> BaseException | None:
        """What to raise in the test. Snoozing and yielding are no failures."""
        run = self.run
        if run.bulk and not (run.bulk.called and run.outcome):
            for it in run.bulk.runs:
                error = run.bulk.errors.get(it)
                if it.outcome and it.outcome.cause is Cause.ERROR:
                    failed = JobFailed(f"{it.label} failed: {it.outcome.message}")
                    return error if isinstance(error, BaseException) else failed
        if raised is None or run.outcome is None or run.outcome.cause is not Cause.ERROR:
            return None
        if isinstance(raised, NotRetryable):
            return JobFailed(f"{run.label} failed: {raised}")
        if run.stop is Stop.TIMEOUT and not isinstance(raised, Exception):
            timeout = TimeoutError(f"{run.label}: {run.outcome.message}")
            return timeout.with_traceback(raised.__traceback__)
        return raised


class Stopping(Control):
    """Stops its run at a chosen checkpoint, as a shutdown or a crash would."""

    def __init__(self, run: Run, at: int | None, *, crash: bool) -> None:
        super().__init__(run)
        self.checkpoints = 0
        self.has_stopped = False
        self._at = at
        self._crash = crash

    def checkpoint(self) -> None:
        self.checkpoints += 1
        is_there = self.store.has_written if self._at is None else self.checkpoints == self._at
        if is_there and not (self.has_stopped or self.run.completed):
            self.has_stopped = True
            if self._crash:
                # A dead process writes nothing, so neither may a `finally` on the way out.
                self.run.claim, self.run.stop = -1, Stop.LOST
                raise Interrupted(f"job {self.run.job.id} is crashed by the test")
            self.run.ask_to_stop(Stop.SHUTDOWN)
        super().checkpoint()

    def before_step(self) -> None:
        super().checkpoint()

    def before_waiting(self) -> None:
        self.checkpoint()
