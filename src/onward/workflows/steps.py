"""Steps: parts of a task whose results are stored, so that they run to their end only once."""

import inspect
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import replace

from onward.database import bridge
from onward.database.transaction import Transaction
from onward.engine.workflows.checkpoints import Checkpoint
from onward.errors import Abort, InvalidArgument, JobLost, Snooze, StepError
from onward.tasks import codec
from onward.tasks.annotations import result_type
from onward.tasks.codec.keyring import ANY_KEY, Keyring
from onward.tasks.retry import Retry
from onward.workflows import stored_errors
from onward.workflows.checkpoint_store import AlreadyCompleted
from onward.workflows.named_calls import NamedCalls, enclosing
from onward.workflows.publishing import note_call

log = logging.getLogger("onward.job")

#: These are about the job, so another attempt of the step would not help.
_NOT_RETRIED = (Abort, Snooze, StepError, JobLost, AlreadyCompleted)


@dataclass(frozen=True)
class Step:
    """A step's name with options, to pass in place of the bare name.

    `alone` gives the step an execution of its own, so that it has a whole timeout or grace to
    itself. `type` is the type of its result, if the function's annotation does not say. `retry`
    runs the step again when it raises, and the task sees only its last error.
    """

    name: str
    alone: bool = False
    type: Any = None
    retry: Retry | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.retry, Retry | None):
            raise InvalidArgument(f"Step(retry=) takes onward.Retry(...), not {self.retry!r}")


def call_step(calls: NamedCalls, name: str | Step, function: Any, args: Any, kwargs: Any) -> Any:
    options = name if isinstance(name, Step) else Step(name)
    if not callable(function):
        raise StepError(
            f"the step {options.name!r} was given a {type(function).__name__} to call; pass the "
            "function and then its arguments, as in job.step('plan', make_plan, tenant)"
        )
    results = _result_codec(options, function, calls.run.client.keyring)
    if results.has_secret:
        calls.require_keys(ANY_KEY)
    execution = _Execution(calls, options, partial(function, *args, **kwargs), results)
    return calls.call(options.name, None, execution.perform, partial(stored_value, results))


def stored_value(results: codec.Codec, step: Checkpoint) -> Any:
    try:
        return results.decode(step.value or "")
    except msgspec.DecodeError as error:
        raise StepError(
            f"the stored result of step {step.name!r} does not fit its type: {error}"
        ) from None


@dataclass(slots=True)
class _Execution:
    calls: NamedCalls
    options: Step
    function: Callable[[], Any]
    results: codec.Codec

    def perform(self, step: Checkpoint) -> Any:
        calls, store = self.calls, self.calls.store
        if calls.run.completed:
            store.save(step)  # This raises, unless the completion was rolled back.
        # Only a first start yields, or progress that every run makes would put it off for ever.
        if self.options.alone and not step.saved_at:
            store.save(step)
            if store.has_progressed:
                calls.control.yield_slot(0)
        value = self._attempt_until_done(step)
        try:
            text = self.results.dump(value, f"the result of step {step.name!r}")
        except InvalidArgument as error:
            raise StepError(str(error)) from None
        calls.check_none_missing(inside=step)
        # A step that has completed its job has nowhere left to store its result, and no need to.
        with suppress(AlreadyCompleted):
            store.save(replace(step, value=text))
        calls.ran_one_alone |= self.options.alone
        return value

    def _attempt_until_done(self, step: Checkpoint) -> Any:
        while True:
            if step.wait:
                self._back_off(step)
            try:
                return self._attempt(step)
            except Exception as error:
                if not self._plan_retry(step, error):
                    raise

    def _attempt(self, step: Checkpoint) -> Any:
        self.calls.emit("step_started", step.name)
        outside = enclosing.set(step.path)
        note_call("start", step.name)
        try:
            value = self.function()
            if not inspect.isawaitable(value):
                return value
            if bridge.is_active():
                return bridge.wait(value)
            if inspect.iscoroutine(value):
                value.close()
            raise StepError(f"the step {step.name!r} is async; use `await job.astep(...)`")
        except BaseException as error:
            if not isinstance(error, Exception):
                self.calls.emit("step_interrupted", step.name)
            raise
        finally:
            enclosing.reset(outside)

    def _plan_retry(self, step: Checkpoint, error: Exception) -> bool:
        calls, retry = self.calls, self.options.retry
        if (
            retry is None
            or isinstance(error, _NOT_RETRIED)
            or stored_errors.is_outcome_of_wait(error)
        ):
            return False
        now = calls.store.read(Transaction.now)
        step.started_at = step.started_at or now - calls.store.time_under_way(step)
        backoff = retry.backoff_for(step.failures + 1, error)
        delay = backoff.wait_after(step.failures + 1, now - step.started_at) if backoff else None
        if delay is None:
            # If the error ends the run, the job's next attempt gives the step new ones.
            step.failures = 0
            return False
        calls.raised.leave(step)
        step.failures += 1
        step.wait, step.error = "retry", stored_errors.dump(error)
        step.deadline = now + delay
        calls.store.flush()
        calls.store.save(step)
        message = "%s: step %r raised %r on attempt %d, and runs again in %.3g s"
        log.warning(message, calls.run.label, step.name, error, step.failures, delay)
        calls.control.checkpoint()
        return True

    def _back_off(self, step: Checkpoint) -> None:
        store = self.calls.store

        def is_due() -> bool:
            return store.read(Transaction.now) >= (step.deadline or 0)

        # A step with steps or cursors inside is retried in a new run, as a name works once a run.
        if store.names.has_opened_inside(step.path):
            self.calls.suspend(step, None)
        elif not is_due():
            self.calls.suspend(step, is_due)
        step.wait = step.deadline = None


def _result_codec(step: Step, function: Callable[..., Any], keyring: Keyring) -> codec.Codec:
    try:
        return codec.codec_for(
            result_type(function, "a step's result") if step.type is None else step.type,
            keyring,
        )
    except InvalidArgument as error:
        raise StepError(f"the step {step.name!r} cannot store its result: {error}") from None
