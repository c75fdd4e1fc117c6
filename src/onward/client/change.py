"""A change as its caller sees it, with the words in which people are asked and told about it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from onward.client.job import Job
from onward.engine.changes.effects import AffectedBatch, Effects
from onward.engine.changes.result import ChangeResult
from onward.formatting import counted, listed
from onward.records import State

_DONE = {"retry": "Retried", "cancel": "Cancelled", "delete": "Deleted"}
_DONE_TO_ONE = {"retry": "will run again", "cancel": "is cancelled", "delete": "is deleted"}


@dataclass(frozen=True)
class Change:
    id: str
    #: One of retry, cancel, delete and seal.
    action: str
    #: What it was planned with.
    filters: dict[str, Any]
    #: If it changes a whole batch: which, and how many are nested in it.
    batch_id: int | None
    nested: int
    #: How many jobs it names, by their state at the time.
    states: dict[State, int]
    #: The newest of them, and some of the other jobs that it affects, as they are now.
    sample: list[Job[Any]]
    related: list[Job[Any]]
    #: How many jobs matched and could not be named, by reason.
    left_out: dict[str, int]
    effects: Effects
    #: What has been done so far, and whether that is all.
    result: ChangeResult | None
    done: bool

    @property
    def count(self) -> int:
        return sum(self.states.values())

    @property
    def job_id(self) -> int | None:
        """If it was planned for one job."""
        ids = self.filters.get("ids", [])
        return ids[0] if len(ids) == 1 else None

    @property
    def question(self) -> str:
        jobs = f"job {self.job_id}" if self.job_id else counted(self.count, "job")
        return f"{self.action.capitalize()} {f'batch {self.batch_id}' if self.batch_id else jobs}?"

    @property
    def consequences(self) -> list[str]:
        """Sentences about what it does besides the obvious."""
        return [*self._to_targets(), *self._to_other_jobs(), *self._to_batches()]

    def _to_targets(self) -> Iterator[str]:
        running, jobs = self.states.get(State.RUNNING, 0), counted(self.count, "job")
        batches = counted(self.nested, "nested batch", "nested batches")
        nested = f" and {batches}" if self.nested else ""
        if self.batch_id and self.action == "seal":
            yield "It then counts as fully filled, and finishes once no job is pending."
        elif self.batch_id and self.action == "cancel":
            yield f"It seals the batch{nested}, and cancels {jobs} that had not finished."
        elif self.batch_id:
            yield f"It deletes the batch with {jobs}{nested}. Its own callbacks do not run."
        if running and self.action == "cancel":
            yield f"It can only ask {counted(running, 'running job')} to stop, which may succeed."
        elif running and self.action == "delete":
            yield f"It will be refused while it has {counted(running, 'running job')}."
        if self.action == "cancel" and (failed := self.states.get(State.FAILED)):
            yield f"{counted(failed, 'job')} had already failed. It gives up waiting for a retry."
        for reason, count in self.left_out.items():
            yield f"It leaves out {counted(count, 'job')} that {reason}."

    def _to_other_jobs(self) -> Iterator[str]:
        effects = self.effects
        dependants = counted(effects.dependants, "dependant job")
        children = counted(effects.children, "child job")
        ends = self.action in ("cancel", "delete") or (
            self.action == "seal" and effects.batch_count
        )
        if effects.dependants:
            yield f"It also cancels {dependants}." if ends else f"{dependants} can run after that."
        if effects.children:
            yield f"It also {'cancels' if ends else 'retries'} {children}."
        if effects.parents:
            yield f"{counted(effects.parents, 'waiting parent job')} will get JobCancelled."

    def _to_batches(self) -> Iterator[str]:
        effects = self.effects
        for batch in effects.batches:
            callbacks = listed([f"{when} ({task})" for when, task in batch.callbacks.items()])
            if self.action == "retry":
                yield f"{_named(batch)} has finished and does not reopen: no callback runs again."
            elif effects.batch_count:
                runs = f", and runs {callbacks} when it ends" if callbacks else ""
                yield f"{_named(batch)} will not succeed{runs}."
            elif callbacks:
                yield f"If its jobs succeed, it then runs {callbacks}."
        if (more := effects.batch_count - len(effects.batches)) > 0:
            yield f"The same goes for {counted(more, 'more batch', 'more batches')}."

    @property
    def summary(self) -> str:
        """What the database has done, and why it passed over the rest."""
        return " ".join(self._outcomes(self.result or ChangeResult()))

    def _outcomes(self, result: ChangeResult) -> Iterator[str]:
        reasons = Counter(result.passed_over) + Counter(self.left_out)
        if self.job_id:
            done = "was asked to stop" if result.asked_to_stop else _DONE_TO_ONE[self.action]
            unchanged = "is as it was" if self.result is None else done
            yield f"Job {self.job_id} {next(iter(reasons), unchanged)}."
        else:
            if result.batch_outcome:
                yield f"Batch {self.batch_id} {result.batch_outcome}."
            if result.changed or not (self.batch_id or result.asked_to_stop):
                yield f"{_DONE[self.action]} {counted(result.changed, 'job')}."
            if result.asked_to_stop:
                yield f"Asked {counted(result.asked_to_stop, 'running job')} to stop."
            if reasons:
                why = "; ".join(f"{count:,} {reason}" for reason, count in reasons.items())
                yield f"Passed over {counted(sum(reasons.values()), 'job')}: {why}."
            elif not (self.count or self.batch_id):
                yield "No job matches."
        if result.also_cancelled:
            yield f"That cancelled {counted(result.also_cancelled, 'dependant or child job')}."
        if result.finished_batches:
            other = "other " if self.batch_id else ""
            yield f"{counted(result.finished_batches, f'{other}batch', f'{other}batches')} ended."


def _named(batch: AffectedBatch) -> str:
    return f"Batch {batch.id} ({batch.name})" if batch.name else f"Batch {batch.id}"
