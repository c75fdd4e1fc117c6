"""The handle of a batch."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import Any, Self, TypeVar, overload

from onward.client import waiting
from onward.client.batch_snapshot import BatchSnapshot
from onward.client.enqueue import chunks_of
from onward.client.job import Job
from onward.client.spool import Spool
from onward.clock import monotonic
from onward.database import bridge
from onward.database.bridge import twin
from onward.database.transaction import Transaction
from onward.engine.batches import batches
from onward.engine.batches.batches import BatchRecord
from onward.engine.lifecycle import batch_actions, submit
from onward.engine.store import queries
from onward.engine.store.queries import Filter
from onward.records import JobRecord, State
from onward.tasks.call import Call
from onward.tasks.checks import Duration

T = TypeVar("T")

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
            source = self._touching(calls, connection) if isinstance(calls, Iterable) else calls
            spool.add(chunks_of(self._client, source))
            self._known, last = self._client.write("add to a batch", work, connection)
        return self._client.job(last[0]) if isinstance(calls, Call) else None

    def _touching(self, calls: Iterable[Call], connection: Any) -> Iterator[Call]:
        """Keeps the batch from counting as stalled while a slow generator is being read."""
        due = monotonic() + TOUCH_EVERY
        for call in calls:
            if monotonic() >= due:
                self._change("add to a batch", batches.touch, connection)
                due = monotonic() + TOUCH_EVERY
            yield call

    def seal(self, *, connection: Any = None) -> Self:
        """Declare the batch filled. It finishes once every member has ended."""
        self._known = self._change("seal a batch", batch_actions.seal, connection)
        return self

    def cancel(self, *, connection: Any = None) -> Self:
        """Cancel the unfinished members and seal the batch, which then runs `on_failure`."""
        self._known = self._change("cancel a batch", batch_actions.cancel_with_jobs, connection)
        return self

    def delete(self, *, connection: Any = None) -> None:
        """Delete the batch with its jobs and nested batches, and store no callback.

        Raises `JobRunning` if a member is running.
        """
        self._change("delete a batch", batch_actions.delete_with_jobs, connection)

    def _change(
        self, operation: str, action: Callable[[Transaction, int, int | None], T], connection: Any
    ) -> T:
        reference = self._reference
        return self._client.write(operation, lambda tx: action(tx, *reference), connection)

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
