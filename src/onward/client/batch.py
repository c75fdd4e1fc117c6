"""The handle of a batch, and the block that stores one whole."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import datetime
from types import TracebackType
from typing import Any, Self

from msgspec.structs import replace

from onward.client import waiting
from onward.client.core import Client, token_for
from onward.client.enqueue import refuse_both
from onward.client.job import Job, optional_moment
from onward.client.spool import Spool
from onward.database import after_commit as deferring
from onward.database import bridge
from onward.database.bridge import twin
from onward.database.transaction import Transaction
from onward.errors import InvalidArgument, InvalidState, JobRunning, NotStored
from onward.jobs import batch_control, batches, cancel, delete, queries, submit
from onward.jobs.batches import BatchRecord, Blueprint
from onward.jobs.queries import Filter
from onward.jobs.records import State
from onward.tasks import checks
from onward.tasks.call import Call, Reference
from onward.tasks.checks import Duration

PAGE = 500


class Batch:
    """A snapshot of a batch. Its own calls, `refresh` and `wait` bring it up to date."""

    def __init__(self, client: Client, known: BatchRecord | int | None) -> None:
        self._client = client
        self._known = known

    @property
    def _reference(self) -> Reference:
        if self._known is None:
            raise NotStored("this batch is stored only when its block ends and is committed")
        return (
            (self._known, None)
            if isinstance(self._known, int)
            else (self._known.id, self._known.token)
        )

    @property
    def _stored(self) -> BatchRecord:
        return self._known if isinstance(self._known, BatchRecord) else self.refresh()._stored

    @property
    def id(self) -> int:
        return self._reference[0]

    @property
    def name(self) -> str | None:
        return self._stored.name

    @property
    def state(self) -> str:
        """ "open", "sealed" or "finished"."""
        return self._stored.state

    @property
    def outcome(self) -> State | None:
        """Succeeded, failed or cancelled, once the batch has finished."""
        return self._stored.outcome if self.state == "finished" else None

    @property
    def parent_id(self) -> int | None:
        return self._stored.parent_id

    @property
    def total(self) -> int:
        return self._stored.total

    @property
    def pending(self) -> int:
        return self._stored.pending

    @property
    def succeeded(self) -> int:
        return self._stored.succeeded

    @property
    def failed(self) -> int:
        return self._stored.failed

    @property
    def cancelled(self) -> int:
        return self._stored.cancelled

    @property
    def progress(self) -> float:
        """The share of the members that have ended, from 0 to 1."""
        return 1 - self.pending / self.total if self.total else float(self.state == "finished")

    @property
    def created_at(self) -> datetime:
        return checks.moment(self._stored.created_at)

    @property
    def touched_at(self) -> datetime:
        return checks.moment(self._stored.touched_at)

    @property
    def finished_at(self) -> datetime | None:
        return optional_moment(self._stored.finished_at)

    def add(self, calls: Call | Iterable[Call], *, connection: Any = None) -> Job[Any] | None:
        """Store members, all or none. For a single Call, returns its job."""
        batch_id, token = self._reference
        job_token = token_for(connection)

        def work(tx: Transaction) -> tuple[BatchRecord, Job[Any] | None]:
            batches.lock_for_adding(tx, batch_id, token)
            job = None
            for chunk in spool.chunks():
                job = self._client.job(
                    submit.submit(tx, chunk, batch_id=batch_id, token=job_token)[0]
                )
            return batches.get(tx, batch_id), job

        with closing(Spool()) as spool:
            spool.add(calls)
            self._known, job = self._client.write("add to a batch", work, connection)
        return job if isinstance(calls, Call) else None

    def seal(self, *, connection: Any = None) -> Self:
        """Declare the batch filled. It finishes once every member has ended."""
        reference = self._reference
        self._known = self._client.write(
            "seal a batch", lambda tx: batch_control.seal(tx, *reference), connection
        )
        return self

    def cancel(self, *, connection: Any = None) -> Self:
        """Cancel the unfinished members and seal the batch, which then runs `on_failure`."""
        reference, hooks = self._reference, self._client.hooks

        def work(tx: Transaction) -> BatchRecord:
            def cancel_one(job_id: int) -> object:
                return hooks.around_job("cancel", tx, job_id, cancel.cancel)

            one_by_one = cancel_one if hooks.wraps("cancel") else None
            return batch_control.call_off(tx, *reference, one_by_one)

        self._known = self._client.write("cancel a batch", work, connection)
        return self

    def delete(self, *, connection: Any = None) -> None:
        """Delete the batch with its jobs and nested batches. No callback runs."""
        reference = self._reference
        self._client.write("delete a batch", lambda tx: self._delete(tx, reference), connection)

    def _delete(self, tx: Transaction, reference: Reference) -> None:
        batches.get(tx, *reference)
        family = batch_control.family(tx, reference[0])
        members = [
            job_id
            for batch_id in family
            for job_id in queries.newest_ids(tx, Filter(batch=batch_id), checks.MAX_INTEGER)
        ]
        # The batches go first, so that cancelling their members cannot finish them.
        batch_control.remove(tx, batches.select(tx, batches.LOCK, family))
        hooks = self._client.hooks
        if hooks.wraps("delete"):
            for job_id in members:
                hooks.around_job("delete", tx, job_id, delete.delete)
        elif not delete.delete_each(tx, members):
            raise JobRunning(f"batch {reference[0]} has running jobs; cancel it first")

    def refresh(self) -> Self:
        reference = self._reference
        self._known = self._client.read("get a batch", lambda tx: batches.get(tx, *reference))
        return self

    def wait(self, timeout: Duration | None = None) -> Self:
        """Wait until the batch has finished. Raises `TimeoutError`."""
        return waiting.until_ended(
            self._client.database,
            "batch",
            self.id,
            lambda: self if self.refresh().state == "finished" else None,
            timeout,
        )

    def jobs(self, state: str | None = None) -> list[Job[Any]]:
        """The members, oldest first, with their results and errors."""
        return list(self._members(state))[::-1]

    def _members(self, state: str | None) -> Iterator[Job[Any]]:
        wanted = None if state is None else State.parse(state)
        before = None
        while True:
            page = Filter(state=wanted, batch=self.id, before=before)
            records = self._client.read(
                "list jobs",
                lambda tx, page=page: queries.newest(tx, page, PAGE),  # type: ignore[misc]
            )
            yield from map(self._client.job, records)
            if len(records) < PAGE:
                return
            before = records[-1].id

    async def aadd(
        self, calls: Call | Iterable[Call], *, connection: Any = None
    ) -> Job[Any] | None:
        return await bridge.call(self.add, calls, connection=connection)

    aseal = twin(seal)
    acancel = twin(cancel)
    adelete = twin(delete)
    arefresh = twin(refresh)
    await_ = twin(wait)
    ajobs = twin(jobs)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Batch) or self._known is None or other._known is None:
            return self is other
        return self.id == other.id

    def __hash__(self) -> int:
        return hash(self.id)

    def __repr__(self) -> str:
        if not isinstance(self._known, BatchRecord):
            return f"<Batch {self._known or 'not stored yet'}>"
        return f"<Batch {self.id} {self.state} {self.total - self.pending}/{self.total}>"


class BatchBlock(Batch):
    """Collects calls, and stores the batch, its jobs and its seal in one commit when it ends."""

    def __init__(
        self, client: Client, blueprint: Blueprint, connection: Any, after_commit: Any
    ) -> None:
        super().__init__(client, None)
        refuse_both(connection, after_commit)
        self._blueprint = blueprint
        self._connection = connection
        self._after_commit = after_commit
        self._spool: Spool | None = None
        self._entered = False

    def add(self, calls: Call | Iterable[Call], *, connection: Any = None) -> Job[Any] | None:
        if not self._entered:
            raise InvalidState("use app.batch() in a `with` block, or app.batches.open() without")
        if self._spool is None:
            return super().add(calls, connection=connection)
        if connection is not None:
            raise InvalidArgument("give connection= to app.batch(), not to a single add()")
        self._spool.add(calls)
        return None

    def __enter__(self) -> Self:
        if self._entered:
            raise InvalidState("this batch has had its block; call app.batch() for another")
        self._entered, self._spool = True, Spool()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        spool, self._spool = self._spool, None
        assert spool is not None
        if error is not None:
            spool.close()
        elif self._after_commit is None:
            self._store(spool)
        else:
            self._client.database  # noqa: B018 - A missing URL must fail before the commit.
            deferring.defer(self._after_commit, lambda: self._store(spool))

    def _store(self, spool: Spool) -> None:
        token = token_for(self._connection)

        def work(tx: Transaction) -> BatchRecord:
            batch = batches.create(tx, self._blueprint, token)
            for chunk in spool.chunks():
                submit.submit(tx, chunk, batch_id=batch.id, token=token)
            return batch_control.seal(tx, batch.id, token)

        with closing(spool):
            self._known = self._client.write("store a batch", work, self._connection)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    __aexit__ = twin(__exit__)


def blueprint(
    name: str | None,
    parent: Batch | int | None,
    on_success: Call | None,
    on_failure: Call | None,
    on_finish: Call | None,
) -> Blueprint:
    if parent is None or isinstance(parent, Batch):
        reference = parent._reference if parent else None
    else:
        reference = checks.identifier(parent, "a parent that is not a Batch"), None
    return Blueprint(
        None if name is None else checks.name(name, "a batch's name"),
        reference,
        _callback(on_success, "on_success"),
        _callback(on_failure, "on_failure"),
        _callback(on_finish, "on_finish"),
    )


def _callback(call: Call | None, what: str) -> Call | None:
    if call is None:
        return None
    if not isinstance(call, Call):
        raise InvalidArgument(f"{what}= takes a Call, as made by task.bind(...), not {call!r}")
    if call.after:
        raise InvalidArgument(f"{what}= cannot have after=; a callback waits for its batch alone")
    # Merged with a twin, a callback would never learn of its batch.
    return replace(call, unique_key=None, debounce_key=None)
