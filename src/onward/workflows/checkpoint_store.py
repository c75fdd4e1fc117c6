"""A run's view of its job's stored checkpoints."""

from collections.abc import Callable, Iterable
from itertools import count
from typing import NoReturn, TypeVar

from msgspec.structs import replace

from onward.clock import monotonic
from onward.database.dialect import Mode
from onward.database.retry_policy import RetryPolicy
from onward.database.transaction import Transaction
from onward.engine.workflows import checkpoints
from onward.engine.workflows.checkpoints import (
    NO_FAILURES,
    Checkpoint,
    Failures,
    Kind,
    Path,
    Save,
    SaveResult,
)
from onward.errors import DatabaseUnavailable, InvalidState, JobLost
from onward.workflows import group_saves, slow_steps
from onward.workflows.names import Names
from onward.workflows.run import Run, Stop

T = TypeVar("T")

#: A save waits out a restart of the database, rather than cost the job an attempt.
SAVING = RetryPolicy(give_up_after=60, repeatable=True)
#: For what is worth having, but not worth holding up a run's end for.
BEST_EFFORT = RetryPolicy(give_up_after=0, silence=5, repeatable=True)

Key = tuple[Kind, str]


class AlreadyCompleted(InvalidState):
    """The task went on with its job after `complete`."""


class CheckpointStore:
    def __init__(self, run: Run) -> None:
        self.run = run
        #: What earlier runs stored. This run's saves do not change it.
        self._loaded: dict[Key, Checkpoint] | None = None if run.job.checkpointed else {}
        self._loaded_failures = NO_FAILURES
        self.names = Names([])
        #: The checkpoints in which this run has stored progress.
        self._changed: set[Key] = set()
        #: The steps and waits that have begun and not ended, each with when it began.
        self.under_way: dict[Path, float] = {}
        #: Those of them that are not stored yet.
        self._unstored: dict[Path, Checkpoint] = {}
        #: Saves of cursors with `every=` that are not written yet.
        self.unwritten: dict[str, Checkpoint] = {}
        self.has_written = False
        self._turns = count(1)

    @property
    def has_progressed(self) -> bool:
        """Whether this run has finished a step or moved a cursor."""
        return bool(self._changed) or any(map(self._is_progress, self.unwritten.values()))

    def open(self, kind: Kind, path: Path) -> Checkpoint:
        self.load()
        return self.names.open(kind, path)

    def load(self) -> dict[Key, Checkpoint]:
        if self._loaded is None:
            job_id = self.run.job.id
            found, self._loaded_failures = self.read(
                lambda tx: (checkpoints.load(tx, job_id), checkpoints.failures(tx, job_id))
            )
            self.names = Names(found)
            self._turns = count(found[-1].turn + 1 if found else 1)
            self._loaded = {(stored.kind, stored.name): stored for stored in found}
        return self._loaded

    def read(self, work: Callable[[Transaction], T]) -> T:
        return self.run.client.database.read("load checkpoints", work, SAVING)

    def transact(
        self,
        work: Callable[[Transaction], T],
        mode: Mode = Mode.WRITE,
        retry_policy: RetryPolicy = SAVING,
    ) -> T:
        """`work` must be safe to repeat, since a commit whose reply is lost is tried again."""
        try:
            return self.run.client.database.run("save a checkpoint", work, mode, retry_policy)
        except JobLost as error:
            self.raise_lost(error)
        except DatabaseUnavailable as error:
            error.add_note(
                "If the task has a transaction of its own open, this save was waiting for it: "
                "commit first, or pass connection=."
            )
            raise

    def begin(self, step: Checkpoint) -> None:
        """Its start is stored with the first thing inside it, or once it has taken a while."""
        began = self.under_way[step.path] = monotonic()
        if not (step.saved_at or step.wait):
            step.turn = self._next_turn()
            self._unstored[step.path] = step
            if self.run.uses_other_threads:
                slow_steps.add(self.run, step, began)

    def end(self, step: Checkpoint) -> None:
        self.under_way.pop(step.path, None)
        self._unstored.pop(step.path, None)
        slow_steps.discard(self.run, step.path)

    def save(self, checkpoint: Checkpoint, retry_policy: RetryPolicy = SAVING) -> None:
        is_alone = not self._unstored_around(checkpoint)
        is_plain = checkpoint.value is not None and not (checkpoint.wait or checkpoint.error)
        if is_alone and is_plain and retry_policy is SAVING and self._is_progress(checkpoint):
            run = self.run
            is_first = not self._changed and (
                not run.job.checkpointed or self._loaded_failures != NO_FAILURES
            )
            if group_saves.save(run, self._save_of(checkpoint), is_first=is_first):
                return self.note_saved(checkpoint, cancelling=False)
        mode = Mode.SINGLE if is_alone else Mode.WRITE
        result = self.transact(lambda tx: self.write(tx, checkpoint), mode, retry_policy)
        self.note_saved(checkpoint, cancelling=result.cancelling)

    def save_without_progress(self, checkpoint: Checkpoint) -> None:
        """For what the run may yet take back, and so must not renew the job's attempts."""
        self.transact(lambda tx: checkpoints.save(tx, self._save_of(checkpoint), None))

    def save_all(self, steps: Iterable[Checkpoint], retry_policy: RetryPolicy = SAVING) -> None:
        for step in steps:
            self.save(step, retry_policy)

    def flush(self, retry_policy: RetryPolicy = SAVING) -> None:
        self.save_all(list(self.unwritten.values()), retry_policy)

    def write(
        self, tx: Transaction, checkpoint: Checkpoint, progress: str | None = None
    ) -> SaveResult:
        for step in self._unstored_around(checkpoint):
            checkpoints.save(tx, self._save_of(step), None)
        failures = self._failures_after(checkpoint)
        return checkpoints.save(tx, self._save_of(checkpoint), failures, progress)

    def time_under_way(self, checkpoint: Checkpoint) -> float:
        began = self.under_way.get(checkpoint.path) if checkpoint.kind == "step" else None
        return monotonic() - began if began else 0.0

    def _save_of(self, checkpoint: Checkpoint) -> Save:
        took = self.time_under_way(checkpoint)
        numbered = replace(checkpoint, turn=self._next_turn())
        return Save(self.run.job.id, self.run.claim, numbered, took)

    def _next_turn(self) -> int:
        """Checkpoints are numbered in the order of their saves, in a column of 32 bits."""
        return next(self._turns) % 2**31

    def _unstored_around(self, checkpoint: Checkpoint) -> list[Checkpoint]:
        path = checkpoint.path
        return [step for end in range(1, len(path)) if (step := self._unstored.get(path[:end]))]

    def note_saved(
        self, checkpoint: Checkpoint, *, cancelling: bool, committed: bool = True
    ) -> None:
        key = checkpoint.kind, checkpoint.name
        if self._is_progress(checkpoint):
            self._changed.add(key)
        else:
            self._changed.discard(key)
        if self.unwritten.get(checkpoint.name) is checkpoint:
            del self.unwritten[checkpoint.name]
        for step in self._unstored_around(checkpoint) if committed else ():
            self._unstored.pop(step.path, None)
        self.has_written = True
        # The job is still there, so any completion was rolled back.
        self.run.completed = False
        if cancelling:
            self.run.ask_to_stop(Stop.CANCEL)

    def _is_progress(self, checkpoint: Checkpoint) -> bool:
        before = self.load().get((checkpoint.kind, checkpoint.name))
        if checkpoint.has_failed and not (before and before.has_failed):
            return True
        value, earlier = checkpoint.value, before.value if before else None
        if value is None or earlier is None:
            return value != earlier
        return not self.run.client.keyring.same(value, earlier)

    def _failures_after(self, checkpoint: Checkpoint) -> Failures | None:
        """Progress resets the job's counts of errors and crashes. None leaves them as they are."""
        if self._is_progress(checkpoint):
            return NO_FAILURES
        # A run that moves its cursor and then moves it back must not be retried for ever.
        undoes_progress = self._changed == {(checkpoint.kind, checkpoint.name)}
        return self._loaded_failures if undoes_progress else None

    def raise_lost(self, error: JobLost) -> NoReturn:
        run = self.run
        if run.completed:
            raise AlreadyCompleted(
                f"{run.label} has ended with job.complete(), which must come last"
            ) from None
        run.stop = Stop.LOST
        raise error
