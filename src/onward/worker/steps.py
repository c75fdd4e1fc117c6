"""Steps: parts of a task whose results are stored, so that they run to their end only once."""

import hashlib
import inspect
import logging
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any

import msgspec

from onward.database import bridge
from onward.errors import InvalidArgument, StepError
from onward.events import StepEvent, StepEventName
from onward.jobs.checkpoints import Checkpoint, Kind
from onward.tasks import checks, codec, signature
from onward.worker.ledger import Ledger
from onward.worker.run import Run

log = logging.getLogger("onward.job")

INSIDE = " > "
_enclosing: ContextVar[str] = ContextVar("onward_step", default="")


@dataclass(frozen=True)
class Step:
    """A step's name with options, to pass in place of the bare name.

    `alone` gives the step an execution of its own, so that it has a whole timeout or grace to
    itself. `type` is the type of its result, if the function's annotation does not say.
    """

    name: str
    alone: bool = False
    type: Any = None


class StepMissing(StepError):
    """The code no longer has the step that an earlier run left unfinished."""


class Steps:
    def __init__(
        self,
        run: Run,
        ledger: Ledger,
        checkpoint: Callable[[], None],
        yield_now: Callable[[float], None],
    ) -> None:
        self._run = run
        self._ledger = ledger
        self._checkpoint = checkpoint
        self._yield = yield_now
        self._used: set[tuple[Kind, str]] = set()
        self._left_unfinished: dict[str, str | None] | None = None
        self._had_one_alone = False

    def claim_name(self, kind: Kind, name: str) -> str:
        full_name = _enclosing.get() + checks.name(name, f"a {kind}'s name")
        if (kind, full_name) in self._used:
            raise StepError(
                f"the {kind} {full_name!r} is used twice in one run, and the second would be taken "
                "for the first; in a loop, put the item into the name"
            )
        self._used.add((kind, full_name))
        return full_name

    def take(
        self,
        name: str | Step,
        function: Callable[..., Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> Any:
        step = name if isinstance(name, Step) else Step(name)
        if inspect.iscoroutinefunction(function) and not bridge.is_active():
            raise StepError(f"the step {step.name!r} is async; use `await job.astep(...)`")
        full_name = self.claim_name("step", step.name)
        results = codec.codec_for(_result_type(function) if step.type is None else step.type)
        stored = self._ledger.load().get(("step", full_name))
        if stored is not None and stored.value is not None:
            self._tell("step_skipped", full_name)
            try:
                return results.decode(stored.value)
            except msgspec.DecodeError as error:
                raise StepError(
                    f"the stored result of step {full_name!r} does not fit its type: {error}"
                ) from None

        self._checkpoint()
        if (step.alone and self._ledger.advanced) or self._had_one_alone:
            self._yield(0)
        self._note_start(full_name, _fingerprint(function, args, kwargs))
        value = self._call(full_name, partial(function, *args, **kwargs))
        try:
            text = results.dump(value, f"the result of step {full_name!r}")
        except InvalidArgument as error:
            raise StepError(str(error)) from None
        self._ledger.save(Checkpoint("step", full_name, text))
        self._had_one_alone = step.alone
        self._tell("step_finished", full_name)
        self._checkpoint()
        return value

    def _note_start(self, name: str, fingerprint: str | None) -> None:
        unfinished = self._unfinished()
        if name in unfinished:
            del unfinished[name]
            return
        # The same call under a new name would do the unfinished step's work again.
        for old_name, old_fingerprint in unfinished.items():
            if fingerprint is not None and fingerprint == old_fingerprint:
                raise _missing(old_name, f"it seems to have been renamed to {name!r}")
        self._ledger.save(Checkpoint("step", name, None, fingerprint))

    def _call(self, name: str, call: Callable[[], Any]) -> Any:
        self._tell("step_started", name)
        outside = _enclosing.set(name + INSIDE)
        try:
            value = call()
            return (
                bridge.wait(value) if inspect.isawaitable(value) and bridge.is_active() else value
            )
        except BaseException as error:
            if not isinstance(error, Exception):
                self._tell("step_interrupted", name)
            raise
        finally:
            _enclosing.reset(outside)

    def check_none_dropped(self) -> None:
        stored = self._ledger.load()
        for name in self._unfinished():
            # A step inside one that has finished is rightly never reached again.
            outer = accumulate(name.split(INSIDE)[:-1], lambda a, b: a + INSIDE + b)
            if not any((it := stored.get(("step", n))) and it.value is not None for n in outer):
                raise _missing(name, "the task ended without coming to it")

    def _unfinished(self) -> dict[str, str | None]:
        if self._left_unfinished is None:
            self._left_unfinished = {
                stored.name: stored.fingerprint
                for stored in self._ledger.load().values()
                if stored.value is None
            }
        return self._left_unfinished

    def _tell(self, what: StepEventName, name: str) -> None:
        run = self._run
        log.info("%s: step %r %s", run.label, name, what.removeprefix("step_"))
        run.client.events.emit(StepEvent(what, run.job.id, run.job.task, name))


def _missing(name: str, sign: str) -> StepMissing:
    return StepMissing(
        f"an earlier run left the step {name!r} unfinished, and {sign}. Was it renamed or dropped? "
        "Retry the job to go on without it"
    )


def _result_type(function: Callable[..., Any]) -> Any:
    while isinstance(function, partial):
        function = function.func
    if isinstance(function, type):
        return function
    annotations = getattr(inspect.unwrap(function), "__annotations__", {})
    annotation = annotations.get("return", inspect.Parameter.empty)
    return signature.resolve(function, annotation, "a step's result")


def _fingerprint(
    function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> str | None:
    """Tells one call from another, if the function and its arguments say all about it."""
    if not inspect.isfunction(function) or function.__closure__ or "<" in function.__name__:
        return None
    try:
        call = codec.canonical([function.__qualname__, args, kwargs])
    except (TypeError, ValueError, RecursionError):
        return None
    return hashlib.sha256(call.encode()).hexdigest()[:32]
