"""One claim of one job, from the claim until its outcome is written."""

import logging
from collections.abc import Callable
from contextvars import ContextVar
from enum import IntEnum
from typing import TYPE_CHECKING, Any

import msgspec

from onward.client.client import Client
from onward.clock import monotonic
from onward.engine.claiming.claim import Claimed
from onward.engine.lifecycle.outcomes import Cause, Outcome
from onward.masking import Texts
from onward.tasks.definition import Definition
from onward.tasks.retry import Retry

if TYPE_CHECKING:
    from concurrent.futures import Future

    from onward.workflows.bulk_call import BulkCall
    from onward.workflows.running_job import RunningJob

log = logging.getLogger("onward.job")


class Stop(IntEnum):
    """Why a run should stop. From TIMEOUT up, the worker does not wait for a checkpoint."""

    NO = 0
    SHUTDOWN = 1
    TIMEOUT = 2
    GRACE_OVER = 3
    CANCEL = 4
    LOST = 5


class Run(msgspec.Struct, eq=False):
    client: Client
    definition: Definition
    job: Claimed
    claim: int
    queue: str
    #: Times on `monotonic()`. If it has not started by the first, it is given back.
    start_by: float
    isolated: bool
    #: When it got a slot.
    started: float = 0.0
    #: When the task's own code was reached, which a busy loop or a new process can delay.
    began: float = 0.0
    ended: float = 0.0
    #: Whether all middleware has let the run through.
    reached_task: bool = False

    stop: Stop = Stop.NO
    #: Set while something can make the code stop: cancel its task, or kill its process.
    interrupt: Callable[["Run"], None] | None = None
    #: The asyncio task that runs an async job.
    task: Any = None
    handle: "RunningJob | None" = None
    progress: str | None = None
    written_progress: str | None = None

    result: str | None = None
    #: None after a run means success.
    outcome: Outcome | None = None
    #: Whether it has ended its job by itself, in a transaction that may yet have been rolled back.
    completed: bool = False
    failed_writes: int = 0
    #: False in tests, where no other thread may use the database.
    uses_other_threads: bool = True
    #: What an async task has under way on threads.
    threads: "set[Future[Any]] | None" = None
    #: The secrets that it has read, stored or revealed, which are masked while it lasts.
    secrets: dict[object, Texts] | None = None
    #: Set if it stands for a call of a bulk task, and not for one job.
    bulk: "BulkCall | None" = None

    def ask_to_stop(self, reason: Stop) -> None:
        if reason > self.stop:
            self.stop = reason
            if interrupt := self.interrupt:
                interrupt(self)

    def lacking(self, needs: str) -> Outcome | None:
        """If this worker lacks any of these secret keys, the outcome that leaves it to another."""
        if not (lacks := needs and self.client.keyring.lacks(needs)):
            return None
        log.warning("%s is left for a worker that has its secret key", self.label)
        return Outcome(Cause.KEY_MISSING, secret_keys=lacks)

    @property
    def retry(self) -> Retry:
        own = self.job.details.options
        return own.retry.load() if own and own.retry else self.definition.retry

    @property
    def counted_attempt(self) -> int:
        """This run's number among the attempts, which progress or a retry by hand has renewed."""
        return (
            1
            if self.handle and self.handle._store.has_progressed
            else self.job.details.failures + 1
        )

    @property
    def since_first_start(self) -> float:
        return monotonic() - (self.job.details.first_started_at or self.started)

    @property
    def label(self) -> str:
        others = len(self.bulk.runs) - 1 if self.bulk else 0
        return f"job {self.job.id} ({self.job.task})" + (f" with {others} more" if others else "")


current: ContextVar[Run] = ContextVar("onward_run")
