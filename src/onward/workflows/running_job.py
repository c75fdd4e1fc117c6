"""`current_job()`: what a task can do about its own job."""

import logging
import math
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from datetime import datetime
from functools import cached_property
from typing import Any, NoReturn, ParamSpec, TypeVar, overload

from onward.client.batch import Batch
from onward.client.job import Job
from onward.client.messages import as_json
from onward.database import bridge
from onward.database.bridge import twin
from onward.database.transaction import Transaction
from onward.engine.lifecycle import completion
from onward.engine.lifecycle.outcomes import Cause, Outcome
from onward.engine.store import queries
from onward.errors import Interrupted, InvalidArgument, InvalidState, JobLost, OnwardError
from onward.events import Event
from onward.masking import masked_json
from onward.records import State
from onward.tasks import checks, codec
from onward.tasks.call import Call, as_text, read_object
from onward.tasks.checks import Duration
from onward.tasks.codec.keyring import without_secrets
from onward.workflows.bulk_call import BulkJob, refuse_in_bulk
from onward.workflows.checkpoint_store import BEST_EFFORT
from onward.workflows.child_jobs import CallChild, Gather, Start
from onward.workflows.control import Control
from onward.workflows.cursor import Cursor
from onward.workflows.named_calls import NamedCalls, enclosing
from onward.workflows.publishing import Publisher
from onward.workflows.run import Run, Stop, current
from onward.workflows.steps import Step, call_step
from onward.workflows.waiting import Receive, Sleep

log = logging.getLogger("onward.job")
P = ParamSpec("P")
T = TypeVar("T")


def current_job() -> "RunningJob":
    """The job that this code is running as."""
    run = current.get(None)
    if run is None:
        raise InvalidState(
            "current_job() works only while a worker runs the task, not when the task is called "
            "directly or from a thread that it started without copying its context"
        )
    return handle_of(run)


def handle_of(run: Run) -> "RunningJob":
    if run.handle is None:
        run.handle = RunningJob(run)
    return run.handle


class RunningJob:
    def __init__(self, run: Run, control: Control | None = None) -> None:
        self._run = run
        self._control = control or Control(run)
        self._store = self._control.store
        self._calls = NamedCalls(self._control)
        #: Events of a completion in the task's own transaction, for once it has committed.
        self._pending_events: list[Event] = []
        self._completed_ids: list[int] = []
        self.id = run.job.id
        self.task = run.job.task
        self.queue = run.queue
        self.priority = run.job.priority
        self.token = run.job.token
        #: From 1. Only an error moves it on; a crash or an interruption does not.
        self.attempt = run.job.attempt

    @property
    def shard(self) -> str | None:
        """The name of its shard, in an app that has shards."""
        return self._run.client.shard

    @cached_property
    def batch(self) -> Batch | None:
        """A member's batch, or the batch that a callback reports on."""
        batch_id = self._run.job.batch_id or self._run.job.reports_on
        return Batch(self._run.client, batch_id) if batch_id else None

    @property
    def args(self) -> dict[str, Any]:
        """The arguments that were given, by parameter name, as their annotated types."""
        return self._arguments(self._run.definition.signature.load)

    @property
    def run_at(self) -> datetime:
        """When this run was due. For a schedule's job, the tick, through all its retries."""
        return checks.moment(self._run.job.run_at)

    @property
    def is_last_attempt(self) -> bool:
        """Whether the job would fail for good if it raised now, whatever the error."""
        run = self._run
        if run.bulk and run.bulk.is_shared:
            return False
        backoff = run.retry.backoff
        return backoff.ends_after(run.counted_attempt, run.since_first_start + (backoff.delay or 0))

    @property
    def raw_args(self) -> dict[str, Any]:
        """The arguments as plain JSON values, by parameter name."""
        return self._arguments(lambda text: read_object(without_secrets(text)))

    def _arguments(self, load: Callable[[str], dict[str, Any]]) -> dict[str, Any]:
        return self._run.bulk.arguments(load) if self._run.bulk else load(self._run.job.args)

    @property
    def meta(self) -> dict[str, Any]:
        return read_object(self._run.job.meta or "{}")

    @property
    def jobs(self) -> list[BulkJob]:
        """In a bulk task, the job of each item, in their order. Otherwise this job alone."""
        return list(map(BulkJob, self._run.bulk.called if self._run.bulk else [self._run]))

    @property
    def leaving(self) -> str | None:
        """For middleware: "parked" or "restarted", once the task is unwinding for that reason."""
        names = {Cause.PARKED: "parked", Cause.RESTARTED: "restarted"}
        return names.get(self._control.outcome.cause) if self._control.outcome else None

    def step(
        self, name: str | Step, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T:
        """Call the function and store its result. Once that is stored, it never runs again.

        plan = job.step("plan", make_plan, tenant)
        """
        result: T = call_step(self._calls, name, function, args, kwargs)
        return result

    @overload
    async def astep(
        self,
        name: str | Step,
        function: Callable[P, Awaitable[T]],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T: ...
    @overload
    async def astep(
        self, name: str | Step, function: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T: ...
    async def astep(
        self, name: str | Step, function: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> Any:
        return await bridge.call(call_step, self._calls, name, function, args, kwargs)

    @overload
    def cursor(self, name: str, start: T, *, every: Duration = 0) -> Cursor[T]: ...
    @overload
    def cursor(
        self, name: str, start: Any = None, *, type: Any = None, every: Duration = 0
    ) -> Cursor[Any]: ...
    def cursor(
        self, name: str, start: Any = None, *, type: Any = None, every: Duration = 0
    ) -> Cursor[Any]:
        """A position that survives crashes. Inside a step, the name is that step's own.

        With `every`, a save writes only if that long has passed, or if the job is about to yield.
        """
        stored = self._calls.open("cursor", name)
        return Cursor(self._calls, stored, start, type, checks.seconds(every, "every"))

    async def acursor(
        self, name: str, start: Any = None, *, type: Any = None, every: Duration = 0
    ) -> Cursor[Any]:
        return self.cursor(name, start, type=type, every=every)

    def sleep(
        self, name: str, duration: Duration | None = None, *, until: datetime | None = None
    ) -> None:
        """Park the job for so long, or until an instant. It counts from the first run."""
        if (duration is None) == (until is None):
            raise InvalidArgument("sleep() takes a name, and then either a duration or until=")
        seconds = 0.0 if duration is None else checks.seconds(duration, "a sleep")
        instant = None if until is None else checks.instant(until, "until")
        Sleep(self._calls, seconds, instant).wait(name)

    @overload
    def receive(
        self, name: str, topic: str | None = None, *, type: type[T], timeout: Duration | None = None
    ) -> T: ...
    @overload
    def receive(
        self,
        name: str,
        topic: str | None = None,
        *,
        type: Any = None,
        timeout: Duration | None = None,
    ) -> Any: ...
    def receive(
        self,
        name: str,
        topic: str | None = None,
        *,
        type: Any = None,
        timeout: Duration | None = None,
    ) -> Any:
        """Park the job until `app.jobs.send` has a message for it. The topic defaults to the name.

        Raises `WaitTimeout` if none is sent within `timeout` of when the job first got here.
        """
        topic = checks.name(name if topic is None else topic, "a message's topic")
        seconds = None if timeout is None else checks.seconds(timeout, "timeout")
        values = codec.codec_for(Any if type is None else type, self._run.client.keyring)
        return Receive(self._calls, topic, values, seconds).wait(name)

    def call(self, name: str, call: Call) -> Any:
        """Run a child job, and park until it has a result. Raises `JobFailed` if it has none.

        label = job.call("label", make_label.bind(order))
        """
        return CallChild(self._calls, call).wait(name)

    def gather(self, name: str, calls: Iterable[Call], *, return_errors: bool = False) -> list[Any]:
        """Run child jobs, and park until all have ended. Returns their results, in order.

        Raises `JobFailed` for the first that has none, unless `return_errors` lists those too.
        """
        results: list[Any] = Gather(self._calls, calls, return_errors=return_errors).wait(name)
        return results

    def start(self, name: str, call: Call) -> Job[Any]:
        """Enqueue a child job once, however often this code runs, and do not wait for it."""
        child: Job[Any] = Start(self._calls, call).wait(name)
        return child

    def publish(self, value: Any) -> None:
        """Append a value to the job's stream, unless an earlier run has done so from here."""
        text = masked_json(without_secrets(as_json(value, "the published value")))
        self._control.keep_unwinding()
        if self._calls.raised:
            self._calls.raised.note_publishing(self._calls.branch)
        self._publisher.publish(text, enclosing.get())

    def restart(self, /, *args: Any, **kwargs: Any) -> NoReturn:
        """Begin again with these arguments and no steps. The stream and unread messages stay."""
        refuse_in_bulk(self._run, "restart()")
        signature = self._run.definition.signature
        arguments = signature.dump(signature.bind(args, kwargs))
        self._check_end()
        self._control.outcome = Outcome(Cause.RESTARTED, arguments=arguments)
        raise self._control.interruption()

    @cached_property
    def _publisher(self) -> Publisher:
        refuse_in_bulk(self._run, "a stream")
        return Publisher(self._store)

    def checkpoint(self) -> None:
        """Stop here if the worker is stopping, or the job is cancelled or has run too long."""
        self._control.checkpoint()

    def report(self, done: float, total: float | None = None) -> None:
        """Set the progress that operators see. It costs nothing: it is written once a second."""
        for number in (done, 0 if total is None else total):
            if type(number) not in (int, float) or not 0 <= number < math.inf:
                raise InvalidArgument(f"report() takes numbers from 0 up, not {number!r}")
        self._run.progress = as_text([done, total])

    def complete(self, result: Any = None, *, connection: Any = None) -> None:
        """End the job with success. With `connection=`, that commits with the task's own writes.

        In a bulk task, `result` is the list that it would return, and all its jobs end.
        Raises `JobLost` if the job now belongs to another worker.
        """
        run = self._run
        if run.bulk:
            successes = run.bulk.completions(result)
        else:
            results = run.definition.signature.result
            text = None if result is None else results.dump(result, "the result")
            successes = [(self.id, run.claim, text)]
        self._completed_ids = [job_id for job_id, _, _ in successes]
        self._control.keep_unwinding()
        self._calls.check_none_missing()

        def work(tx: Transaction) -> None:
            if run.progress:
                completion.set_progress(tx, {(self.id, run.claim): run.progress})
            completion.complete(tx, successes)
            if connection is not None:
                self._pending_events, tx.events = tx.events, []

        try:
            run.client.write("complete a job", work, connection)
        except JobLost as error:
            self._store.raise_lost(error)
        run.completed = True

    asleep = twin(sleep)
    areceive = twin(receive)
    acall = twin(call)
    agather = twin(gather)
    astart = twin(start)
    apublish = twin(publish)
    arestart = twin(restart)
    acheckpoint = twin(checkpoint)
    areport = twin(report)
    acomplete = twin(complete)

    async def _aload(self) -> None:
        await bridge.call(self._store.load)

    def _clean_up(self) -> None:
        """Called once the task has ended, in whatever way. Never raises."""
        run = self._run
        try:
            if self._pending_events:
                self._emit_if_committed()
            cause = run.outcome.cause if run.outcome else None
            if not (run.completed or run.stop is Stop.LOST or cause is Cause.RESTARTED):
                self._calls.raised.store_rest(cause)
                if cause:
                    self._store.flush(BEST_EFFORT)
        except OnwardError as error:
            log.warning("%s could not store its last position: %s", run.label, error)

    def _emit_if_committed(self) -> None:
        client, ids = self._run.client, {"ids": self._completed_ids}
        events, self._pending_events = self._pending_events, []
        found = client.database.read(
            "get a job", lambda tx: tx.execute(queries.STATES, ids), BEST_EFFORT
        )
        if any(state == State.SUCCEEDED for _, state in found):
            for event in events:
                client.events.emit(event)

    async def _aclean_up(self) -> None:
        import asyncio

        self._calls.close()
        if self._pending_events or self._store.unwritten or self._calls.raised:
            # A cancellation that comes only now has nothing left to stop.
            with suppress(asyncio.CancelledError):
                await bridge.call(self._clean_up)

    def _check_end(self) -> None:
        if self._control.outcome:
            raise Interrupted("the task swallowed its interruption, so its work is not done")
        if not self._run.completed:
            self._calls.check_none_missing()

    def __repr__(self) -> str:
        return f"<RunningJob {self.id} {self.task}>"
