"""The handle of a job."""

from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, Self, TypeVar

import msgspec

from onward.client import waiting
from onward.client.job_ids import JobId, reference_of
from onward.client.same_queue import refuse_foreign, share_queue
from onward.client.streams import StreamItem, StreamReader
from onward.database import bridge
from onward.database.transaction import Transaction
from onward.engine.store import queries
from onward.errors import (
    InvalidState,
    JobCancelled,
    JobFailed,
    JobNotFound,
    NotStored,
)
from onward.records import Cut, JobError, JobRecord, State, read_errors
from onward.tasks import checks, keys
from onward.tasks.call import Reference
from onward.tasks.checks import Duration
from onward.tasks.codec.keyring import without_secrets
from onward.tasks.codec.readable import plain_arguments

if TYPE_CHECKING:
    from onward.client.client import Client

R = TypeVar("R", covariant=True)


class Progress(NamedTuple):
    done: float
    total: float | None


class Job(Generic[R]):
    """A snapshot of a job. `refresh`, `wait` and `result` bring it up to date."""

    __slots__ = ("_client", "_record")

    def __init__(self, client: "Client", record: JobRecord | None) -> None:
        self._client = client
        self._record = record

    @property
    def _stored(self) -> JobRecord:
        if self._record is None:
            raise NotStored(
                "this job is not stored yet: one made inside `with app.batch()` is stored when the "
                "block ends, and one with after_commit= when that transaction commits"
            )
        return self._record

    def _whole(self, name: str) -> str:
        """A stored value, or "" if there is none. It is read now if a listing has cut it."""
        known = self._stored
        if isinstance(getattr(known, name), Cut):
            value = self._client.read("get a job", lambda tx: queries.whole_value(tx, known, name))
            setattr(known, name, value)
        return getattr(known, name) or ""

    def _reference_in(self, client: "Client") -> Reference:
        refuse_foreign(client, self, self._client)
        return self.id, self._stored.token

    def _as_parent_in(self, client: "Client") -> Reference:
        """For `after=`. A member of an open batch block gives a placeholder instead."""
        return self._reference_in(client)

    @property
    def id(self) -> int:
        return self._stored.id

    @property
    def token(self) -> int | None:
        """Random, if it was enqueued in a transaction: a rolled-back job's id may be used again."""
        return self._stored.token

    @property
    def shard(self) -> str | None:
        """The name of its shard, in an app that has shards."""
        return self._client.shard

    @property
    def task(self) -> str:
        return self._stored.task

    @property
    def queue(self) -> str:
        return self._stored.queue

    @property
    def state(self) -> State:
        return State(self._stored.state)

    @property
    def priority(self) -> int:
        return self._stored.priority

    @property
    def args(self) -> dict[str, Any]:
        """By parameter name: typed if this app knows the task and they fit it, else plain JSON."""
        definition = self._client.tasks.get(self.task)
        text = self._whole("args")
        if definition is not None:
            # A class's own validation may raise anything.
            with suppress(Exception):
                return definition.signature.load(text)
        return self.raw_args

    @property
    def raw_args(self) -> dict[str, Any]:
        """The arguments as plain JSON values, with secrets masked."""
        return plain_arguments(self._whole("args"))

    @property
    def short_args(self) -> dict[str, Any]:
        """The beginning of `raw_args`, for showing. It never reads the database."""
        return plain_arguments(self._stored.args, queries.BRIEF_LENGTH)

    @property
    def raw_result(self) -> Any:
        """The result as plain JSON values; None unless the job has succeeded."""
        return msgspec.json.decode(without_secrets(self._whole("result") or "null"))

    @property
    def meta(self) -> dict[str, Any]:
        return msgspec.json.decode(self._whole("meta") or "{}", type=dict[str, Any])

    @property
    def attempt(self) -> int:
        """The number of the current or last attempt; 0 before the first."""
        return self._stored.attempt

    @property
    def errors(self) -> list[JobError]:
        return read_errors(self._whole("errors") or "[]")

    @property
    def last_error(self) -> str | None:
        """The message of the newest of `errors`. It never reads the database."""
        if isinstance(self._stored.errors, Cut):
            return self._stored.last_error
        return errors[-1].message if (errors := self.errors) else None

    @property
    def progress(self) -> Progress | None:
        text = self._stored.progress
        return Progress(*msgspec.json.decode(text)) if text else None

    @property
    def batch_id(self) -> int | None:
        return self._stored.batch_id

    @property
    def reports_on(self) -> int | None:
        """For a callback, the id of its batch."""
        return self._stored.reports_on

    @property
    def unique_key(self) -> str | None:
        return self._stored.unique_key and keys.written(self._stored.unique_key)

    @property
    def duplicate(self) -> bool:
        """Whether the enqueue that returned this handle found the job already there."""
        return self._stored.duplicate

    @property
    def worker_id(self) -> int | None:
        """The worker that owns the job, or that ended it."""
        return self._stored.worker_id

    @property
    def created_at(self) -> datetime:
        return checks.moment(self._stored.created_at)

    @property
    def run_at(self) -> datetime:
        return checks.moment(self._stored.run_at)

    @property
    def started_at(self) -> datetime | None:
        return optional_moment(self._stored.started_at)

    @property
    def finished_at(self) -> datetime | None:
        return optional_moment(self._stored.finished_at)

    def refresh(self) -> Self:
        return self._update(lambda tx, known: queries.get_many(tx, [known.id]))

    def _update(self, read: Callable[[Transaction, JobRecord], list[JobRecord]]) -> Self:
        known = self._stored
        found = self._client.read("get a job", lambda tx: read(tx, known))
        if not found or found[0].token != known.token:
            fates = "is not committed, was rolled back or " if known.token else ""
            raise JobNotFound(f"there is no job {known.id}: it {fates}was deleted")
        found[0].duplicate = known.duplicate
        self._record = found[0]
        return self

    def wait(self, timeout: Duration | None = None) -> Self:
        """Wait until the job has ended, in whatever way. Raises `TimeoutError`."""
        if self._stored.state == State.SUCCEEDED:
            return self
        return waiting.until_ended(
            self._client.database,
            "job",
            self.id,
            lambda: self if self._update(queries.poll).state.is_finished else None,
            timeout,
        )

    def result(self, timeout: Duration | None = None) -> R:
        """Wait for the task's return value. Raises `JobFailed` or `TimeoutError`."""
        if self.wait(timeout).state is State.CANCELLED:
            # If it never started, its error says why it was cancelled, as when it has expired.
            why = f": {self.errors[-1].message}" if self.errors and not self.started_at else ""
            raise JobCancelled(f"job {self.id} ({self.task}) was cancelled{why}")
        if self.state is State.FAILED:
            error = self.errors[-1]
            failure = JobFailed(f"job {self.id} ({self.task}) failed: {error.message}")
            if error.traceback != error.message:
                failure.add_note(f"\nIn the worker:\n{error.traceback}")
            raise failure
        definition = self._client.tasks.get(self.task)
        text = self._whole("result")
        try:
            value: R = (
                definition.signature.result.decode(text) if definition and text else self.raw_result
            )
        except msgspec.DecodeError as mismatch:
            raise InvalidState(
                f"the result of job {self.id} does not fit what {self.task}() now returns: "
                f"{mismatch}; raw_result has it as plain JSON"
            ) from None
        return value

    def stream(
        self, after: int = 0, timeout: Duration | None = None, *, type: Any = None
    ) -> Iterator[StreamItem]:
        """What the job publishes after this position, as it comes, until the job has ended.

        Raises `WaitTimeout` if it publishes nothing for `timeout`.
        """
        return StreamReader(self._client, (self.id, self.token), after, timeout, type).items()

    def astream(
        self, after: int = 0, timeout: Duration | None = None, *, type: Any = None
    ) -> AsyncIterator[StreamItem]:
        return StreamReader(self._client, (self.id, self.token), after, timeout, type).aitems()

    async def arefresh(self) -> Self:
        return await bridge.call(self.refresh)

    async def await_(self, timeout: Duration | None = None) -> Self:
        """The awaitable twin of `wait`, whose name would be a keyword."""
        return await bridge.call(self.wait, timeout)

    async def aresult(self, timeout: Duration | None = None) -> R:
        return await bridge.call(self.result, timeout)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Job) or self._record is None or other._record is None:
            return self is other
        same_row = (self.id, self._record.token) == (other.id, other._record.token)
        return same_row and share_queue(self._client, other._client)

    def __hash__(self) -> int:
        return hash(self.id)

    def __repr__(self) -> str:
        if self._record is None:
            return "<Job not stored yet>"
        return f"<Job {self.id} {self.task} {self.state}>"


def reference_to(client: "Client", given: JobId | Job[Any]) -> Reference:
    if isinstance(given, Job):
        return given._reference_in(client)
    return reference_of(given, "a job's id")


def optional_moment(timestamp: float | None) -> datetime | None:
    return None if timestamp is None else checks.moment(timestamp)
