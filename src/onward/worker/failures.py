"""The outcome of a run that did not succeed: its task raised, or was stopped or never started."""

import logging
import traceback
from contextlib import suppress

from msgspec.structs import replace

from onward.engine.lifecycle.outcomes import Cause, Outcome
from onward.errors import Abort, InvalidArgument, JobLost, Snooze, StepError
from onward.events import RaisedEvent
from onward.masking import masked
from onward.tasks import checks
from onward.tasks.retry import Backoff
from onward.worker import descriptors
from onward.workflows.named_calls import StepMissing
from onward.workflows.run import Run, Stop
from onward.workflows.running_job import handle_of
from onward.workflows.stored_errors import is_outcome_of_wait

log = logging.getLogger("onward.job")


class NotRetryable(Exception):
    """Running the task again would end the same way."""


#: The modules that call a task. Their frames are left out of the traceback that is stored.
_CALLERS = ("onward.worker.execution", "onward.tasks.signature")
_NOT_RETRYABLE = (NotRetryable, Abort, StepError)

# Made beforehand, since they are needed when memory is short.
_POSTPONED = Outcome(Cause.GIVEN_BACK, wait=1.0)
_FAULT = Outcome(Cause.WORKER_DIED, "the worker's own code failed during this run; see its log")


def record_error(run: Run, error: BaseException) -> BaseException:
    if run.outcome is not None:
        return error  # It has expired, or its end was stored early from inside the run.
    cause = error
    while isinstance(cause, BaseExceptionGroup) and len(cause.exceptions) == 1:
        cause = cause.exceptions[0]
    if isinstance(cause, JobLost) and run.stop is Stop.LOST:
        log.warning("%s stopped: %s", run.label, cause)
        run.outcome = Outcome(Cause.STOPPED)
    elif (
        run.handle and (unwound := run.handle._control.outcome) and not isinstance(cause, Exception)
    ):
        run.outcome = unwound if run.stop < Stop.TIMEOUT else stopped(run, error)
    elif run.stop >= Stop.TIMEOUT and not isinstance(cause, Exception):
        run.outcome = stopped(run, error)
    elif isinstance(cause, Snooze):
        try:
            run.outcome = Outcome(Cause.SNOOZED, wait=checks.seconds(cause.seconds, "Snooze()"))
        except InvalidArgument as fault:
            run.outcome = _failure(run, fault, error)
    elif run.stop is Stop.GRACE_OVER and not isinstance(cause, _NOT_RETRYABLE):
        # Cleanup that fails, or a resource that the application has closed, is not the job's fault.
        log.warning("%s raised while it was being stopped", run.label, exc_info=error)
        run.outcome = Outcome(Cause.STOPPED)
    elif _is_the_workers_fault(run, cause):
        # Counted as a crash, so that a job which causes this itself is isolated, and then fails.
        message, details = describe(cause, error)
        message = f"its worker had run out of file descriptors: {message}"
        log.warning("%s will run again, since %s", run.label, message)
        run.outcome = Outcome(Cause.WORKER_DIED, message, details)
    else:
        run.outcome = _failure(run, cause, error)
    if isinstance(cause, StepMissing):
        run.outcome.forget_started_steps = True
    return error


def _is_the_workers_fault(run: Run, cause: BaseException) -> bool:
    if run.isolated or run.definition.once or isinstance(cause, Abort):
        return False
    return descriptors.are_exhausted()


def postpone(run: Run, needed: str, error: BaseException) -> None:
    """The worker lacks the means to start the run, which costs the job nothing."""
    run.outcome = _POSTPONED
    log.error("%s is given back, since %s could not be started: %r", run.label, needed, error)


def record_fault(run: Run, error: BaseException) -> None:
    """The worker's own code has raised, somewhere around the task."""
    run.outcome = run.outcome or _FAULT
    with suppress(Exception):
        log.error("the worker failed while it ran %s", run.label, exc_info=error)


def stopped(run: Run, error: BaseException | None = None) -> Outcome:
    """The outcome of a run that was made to stop."""
    if run.stop is not Stop.TIMEOUT:
        return Outcome(Cause.STOPPED)
    overrun = TimeoutError(f"the job ran past its timeout of {run.definition.timeout:g} s")
    # The traceback of the interruption shows where the job hung.
    return _failure(run, overrun, overrun.with_traceback(error.__traceback__ if error else None))


def _failure(run: Run, cause: BaseException, raised: BaseException) -> Outcome:
    is_final = isinstance(cause, _NOT_RETRYABLE) or is_outcome_of_wait(cause)
    message, details = describe(cause, raised)
    if isinstance(cause, NotRetryable):
        message = details = masked(str(cause))
    backoff = None
    for job in run.bulk.called if run.bulk else [run]:
        own = None if is_final else job.retry.backoff_for(job.counted_attempt, cause, raised)
        # Before the log, since error trackers report an exception only where they first meet it.
        if "job_raised" in run.client.events.heard and not isinstance(cause, NotRetryable):
            own = _announce(job, cause, own, is_shared=bool(run.bulk and run.bulk.is_shared))
        if run.bulk:
            run.bulk.backoffs[job] = own
        else:
            backoff = own
    _log_failure(run, message, None if is_final else raised, details)
    kind = type(cause)
    path = None if isinstance(cause, NotRetryable) else f"{kind.__module__}.{kind.__qualname__}"
    return Outcome(Cause.ERROR, message, details, backoff, exception=path)


def _log_failure(run: Run, message: str, error: BaseException | None, traceback: str) -> None:
    if log.isEnabledFor(logging.ERROR):
        file, line, function, _ = log.findCaller()
        text, values = "%s raised on attempt %d: %s", (run.label, run.job.attempt, message)
        info = None if error is None else (type(error), error, error.__traceback__)
        record = log.makeRecord(log.name, logging.ERROR, file, line, text, values, info, function)
        # Formatting the traceback again would cost as much as all the rest of a failure.
        record.exc_text = None if error is None else traceback.rstrip("\n")
        log.handle(record)


def _announce(
    run: Run, error: BaseException, backoff: Backoff | None, is_shared: bool
) -> Backoff | None:
    """Emit `job_raised`. Returns the backoff with its random wait fixed, so `is_final` holds."""
    job, meta = run.job, handle_of(run).meta
    wait = backoff.wait_after(run.counted_attempt, run.since_first_start) if backoff else None
    # The jobs of a bulk call that raises are run again in smaller calls.
    is_final = wait is None and not is_shared
    about = job.id, job.task, run.queue, job.attempt
    run.client.events.emit(RaisedEvent("job_raised", *about, meta, is_final, error))
    return backoff if backoff is None or wait is None else replace(backoff, delay=wait)


def describe(cause: BaseException, raised: BaseException) -> tuple[str, str]:
    """A one-line message and a traceback, even of an exception whose `__str__` is broken."""
    frames = raised.__traceback__
    while frames and frames.tb_next and frames.tb_frame.f_globals.get("__name__") in _CALLERS:
        frames = frames.tb_next
    try:
        text = masked(str(cause))
    except BaseException:
        text = "<its __str__ raised>"
    message = f"{type(cause).__name__}: {text}" if text else type(cause).__name__
    try:
        lines = traceback.format_exception(type(raised), raised, frames)
    except BaseException:
        lines = [*traceback.format_tb(frames), message]
    return message, masked("".join(lines))
