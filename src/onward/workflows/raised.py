"""The errors of steps, from when they are raised until it is known whether the task caught them.

A task has gone past an error once it begins another step or wait, or saves a cursor. The error is
stored before that, or a crash during a compensation could let the failed step succeed after all.
It is also stored before a `publish`, but forgotten again if the run then ends with an error.
A concurrent branch cannot go past it, since the error may be on its way to ending the run.
"""

from dataclasses import dataclass

from msgspec.structs import replace

from onward.engine.lifecycle.outcomes import Cause
from onward.engine.workflows.checkpoints import Checkpoint, Path
from onward.workflows.checkpoint_store import BEST_EFFORT, CheckpointStore


@dataclass(slots=True)
class _Entry:
    step: Checkpoint
    #: Only these can have caught it: the branches that led to the step, and any that are newer.
    lineage: tuple[int, ...]
    newest_branch: int
    #: False once the error has also left the step around this one, which then stands for both.
    may_be_passed: bool
    is_published: bool = False


class Raised:
    def __init__(self, store: CheckpointStore) -> None:
        self._store = store
        self._entries: dict[Path, _Entry] = {}

    def __bool__(self) -> bool:
        return bool(self._entries)

    def add(self, step: Checkpoint, lineage: tuple[int, ...], newest_branch: int) -> None:
        """A step that was interrupted has no error, and only its start is stored."""
        self.leave(step)
        self._entries[step.path] = _Entry(step, lineage, newest_branch, step.error is not None)

    def leave(self, step: Checkpoint) -> None:
        """This step has raised, so no error inside it was dealt with."""
        for path, entry in list(self._entries.items()):
            if path[: len(step.path)] == step.path:
                entry.may_be_passed = False

    def discard(self, path: Path) -> None:
        self._entries.pop(path, None)

    def passed_by(self, branch: int) -> list[Checkpoint]:
        return [
            replace(it.step, passed=True)
            for it in list(self._entries.values())
            if it.may_be_passed and (branch in it.lineage or branch > it.newest_branch)
        ]

    def go_past(self, branch: int) -> None:
        for step in self.passed_by(branch):
            self._store.save(step)
            self.discard(step.path)

    def note_publishing(self, branch: int) -> None:
        """The stream may tell of these errors, so a crash must not undo them."""
        for step in self.passed_by(branch):
            if (entry := self._entries.get(step.path)) and not entry.is_published:
                self._store.save_without_progress(step)
                entry.is_published = True

    def store_rest(self, cause: Cause | None) -> None:
        """The run has ended. Errors that it did not go past are shown, but never replayed."""
        entries, self._entries = self._entries, {}
        went_on = cause in (None, Cause.PARKED, Cause.KEY_MISSING)
        was_stopped = cause in (Cause.YIELDED, Cause.STOPPED)
        steps = []
        for it in entries.values():
            passed = it.may_be_passed and (went_on or (was_stopped and it.is_published))
            steps.append(replace(it.step, passed=passed))
        self._store.save_all(steps, BEST_EFFORT)
