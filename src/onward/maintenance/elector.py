"""One leader at a time. Each election has a higher term, so a former leader's writes fail."""

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import msgspec

from onward.clock import monotonic
from onward.database.database import Database
from onward.database.retry_policy import Abandoned, RetryPolicy
from onward.database.sql import Sql
from onward.database.transaction import Transaction

T = TypeVar("T")

TERM_LENGTH = 10.0
RENEW_EVERY = 2.5
TRANSACTION_DEADLINE = 5.0

_VACANT = """(
    expires_at < {now} OR NOT EXISTS (SELECT 1 FROM onward_workers AS it WHERE it.id = worker_id)
)"""
IS_VACANT = Sql(f"SELECT 1 FROM onward_leader WHERE id = 1 AND {_VACANT}")
TAKE_LEAD = Sql(f"""
    UPDATE onward_leader SET term = term + 1, worker_id = :worker, expires_at = {{now}} + :length
    WHERE id = 1 AND {_VACANT} RETURNING term
""")
RENEW = Sql("""
    UPDATE onward_leader SET worker_id = :worker, expires_at = {now} + :length
    WHERE id = 1 AND term = :term RETURNING term
""")
#: Finds no row once the term is over, so that a former leader's transaction is rolled back.
FENCE = Sql(
    "SELECT 1 FROM onward_leader WHERE id = 1 AND term = :term AND expires_at > {now} {lock}"
)


class Term(msgspec.Struct, frozen=True):
    number: int
    #: On `monotonic()`, and taken before the write, so it is never later than the database's.
    began: float


def elect(
    database: Database, worker_id: int, held: Term | None, retry_policy: RetryPolicy
) -> Term | None:
    began = monotonic()
    if held is not None and began - held.began < RENEW_EVERY:
        return held
    if held is None and not database.read(
        "find the leader", lambda tx: tx.execute(IS_VACANT), retry_policy
    ):
        return None
    parameters = {"worker": worker_id, "length": TERM_LENGTH, "term": held and held.number}
    statement = RENEW if held else TAKE_LEAD
    won = database.run(
        "lead", lambda tx: tx.column(statement, parameters), retry_policy=retry_policy
    )
    return Term(won[0], began) if won else None


def impatient(retry_policy: RetryPolicy, *, hooked: bool) -> RetryPolicy:
    """For maintenance that every worker does: it waits for no lock, and hooks have a deadline."""
    deadline = monotonic() + TRANSACTION_DEADLINE if hooked else None
    return replace(retry_policy, patient=False, deadline=deadline)


def bounded(
    database: Database,
    operation: str,
    work: Callable[[Transaction], T],
    term: Term | None,
    called_off: threading.Event,
) -> T:
    """One maintenance transaction: abandoned at its deadline, the term's end or shutdown."""
    deadline = monotonic() + TRANSACTION_DEADLINE
    if term is not None:
        deadline = min(deadline, term.began + TERM_LENGTH)
    retry_policy = RetryPolicy(
        give_up_after=0, background=True, patient=False, called_off=called_off, deadline=deadline
    )

    def fenced(tx: Transaction) -> T:
        result = work(tx)
        # Last, so that the lock keeps a successor out only for the moment until the commit.
        if term is not None and not tx.execute(FENCE, {"term": term.number}):
            raise Abandoned
        return result

    return database.run(operation, fenced, retry_policy=retry_policy)
