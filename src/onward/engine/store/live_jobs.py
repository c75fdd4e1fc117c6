"""Locking unfinished jobs, to decide what becomes of them."""

from collections.abc import Collection, Mapping

import msgspec

from onward.database.sql import Sql
from onward.database.transaction import Transaction


class LiveJob(msgspec.Struct, gc=False):
    id: int
    claim: int
    state: str
    task: str
    queue: str
    batch_id: int | None
    limits: str | None = msgspec.field(name="gates")
    blockers: int
    attempt: int
    failures: int
    crashes: int
    resumptions: int
    once: bool
    cancelling: bool
    #: They may be large, so `lock` leaves this None. To add an error, use `lock_free`.
    errors: str | None
    worker_id: int | None
    started_at: float | None
    first_started_at: float | None


# Only the id is in the condition: with a state there, stale statistics can pick that state's
# index and read all of it.
_SELECT = f"""
    SELECT {", ".join(LiveJob.__struct_encode_fields__)} FROM onward_jobs
    WHERE id IN ids(:ids) ORDER BY id
"""
LOCK = Sql(_SELECT.replace("errors", "NULL") + "{lock}")
LOCK_FREE = Sql(_SELECT + "{skip_locked}")
LONGEST_WAIT = Sql("SELECT {now} - min(run_at) FROM onward_jobs WHERE id IN ids(:ids)")
CLAIMS = Sql("SELECT id, claim FROM onward_jobs WHERE id IN ids(:ids)")
SET_ERRORS = Sql("""
    UPDATE onward_jobs SET errors = given.errors FROM rows(:rows, id bigint, errors text) AS given
    WHERE same_row(onward_jobs, given.id)
""")


def lock(tx: Transaction, job_ids: Collection[int]) -> list[LiveJob]:
    return _read(tx, LOCK, job_ids)


def lock_free(tx: Transaction, job_ids: Collection[int]) -> list[LiveJob]:
    """Like `lock`, but skips the jobs that another transaction has locked."""
    return _read(tx, LOCK_FREE, job_ids)


def claims(tx: Transaction, job_ids: Collection[int]) -> set[tuple[int, int]]:
    """The id and claim of those of the jobs that are unfinished. It takes no lock."""
    return set(tx.execute(CLAIMS, {"ids": list(job_ids)})) if job_ids else set()


def set_errors(tx: Transaction, errors: Mapping[int, str]) -> None:
    if errors:
        tx.execute(SET_ERRORS, {"rows": list(errors.items())})


def longest_wait(tx: Transaction, job_ids: list[int]) -> float:
    """The seconds since the first of the jobs came due."""
    return float(tx.column(LONGEST_WAIT, {"ids": job_ids})[0] or 0)


def _read(tx: Transaction, statement: Sql, job_ids: Collection[int]) -> list[LiveJob]:
    rows = tx.execute(statement, {"ids": list(job_ids)}) if job_ids else []
    return [LiveJob(*row) for row in rows]
