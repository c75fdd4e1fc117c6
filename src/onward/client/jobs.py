"""`app.jobs`."""

import builtins
from collections.abc import Callable
from functools import partial
from typing import Any

from onward.client.batch import Batch
from onward.client.core import Client
from onward.client.hooks import DeleteManyRequest
from onward.client.job import Job
from onward.client.task import Task
from onward.database.bridge import twin
from onward.database.effort import Effort
from onward.database.transaction import Transaction
from onward.errors import InvalidArgument
from onward.jobs import cancel, delete, queries, revive
from onward.jobs.queries import Filter
from onward.jobs.records import JobRecord, State
from onward.tasks import checks

TaskName = str | Task[..., Any, Any]
# Bulk work by a caller leaves gaps for other SQLite writers, as a worker does.
BULK = Effort(background=True)


class Jobs:
    def __init__(self, client: Client) -> None:
        self._client = client

    def get(self, id: int) -> Job[Any]:
        """Raises `JobNotFound`."""
        job_id = _job_id(id)
        return self._client.job(self._client.read("get a job", lambda tx: queries.get(tx, job_id)))

    def list(
        self,
        *,
        state: str | None = None,
        task: TaskName | None = None,
        queue: str | None = None,
        batch: int | Batch | None = None,
        before: int | None = None,
        limit: int = 100,
    ) -> builtins.list[Job[Any]]:
        """Newest first. Pass the last id as `before` for the next page."""
        matching = checked_filter(state, task, queue, batch, before)
        checks.integer(limit, "limit", least=0)
        records = self._client.read("list jobs", lambda tx: queries.newest(tx, matching, limit))
        return [self._client.job(record) for record in records]

    def count(
        self,
        *,
        state: str | None = None,
        task: TaskName | None = None,
        queue: str | None = None,
        batch: int | Batch | None = None,
    ) -> int:
        matching = checked_filter(state, task, queue, batch)
        return self._client.read("count jobs", lambda tx: queries.count(tx, matching))

    def cancel(self, id: int, *, connection: Any = None) -> Job[Any]:
        """Cancel a job and its dependants. A running one stays running until its code stops."""
        return self._change("cancel", cancel.cancel, id, connection)

    def retry(self, id: int, *, connection: Any = None) -> Job[Any]:
        """Run a failed, cancelled or scheduled job now. Errors and checkpoints are kept."""
        return self._change("retry", revive.retry, id, connection)

    def delete(self, id: int, *, connection: Any = None) -> Job[Any]:
        """Returns the job as it was. Raises `JobNotFound` or `JobRunning`."""
        return self._change("delete", delete.delete, id, connection)

    def _change(
        self, name: str, standard: Callable[[Transaction, int], JobRecord], id: int, connection: Any
    ) -> Job[Any]:
        job_id, hooks = _job_id(id), self._client.hooks
        return self._client.write(
            f"{name} a job", lambda tx: hooks.around_job(name, tx, job_id, standard), connection
        )

    def delete_many(
        self,
        *,
        state: str | None = None,
        task: TaskName | None = None,
        queue: str | None = None,
        all: bool = False,
        connection: Any = None,
    ) -> int:
        """Delete the matching jobs that are not running, and return how many.

        With a hook or a connection this is one transaction. Otherwise it is many short ones.
        """
        matching = checked_filter(state, task, queue)
        if matching == Filter() and all is not True:
            raise InvalidArgument("delete_many() with no filter deletes every job; say all=True")
        hooks = self._client.hooks
        if connection is not None or hooks.wraps("delete_many"):
            request = DeleteManyRequest(matching.state, matching.task, matching.queue)

            def work(tx: Transaction) -> int:
                standard = partial(delete.delete_all, tx, matching)
                return hooks.around_count("delete_many", tx, request, standard)

            return self._client.write("delete jobs", work, connection)
        total = 0
        rest: Filter | None = matching
        while rest is not None:
            chunk = partial(delete.delete_chunk, matching=rest)
            deleted, rest = self._client.database.run("delete jobs", chunk, effort=BULK)
            total += deleted
        return total

    aget = twin(get)
    alist = twin(list)
    acount = twin(count)
    acancel = twin(cancel)
    aretry = twin(retry)
    adelete = twin(delete)
    adelete_many = twin(delete_many)


def _job_id(given: int) -> int:
    return given.id if isinstance(given, Job) else checks.identifier(given, "a job's id")


def checked_filter(
    state: str | None,
    task: TaskName | None,
    queue: str | None,
    batch: int | Batch | None = None,
    before: int | None = None,
) -> Filter:
    task = task.name if isinstance(task, Task) else task
    batch = batch.id if isinstance(batch, Batch) else batch
    return Filter(
        None if state is None else State.parse(state),
        None if task is None else checks.name(task, "task"),
        None if queue is None else checks.name(queue, "queue"),
        None if batch is None else checks.identifier(batch, "batch"),
        None if before is None else checks.identifier(before, "before"),
    )
