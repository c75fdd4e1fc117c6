"""Sending calls to the database: now, in or after a caller's transaction, or with a batch."""

from collections.abc import Iterable
from itertools import islice
from typing import Any, Self

from onward import batch_scope
from onward.client.client import Client
from onward.client.job import Job
from onward.client.parents import refuse_foreign_parents
from onward.database.dialect import Mode
from onward.database.external import after_commit as deferring
from onward.database.group_commit import Mergeable
from onward.database.transaction import Transaction
from onward.engine.lifecycle import submit
from onward.errors import InvalidArgument
from onward.events import Event
from onward.records import JobRecord
from onward.tasks.call import Call


def refuse_both(connection: Any, after_commit: Any) -> None:
    if connection is not None and after_commit is not None:
        raise InvalidArgument(
            "give either connection=, for a queue in the same database, or after_commit=, not both"
        )


def chunks_of(client: Client, calls: Call | Iterable[Call]) -> Iterable[list[Call]]:
    if isinstance(calls, Call):
        return [checked_calls(client, [calls])]
    if not isinstance(calls, Iterable):
        raise InvalidArgument(
            f"expected Calls, as made by task.bind(...), not {type(calls).__name__}"
        )
    return (checked_calls(client, chunk) for chunk in submit.in_chunks(calls))


def checked_calls(client: Client, calls: list[Call]) -> list[Call]:
    """Refuses calls that belong elsewhere. With shards, the router does so later."""
    return calls if client.router else refuse_foreign_parents(client, client.own_calls(calls))


def enqueue(
    client: Client, chunks: list[list[Call]], connection: Any, after_commit: Any
) -> list[Job[Any]]:
    if client.router:
        return client.router.enqueue(chunks, connection, after_commit)
    for block in batch_scope.blocks.get():
        if block._takes_jobs_of(client):
            return block._enqueue(client, chunks, connection, after_commit)
    if after_commit is None:
        return [Job(client, record) for record in _store(client, chunks, connection)]
    refuse_both(connection, after_commit)
    client.database  # noqa: B018 - A missing URL must fail now, not once the caller has committed.
    jobs: list[Job[Any]] = [Job(client, None) for chunk in chunks for _ in chunk]

    def store() -> None:
        for job, record in zip(jobs, _store(client, chunks, None), strict=True):
            job._record = record

    deferring.defer(after_commit, store)
    return jobs


def _store(client: Client, chunks: list[list[Call]], connection: Any) -> list[JobRecord]:
    if not chunks:
        return []
    token, first = client.token_for(connection), chunks[0]
    single = (
        len(chunks) == 1 and submit.is_one_statement(first) and not client.hooks.wraps("insert")
    )
    if single and len(first) == 1:
        return [client.write("enqueue", _OneCall(first[0], token), connection, Mode.SINGLE)]

    def work(tx: Transaction) -> list[JobRecord]:
        records = []
        for chunk in chunks:
            records += submit.submit(tx, chunk, token=token)
        return records

    return client.write("enqueue", work, connection, Mode.SINGLE if single else Mode.WRITE)


class _OneCall(Mergeable[JobRecord]):
    def __init__(self, call: Call, token: int | None) -> None:
        self._call, self._token = call, token
        self.may_wait = call.unique_key is not None

    def __call__(self, tx: Transaction) -> JobRecord:
        return submit.submit(tx, [self._call], token=self._token)[0]

    @classmethod
    def together(cls, tx: Transaction, works: list[Self]) -> list[tuple[JobRecord, list[Event]]]:
        records = submit.submit(tx, [work._call for work in works], token=works[0]._token)
        # Each new job has one event, in order, if anybody listens.
        events = iter(tx.events)
        return [(it, [] if it.duplicate else list(islice(events, 1))) for it in records]
