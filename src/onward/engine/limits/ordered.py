"""Ordered keys. Only the first job of a key may start: the one that holds it, or else the oldest.

A job holds its key from its first claim until it ends, and in the history if it has failed.
"""

from collections.abc import Collection

from onward.database.sql import Sql
from onward.database.transaction import Transaction
from onward.engine.limits import permits
from onward.engine.limits.candidates import COLUMNS, Candidate

#: Parts of queries, for the ordered key in `given.name`.
FIRST = "FROM onward_jobs WHERE ordered_key = given.name ORDER BY holds_key DESC, id LIMIT 1"
FAILED_HOLDER = (
    "(SELECT id FROM onward_history WHERE holds_key AND ordered_key = given.name LIMIT 1)"
)

READY_FIRSTS = Sql(f"""
    SELECT {COLUMNS} FROM rows(:keys, name text) AS given each(job, SELECT * {FIRST})
    WHERE job.state = 'ready' AND {FAILED_HOLDER} IS NULL
""")
RELEASE_KEYS = Sql("""
    UPDATE onward_history SET holds_key = false WHERE id IN ids(:ids) AND holds_key = true
    RETURNING gates
""")


def ready_firsts(tx: Transaction, keys: list[str]) -> list[Candidate]:
    """The job that may start next under each of the keys that has one."""
    return [Candidate(*row) for row in tx.execute(READY_FIRSTS, {"keys": keys})] if keys else []


def release_keys(tx: Transaction, job_ids: Collection[int]) -> None:
    """These failed jobs will not be retried, so the keys that they hold go on without them."""
    if job_ids:
        permits.release(tx, tx.column(RELEASE_KEYS, {"ids": list(job_ids)}), ran=False)
