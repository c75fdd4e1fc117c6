"""The handle of a batch, and the block that stores one whole."""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from types import TracebackType
from typing import Any, Self, overload
from weakref import WeakValueDictionary

import msgspec

from onward.client import waiting
from onward.client.batch_snapshot import BatchSnapshot
from onward.client.core import Client
from onward.client.enqueue import refuse_both
from onward.client.job import Job
from onward.client.spool import Spool
from onward.database import after_commit as deferring
from onward.database import bridge
from onward.database.bridge import twin
from onward.database.transaction import Transaction
from onward.errors import InvalidArgument, InvalidState
from onward.jobs import batch_control, batches, queries, submit
from onward.jobs.batches import BatchRecord, Blueprint
from onward.jobs.queries import Filter
from onward.jobs.records import JobRecord, State
from onward.tasks import checks
from onward.tasks.call import Call, Reference, without_twins
from onward.tasks.checks import Duration

PAGE = 500
TOUCH_EVERY = 0.25


class Batch(BatchSnapshot):
    """A snapshot of a batch. Its own calls, `refresh` and `wait` bring it up to date."""

    @overload
    def add(self, calls: Call, *, connection: Any = None) -> Job[Any]: ...
    @overload
    def add(self, calls: Iterable[Call], *, connection: Any = None) -> None: ...
    def add(self, calls: Call | Iterable[Call], *, connection: Any = None) -> Job[Any] | None:
        """Store members, all or none. For a single Call, returns its job."""
        return self._add(calls, connection)

    def _add(self, calls: Call | Iterable[Call], connection: Any) -> Job[Any] | None:
        batch_id, token = self._reference
        job_token = self._client.token_for(connection)

        def work(tx: Transaction) -> tuple[BatchRecord, list[JobRecord]]:
            batches.touch(tx, batch_id, token)
            last = []
            for chunk in spool.chunks():
                last = submit.submit(tx, chunk, batch_id=batch_id, token=job_token)
            return batches.get(tx, batch_id), last

        with closing(Spool()) as spool:
            spool.add(self._touching(calls, connection) if isinstance(calls, Iterable) else calls)
            self._known, last = self._client.write("add to a batch", work, connection)
        return self._client.job(last[0]) if isinstance(calls, Call) else None

    def _touching(self, calls: Iterable[Call], connection: Any) -> Iterator[Call]:
        """Nothing is stored until the calls end, so a slow source must not look like neglect."""
        reference = self._reference
        due = time.monotonic() + TOUCH_EVERY
        for call in calls:
            if time.monotonic() >= due:
                self._client.write(
                    "add to a batch", lambda tx: batches.touch(tx, *reference), connection
                )
                due = time.monotonic() + TOUCH_EVERY
            yield call

    def seal(self, *, connection: Any = None) -> Self:
        """Declare the batch filled. It finishes once every member has ended."""
        reference = self._reference
        self._known = self._client.write(
            "seal a batch", lambda tx: batch_control.seal(tx, *reference), connection
        )
        return self

    def cancel(self, *, connection: Any = None) -> Self:
        """Cancel the unfinished members and seal the batch, which then runs `on_failure`."""
        reference = self._reference
        self._known = self._client.write(
            "cancel a batch", lambda tx: batch_control.call_off(tx, *reference), connection
        )
        return self

    def delete(self, *, connection: Any = None) -> None:
        """Delete the batch with its jobs and nested batches, and store no callback.

        Raises `JobRunning` if a member is running.
        """
        reference = self._reference
        self._client.write(
            "delete a batch", lambda tx: batch_control.delete_with_jobs(tx, *reference), connection
        )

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
        wanted = None if state is None else State.parse(state)
        self.refresh()
        records: list[JobRecord] = []
        while True:
            rest = Filter(state=wanted, batch=self.id, before=records[-1].id if records else None)
            page = self._client.read(
                "list jobs", partial(queries.newest, matching=rest, limit=PAGE)
            )
            records += page
            if len(page) < PAGE:
                return [self._client.job(record) for record in reversed(records)]

    @overload
    async def aadd(self, calls: Call, *, connection: Any = None) -> Job[Any]: ...
    @overload
    async def aadd(self, calls: Iterable[Call], *, connection: Any = None) -> None: ...
    async def aadd(
        self, calls: Call | Iterable[Call], *, connection: Any = None
    ) -> Job[Any] | None:
        return await bridge.call(self._add, calls, connection)

    async def arefresh(self) -> Self:
        return await bridge.call(self.refresh)

    aseal = twin(seal)
    acancel = twin(cancel)
    adelete = twin(delete)
    await_ = twin(wait)
    ajobs = twin(jobs)


class Plan(msgspec.Struct, frozen=True):
    blueprint: Blueprint
    parent: Batch | int | None

    def parent_reference(self) -> Reference | None:
        if isinstance(self.parent, Batch):
            return self.parent._reference
        return None if self.parent is None else (self.parent, None)


class _Member(Job[Any]):
    """A job in a block, which keeps track of it only for as long as the caller does."""


class BatchBlock(Batch):
    """Collects calls, and stores the batch, its jobs and its seal in one commit when it ends."""

    def __init__(self, client: Client, plan: Plan, connection: Any, after_commit: Any) -> None:
        super().__init__(client, None)
        refuse_both(connection, after_commit)
        self._plan = plan
        self._connection = connection
        self._after_commit = after_commit
        self._spool: Spool | None = None
        self._collecting = False
        self._members: WeakValueDictionary[int, Job[Any]] = WeakValueDictionary()
        self._nested: list[BatchBlock] = []

    def _add(self, calls: Call | Iterable[Call], connection: Any) -> Job[Any] | None:
        if self._spool is None:
            raise InvalidState("use app.batch() in a `with` block, or app.batches.open() without")
        if not self._collecting:
            return super()._add(calls, connection)
        if connection is not None:
            raise InvalidArgument("give connection= to app.batch(), not to a single add()")
        place = self._spool.add(calls)
        if not isinstance(calls, Call):
            return None
        member = self._members[place] = _Member(self._client, None)
        return member

    def __enter__(self) -> Self:
        if self._spool is not None:
            raise InvalidState("this batch has had its block; call app.batch() for another")
        self._collecting, self._spool = True, Spool()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._collecting = False
        parent = self._plan.parent
        if error is not None:
            self._discard()
        elif isinstance(parent, BatchBlock) and parent._collecting:
            parent._adopt(self)
        elif self._after_commit is None:
            self._store()
        else:
            self._client.database  # noqa: B018 - A missing URL must fail before the commit.
            deferring.defer(self._after_commit, self._store)

    def _adopt(self, child: "BatchBlock") -> None:
        for own, given in (
            (self._connection, child._connection),
            (self._after_commit, child._after_commit),
        ):
            if given is not None and given is not own:
                raise InvalidArgument(
                    "a batch inside its parent's block is stored with that parent; give "
                    "connection= or after_commit= to the outermost one"
                )
        self._nested.append(child)

    def _store(self) -> None:
        parent, token = self._plan.parent_reference(), self._client.token_for(self._connection)

        def work(tx: Transaction) -> list[tuple[Any, Any]]:
            stored: list[tuple[Any, Any]] = []
            self._write(tx, parent, token, stored)
            return stored

        try:
            # Handles learn of their records only now, since a transaction may yet be undone.
            for handle, record in self._client.write("store a batch", work, self._connection):
                if isinstance(handle, Batch):
                    handle._known = record
                else:
                    handle._record = record
        finally:
            self._discard()

    def _write(
        self,
        tx: Transaction,
        parent: Reference | None,
        token: int | None,
        stored: list[tuple[Any, Any]],
    ) -> None:
        assert self._spool is not None
        batch = batches.create(tx, self._plan.blueprint, parent, token)
        members, start = dict(self._members), 0
        for chunk in self._spool.chunks():
            records = enumerate(submit.submit(tx, chunk, batch_id=batch.id, token=token), start)
            stored += [(members[place], record) for place, record in records if place in members]
            start += len(chunk)
        for child in self._nested:
            child._write(tx, (batch.id, token), token, stored)
        stored.append((self, batch_control.seal(tx, batch.id, token)))

    def _discard(self) -> None:
        assert self._spool is not None
        self._spool.close()
        while self._nested:
            self._nested.pop()._discard()

    async def __aenter__(self) -> Self:
        return self.__enter__()

    __aexit__ = twin(__exit__)


def blueprint(
    name: str | None,
    parent: Batch | int | None,
    on_success: Call | None,
    on_failure: Call | None,
    on_finish: Call | None,
) -> Plan:
    if not isinstance(parent, Batch | None):
        parent = checks.identifier(parent, "a parent that is not a Batch")
    checked = Blueprint(
        None if name is None else checks.name(name, "a batch's name"),
        _callback(on_success, "on_success"),
        _callback(on_failure, "on_failure"),
        _callback(on_finish, "on_finish"),
    )
    return Plan(checked, parent)


def _callback(call: Call | None, what: str) -> Call | None:
    if call is None:
        return None
    if not isinstance(call, Call):
        raise InvalidArgument(f"{what}= takes a Call, as made by task.bind(...), not {call!r}")
    if call.after:
        raise InvalidArgument(f"{what}= cannot have after=; a callback waits for its batch alone")
    # Merged with a twin or superseded by one, a callback would never report on its batch.
    return without_twins(call)
