"""Calls a task inside its middleware, and notes its result. What it raises goes to failures.py."""

import asyncio
import inspect
import logging
from collections.abc import Iterator
from contextlib import AsyncExitStack, ExitStack, contextmanager
from typing import Any

from onward.clock import monotonic
from onward.engine.lifecycle.outcomes import EXPIRED, Cause, Outcome
from onward.errors import InvalidArgument, JobLost, Snooze, StepError
from onward.events import JobEvent
from onward.tasks.codec.secret import SIGN
from onward.worker.event_loop import wait_for_threads
from onward.worker.failures import NotRetryable, record_error
from onward.workflows.bulk_call import BulkCall
from onward.workflows.run import Run, Stop, current
from onward.workflows.running_job import handle_of

log = logging.getLogger("onward.job")


class _NotStarted(Exception):
    """The run has its outcome before the task is called."""


def execute(run: Run) -> BaseException | None:
    """Run a sync task, in a context of its own. Returns what it raised."""
    current.set(run)
    try:
        arguments = _begin(run)
        if run.client.middleware:
            with _middleware(run):
                run.reached_task = True
                _end(run, run.definition.signature.call(arguments))
        else:
            _end(run, run.definition.signature.call(arguments))
    except BaseException as error:
        return record_error(run, error)
    finally:
        if run.handle is not None:
            run.handle._clean_up()
    return None


async def execute_async(run: Run) -> BaseException | None:
    current.set(run)
    run.task = run.task or asyncio.current_task()
    try:
        arguments = _begin(run)
        if run.job.checkpointed:
            await handle_of(run)._aload()
        if run.client.middleware:
            async with AsyncExitStack() as stack:
                for middleware in run.client.middleware:
                    manager = middleware(handle_of(run))
                    if hasattr(manager, "__aenter__"):
                        await _enter_async(run, stack, manager)
                    else:
                        _enter(run, stack, manager)
                run.reached_task = True
                _end(run, await run.definition.signature.call(arguments))
        else:
            _end(run, await run.definition.signature.call(arguments))
    except BaseException as error:
        if run.stop >= Stop.TIMEOUT:
            await wait_for_threads(run)
        return record_error(run, error)
    finally:
        if run.handle is not None:
            await run.handle._aclean_up()
    return None


@contextmanager
def _middleware(run: Run) -> Iterator[None]:
    with ExitStack() as stack:
        for middleware in run.client.middleware:
            manager = middleware(handle_of(run))
            # Async middleware is for async tasks alone.
            if hasattr(manager, "__enter__"):
                _enter(run, stack, manager)
        yield


def _enter(run: Run, stack: ExitStack | AsyncExitStack, manager: Any) -> None:
    def leave(kind: Any, error: BaseException | None, frames: Any) -> bool:
        return bool(manager.__exit__(kind, error, frames)) and _may_be_swallowed(run, error)

    manager.__enter__()
    stack.push(leave)


async def _enter_async(run: Run, stack: AsyncExitStack, manager: Any) -> None:
    async def leave(kind: Any, error: BaseException | None, frames: Any) -> bool:
        return bool(await manager.__aexit__(kind, error, frames)) and _may_be_swallowed(run, error)

    await manager.__aenter__()
    stack.push_async_exit(leave)


def _may_be_swallowed(run: Run, error: BaseException | None) -> bool:
    """Middleware may forgive the task's own error, but not a stop that leaves its work undone."""
    if run.stop >= Stop.TIMEOUT or not isinstance(error, Exception):
        return False
    if isinstance(error, ExceptionGroup):
        return all(_may_be_swallowed(run, member) for member in error.exceptions)
    return run.reached_task and not isinstance(error, Snooze | JobLost | NotRetryable | StepError)


def _begin_bulk(call: BulkCall) -> dict[str, Any]:
    """A job whose item cannot be read fails by itself."""
    called, items, name = [], [], ""
    for run in call.runs:
        try:
            [(name, item)] = _begin(run).items()
        except Exception as error:
            record_error(run, error)
        else:
            called.append(run)
            items.append(item)
    call.called, call.run.began = called, monotonic()
    if not called:
        call.run.outcome = Outcome(Cause.STOPPED)
        raise NotRetryable(call.runs[0].outcome and call.runs[0].outcome.message)
    return {name: items}


def _end_bulk(call: BulkCall, values: Any) -> None:
    call.take_results(values)
    for run, error in call.errors.items():
        record_error(run, NotRetryable(error) if isinstance(error, str) else error)


def _begin(run: Run) -> dict[str, Any]:
    if run.bulk:
        return _begin_bulk(run.bulk)
    job, events, signature = run.job, run.client.events, run.definition.signature
    if (
        job.details_json
        and (deadline := job.details.expires_at) is not None
        and monotonic() > deadline
    ):
        run.outcome = Outcome(Cause.EXPIRED, EXPIRED)
        raise _NotStarted
    # The claim checked the keys noted at the enqueue, but older code may have noted none.
    has_secret = SIGN in job.args or signature.returns_secret
    if has_secret and (outcome := run.lacking(signature.needs(job.args))):
        run.outcome = outcome
        raise _NotStarted
    if events.heard:
        events.emit(JobEvent("job_started", job.id, job.task, run.queue, job.attempt))
    if job.checkpointed:
        log.info("%s resumes from its checkpoints", run.label)
        events.emit(JobEvent("job_resumed", job.id, job.task, run.queue, job.attempt))
    try:
        arguments = signature.load(job.args)
    except MemoryError:
        raise
    except Exception as error:
        raise NotRetryable(f"the stored arguments do not fit {job.task}(): {error}") from None
    run.began = monotonic()
    return arguments


def _end(run: Run, value: Any) -> None:
    if run.handle is not None or run.job.checkpointed:
        handle_of(run)._check_end()
    if value is not None or run.bulk:
        try:
            if run.bulk:
                return _end_bulk(run.bulk, value)
            run.result = run.definition.signature.result.dump(value, "the result")
        except InvalidArgument as error:
            if inspect.iscoroutine(value):
                value.close()
                raise NotRetryable(
                    "the task returned a coroutine; a decorator may be hiding its `async def`"
                ) from None
            raise NotRetryable(str(error)) from None
