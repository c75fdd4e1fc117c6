"""What steps and waits have in common: a name, an outcome that is stored once, and its replay."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, TypeVar

from onward.database import bridge
from onward.engine.workflows.checkpoints import Checkpoint, Kind, Path, WaitKind
from onward.engine.workflows.waits import Wait
from onward.errors import StepError
from onward.events import StepEvent, StepEventName
from onward.tasks import checks
from onward.tasks.codec.keyring import needs_of
from onward.workflows import step_log, stored_errors
from onward.workflows.bulk_call import refuse_in_bulk
from onward.workflows.control import Control
from onward.workflows.names import is_inside
from onward.workflows.publishing import note_call
from onward.workflows.raised import Raised
from onward.workflows.run import Stop

if TYPE_CHECKING:
    from onward.workflows.branches import Branches

T = TypeVar("T")

#: The path of the step that the running code is inside.
enclosing: ContextVar[Path] = ContextVar("onward_step", default=())


class StepMissing(StepError):
    """The code no longer has the step that an earlier run left unfinished."""


class Cancelled(Exception):
    """Stored for a call that its own task cancelled, with the seconds that it had taken."""

    def __str__(self) -> str:
        return "by its own task"


class NamedCalls:
    def __init__(self, control: Control) -> None:
        self.run = control.run
        self.store = control.store
        self.control = control
        self.raised = Raised(self.store)
        self._branches: Branches | None = None
        self._unreached: dict[str, Checkpoint] | None = None
        #: Whether a `Step(alone=True)` has run, after which the next step gets a run of its own.
        self.ran_one_alone = False

    @property
    def branches(self) -> "Branches | None":
        """None unless an awaitable twin is calling."""
        if not bridge.is_active():
            return None
        if self._branches is None:
            from onward.workflows.branches import Branches  # It imports asyncio.

            self._branches = Branches(self.run, self.store.under_way, self.control.park)
        return self._branches

    def close(self) -> None:
        if self._branches:
            self._branches.close()

    def open(self, kind: Kind, name: str) -> Checkpoint:
        """The step or cursor that has this name inside the step that is running, if any."""
        refuse_in_bulk(self.run, "a step, a wait or a cursor")
        stored = self.store.open(kind, (*enclosing.get(), checks.name(name, f"a {kind}'s name")))
        if stored.value:
            self.require_keys(needs_of(stored.value))
        return stored

    def require_keys(self, needs: str) -> None:
        """Stop here if the worker lacks one of these secret keys."""
        if needs and self.control.lacks_keys(needs):
            raise self.control.interruption()

    def call(
        self,
        name: str,
        wait: WaitKind | None,
        perform: Callable[[Checkpoint], T],
        replay: Callable[[Checkpoint], T],
    ) -> T:
        """`perform` stores the outcome, unless one is stored already."""
        step, branches = self._open_step(name, wait), self.branches
        # Longer than one in any asyncio task but the job's own.
        lineage = branches.lineage() if branches else (0,)
        self._unreached_steps().pop(step.name, None)
        outcome = "result"
        try:
            if branches and lineage[1:] and self.run.job.checkpointed:
                branches.take_turn(step.turn if step.has_ended else None)
            if step.has_failed:
                self._raise_again(step)
            if step.value is not None:
                self.emit("step_skipped", step.name)
                return replay(step)
            self.go_on()
            if wait and not step.wait:
                step.wait, step.saved_at = wait, 0.0
            value = self._perform(step, lineage, perform)
        except BaseException:
            outcome = "error"
            raise
        finally:
            note_call(outcome, step.name)
        self.emit("step_finished", step.name)
        self.control.checkpoint()
        return value

    def _open_step(self, name: str, wait: WaitKind | None) -> Checkpoint:
        step = self.open("step", name)
        stored = None if step.wait == "retry" else step.wait
        if stored != wait and (step.wait or step.value is not None):
            raise StepError(
                f"{step.name!r} is stored as job.{stored or 'step'}(), and the code now makes it "
                f"job.{wait or 'step'}(); give the new call another name"
            )
        return step

    def _raise_again(self, step: Checkpoint) -> None:
        error = stored_errors.load(step.error or "")
        if not isinstance(error, Cancelled):
            self.emit("step_skipped", step.name)
            raise error
        if branches := self.branches:
            self.store.begin(step)
            try:
                branches.await_cancellation(*error.args)
            finally:
                self.store.end(step)

    def go_on(self) -> None:
        """The task is about to do something new. Store what that depends on, or stop here."""
        self.go_past_errors()
        self.control.before_step()
        if self.ran_one_alone:
            self.control.yield_slot(0)
        self.store.flush()

    def go_past_errors(self) -> None:
        if self.raised and not self.control.is_unwinding:
            self.raised.go_past(self.branch)

    @property
    def branch(self) -> int:
        branches = self.branches
        return branches.lineage()[-1] if branches else 0

    def _perform(
        self, step: Checkpoint, lineage: tuple[int, ...], perform: Callable[[Checkpoint], T]
    ) -> T:
        if step.passed:
            step.passed, step.error = False, None
        self.store.begin(step)
        try:
            return perform(step)
        except BaseException as error:
            if not step.has_failed:
                self._note_raised(step, lineage, error)
            raise
        finally:
            self.store.end(step)
            if self._branches:
                self._branches.note_end_of_call()

    def _note_raised(
        self, step: Checkpoint, lineage: tuple[int, ...], error: BaseException
    ) -> None:
        branches = self.branches
        is_stopping = self.control.is_unwinding or self.run.stop >= Stop.TIMEOUT
        if isinstance(error, Exception):
            step.error = stored_errors.dump(error)
            if branches and lineage[1:]:
                # Or a sibling that has yet to start would pass for code that caught the error.
                branches.let_others_start()
        elif branches and not is_stopping and type(error).__name__ == "CancelledError":
            step.error = stored_errors.dump(Cancelled(self.store.time_under_way(step)))
        elif step.wait or step.saved_at:
            self.raised.leave(step)
            return
        else:
            step.error = None
        if step.wait != "retry" and not step.saved_at:
            step.wait = None  # It has not begun, so a later run must begin it.
        self.raised.add(step, lineage, branches.newest if branches else 0)

    def suspend(self, step: Checkpoint, attempt: Callable[[], bool] | None) -> None:
        """Wait until `attempt` succeeds. Without one, or in sync code, that is in a later run."""
        assert step.wait is not None
        wait = Wait(step.name, step.wait, step.topic, step.deadline)
        self.control.before_waiting()
        if branches := self.branches:
            return branches.suspend(step.path, wait, attempt)
        raise self.control.park([wait])

    def check_none_missing(self, inside: Checkpoint | None = None) -> None:
        """Neither the task nor a step may succeed with a step inside it left half done."""
        for step in list(self._unreached_steps().values()):
            if (inside is None or is_inside(step, inside)) and not self._is_in_ended_step(step):
                raise StepMissing(
                    f"an earlier run left the step {step.name!r} unfinished, and this run never "
                    "reached it. Was it renamed or dropped? Retry the job to go on without it"
                )

    def _unreached_steps(self) -> dict[str, Checkpoint]:
        """Those that an earlier run left unfinished, and this one has not come to."""
        if self._unreached is None:
            unfinished = (it for it in self._stored_steps() if it.value is None and not it.passed)
            self._unreached = {it.name: it for it in unfinished}
        return self._unreached

    def _is_in_ended_step(self, step: Checkpoint) -> bool:
        return any(it.has_ended and is_inside(step, it) for it in self._stored_steps())

    def _stored_steps(self) -> list[Checkpoint]:
        return [it for it in self.store.load().values() if it.kind == "step"]

    def emit(self, what: StepEventName, name: str) -> None:
        run = self.run
        step_log.write(run.client, "%s: step %r %s", run.label, name, what.removeprefix("step_"))
        if what in run.client.events.heard:
            run.client.events.emit(StepEvent(what, run.job.id, run.job.task, name))
