"""Stored steps and cursors. A save locks its job under the claim, so no stale run can make one.

A wait is a step too, which is unfinished until the wait is met.
"""

from collections.abc import Collection, Sequence
from typing import Any, Literal, NamedTuple

import msgspec

from onward.database.sql import Row, Sql
from onward.database.transaction import Transaction
from onward.errors import JobLost
from onward.tasks.call import as_text

Kind = Literal["step", "cursor"]
#: The method that made a step. "retry" is an ordinary step between two of its attempts.
WaitKind = Literal["sleep", "receive", "call", "gather", "start", "retry"]
#: The names of the steps around a checkpoint, outermost first, and then its own.
Path = tuple[str, ...]


class Checkpoint(msgspec.Struct, gc=False):
    kind: Kind
    name: str
    #: JSON. None for a step that has no result.
    value: str | None
    #: Empty if format 1 stored it.
    path: Path
    wait: WaitKind | None = None
    topic: str | None = None
    deadline: float | None = None
    #: What the step last raised, and how many of its own attempts that has spent.
    error: str | None = None
    failures: int = 0
    #: Whether the task has gone on without a result. With an error, that is the step's outcome.
    passed: bool | int = False
    started_at: float | None = None
    saved_at: float = 0.0
    #: Its place among the job's saves, which their times are too coarse to tell.
    turn: int = 0

    @property
    def has_failed(self) -> bool:
        return bool(self.passed and self.error)

    @property
    def has_ended(self) -> bool:
        return self.value is not None or self.has_failed


class Save(NamedTuple):
    job_id: int
    claim: int
    checkpoint: Checkpoint
    #: Seconds since the step began.
    took: float = 0.0


#: The errors and the crashes that count against a job's budgets.
Failures = tuple[int, int]
NO_FAILURES: Failures = (0, 0)

_COLUMNS = "job_id, kind, name, value, path, started_at, saved_at, turn"
# The usual save changes nothing about the job, and so is this one statement.
SAVE = Sql(f"""
    INSERT INTO onward_checkpoints ({_COLUMNS}, wait, topic, deadline, error, failures, passed)
    SELECT id, CAST(:kind AS text), CAST(:name AS text), CAST(:value AS text), CAST(:path AS text),
           {{now}} - CAST(:took AS double precision), {{now}}, CAST(:turn AS integer),
           CAST(:wait AS text), CAST(:topic AS text), CAST(:deadline AS double precision),
           CAST(:error AS text), CAST(:step_failures AS integer), CAST(:passed AS boolean)
    FROM onward_jobs
    WHERE id = :id AND claim = :claim AND checkpointed
      AND failures = coalesce(:failures, failures) AND crashes = coalesce(:crashes, crashes)
    {{lock}}
    ON CONFLICT (job_id, kind, name) DO UPDATE
    SET value = coalesce(excluded.value, onward_checkpoints.value), path = excluded.path,
        wait = CASE WHEN onward_checkpoints.value IS NULL THEN excluded.wait
                    ELSE onward_checkpoints.wait END,
        saved_at = excluded.saved_at, topic = excluded.topic, deadline = excluded.deadline,
        error = excluded.error, failures = excluded.failures, passed = excluded.passed,
        turn = excluded.turn
    RETURNING (SELECT cancelling FROM onward_jobs WHERE id = :id), {{transaction_id}}, {{writer_id}}
""")
UPDATE_JOB = Sql("""
    UPDATE onward_jobs
    SET checkpointed = true, progress = coalesce(:progress, progress),
        failures = coalesce(:failures, failures), crashes = coalesce(:crashes, crashes)
    WHERE id = :id AND claim = :claim
""")
LOCK_JOB = Sql("""
    UPDATE onward_jobs SET checkpointed = true WHERE id = :id AND claim = :claim RETURNING {now}
""")


def _insert_group(condition: str) -> str:
    return f"""
        INSERT INTO onward_checkpoints ({_COLUMNS})
        SELECT job.id, given.kind, given.name, given.saved, given.path, {{now}} - took, {{now}},
               given.turn
        FROM rows(:rows, job_id bigint, job_claim bigint, kind text, name text, saved text,
                  path text, took double precision, turn integer) AS given
        each(job, SELECT id FROM onward_jobs WHERE id = given.job_id AND claim = given.job_claim
                  AND checkpointed AND {condition} {{skip_locked}})
        WHERE true ON CONFLICT (job_id, kind, name)
    """


SAVE_GROUP = Sql(f"""
    {_insert_group("failures = 0 AND crashes = 0 AND NOT cancelling")} DO UPDATE
    SET value = excluded.value, path = excluded.path, saved_at = excluded.saved_at, passed = false,
        turn = excluded.turn
    RETURNING job_id, (SELECT claim FROM onward_jobs WHERE id = job_id), kind, name
""")
SAVE_STARTS = Sql(f"{_insert_group('true')} DO NOTHING")
_FREE_JOBS = """at_rows(
    SELECT {row_id} FROM onward_jobs WHERE id IN ids(:ids) AND claim IN ids(:claims) {skip_locked}
)"""
NOTE_PROGRESS = Sql(f"""
    UPDATE onward_jobs SET checkpointed = true, failures = 0, crashes = 0 WHERE {_FREE_JOBS}
""")
NOTE_STARTS = Sql(f"UPDATE onward_jobs SET checkpointed = true WHERE {_FREE_JOBS}")

_UNFINISHED = "job_id IN ids(:ids) AND kind = 'step' AND value IS NULL AND NOT passed"
FORGET_STEPS = Sql(f"DELETE FROM onward_checkpoints WHERE {_UNFINISHED} AND wait IS NULL")
# A wait that the code does reach again keeps its deadline and its children.
PASS_WAITS = Sql(f"UPDATE onward_checkpoints SET passed = true, error = NULL WHERE {_UNFINISHED}")
END_BACKOFFS = Sql(f"""
    UPDATE onward_checkpoints SET deadline = {{now}} WHERE {_UNFINISHED} AND wait = 'retry'
""")
CLEAR_VALUE = Sql("""
    UPDATE onward_checkpoints SET value = NULL WHERE job_id = :id AND kind = 'step' AND name = :name
""")
REMOVE = Sql("DELETE FROM onward_checkpoints WHERE job_id IN ids(:ids)")

_SELECT = f"SELECT {', '.join(Checkpoint.__struct_fields__)} FROM onward_checkpoints"
LOAD = Sql(f"{_SELECT} WHERE job_id = :id")
READ = Sql(f"{_SELECT} WHERE job_id = :id AND kind = :kind AND name = :name")
FAILURES = Sql("SELECT failures, crashes FROM onward_jobs WHERE id = :id")

_read_path = msgspec.json.Decoder(Path).decode


class SaveResult(NamedTuple):
    cancelling: bool
    #: The transaction that made the save, and the savepoint in it, if the database tells.
    transaction: int | None
    writer: int | None


def lost(job_id: int) -> JobLost:
    return JobLost(f"job {job_id} no longer belongs to this run; roll back what it has written")


def lock_job(tx: Transaction, job_id: int, claim: int) -> float:
    """Lock the job of a run that is about to store something. Returns the time."""
    for (now,) in tx.execute(LOCK_JOB, {"id": job_id, "claim": claim}):
        return float(now)
    raise lost(job_id)


def save(
    tx: Transaction, given: Save, failures: Failures | None, progress: str | None = None
) -> SaveResult:
    """Store a checkpoint, and with it the job's failures and progress, where they are given."""
    errors, crashes = failures or (None, None)
    checkpoint = given.checkpoint
    parameters = msgspec.structs.asdict(checkpoint) | {
        "id": given.job_id,
        "claim": given.claim,
        "took": given.took,
        "path": as_text(checkpoint.path),
        "step_failures": checkpoint.failures,
        "passed": bool(checkpoint.passed),
        "failures": errors,
        "crashes": crashes,
        "progress": progress,
    }
    saved = tx.execute(SAVE, parameters) if progress is None else None
    if not saved:
        tx.execute(UPDATE_JOB, parameters)
        saved = tx.execute(SAVE, parameters)
    for row in saved:
        return SaveResult(*row)
    raise lost(given.job_id)


def save_group(tx: Transaction, saves: Sequence[Save], firsts: Sequence[Save]) -> list[bool]:
    """Store values of many jobs, waiting for no lock. Says for each whether it was stored.

    `firsts` are the saves among them that are their run's first progress.
    """
    if firsts:
        tx.execute(NOTE_PROGRESS, _jobs_of(firsts))
    stored = set(tx.execute(SAVE_GROUP, _rows_of(saves)))
    return [(job, claim, it.kind, it.name) in stored for job, claim, it, _ in saves]


def save_starts(tx: Transaction, starts: Sequence[Save]) -> None:
    """Note that steps are under way, unless more is stored of them or their job is locked."""
    tx.execute(NOTE_STARTS, _jobs_of(starts))
    tx.execute(SAVE_STARTS, _rows_of(starts))


def _jobs_of(saves: Sequence[Save]) -> dict[str, Any]:
    return {"ids": [it.job_id for it in saves], "claims": [it.claim for it in saves]}


def _rows_of(saves: Sequence[Save]) -> dict[str, Any]:
    return {
        "rows": [
            (job_id, claim, it.kind, it.name, it.value, as_text(it.path), took, it.turn)
            for job_id, claim, it, took in saves
        ]
    }


def forget_unfinished(tx: Transaction, job_id: int) -> None:
    """Let the job succeed without reaching the steps that it has left unfinished."""
    for statement in FORGET_STEPS, PASS_WAITS:
        tx.execute(statement, {"ids": [job_id]})


def end_backoffs(tx: Transaction, job_ids: Collection[int]) -> None:
    tx.execute(END_BACKOFFS, {"ids": list(job_ids)})


def clear_value(tx: Transaction, job_id: int, name: str) -> None:
    tx.execute(CLEAR_VALUE, {"id": job_id, "name": name})


def remove(tx: Transaction, job_ids: Collection[int]) -> None:
    tx.execute(REMOVE, {"ids": list(job_ids)})


def failures(tx: Transaction, job_id: int) -> Failures:
    return next(iter(tx.execute(FAILURES, {"id": job_id})), NO_FAILURES)


def load(tx: Transaction, job_id: int) -> list[Checkpoint]:
    found = map(_checkpoint, tx.execute(LOAD, {"id": job_id}))
    return sorted(found, key=lambda checkpoint: (checkpoint.turn, checkpoint.saved_at))


def read(tx: Transaction, job_id: int, kind: Kind, name: str) -> Checkpoint | None:
    rows = tx.execute(READ, {"id": job_id, "kind": kind, "name": name})
    return _checkpoint(rows[0]) if rows else None


def read_cursor(tx: Transaction, job_id: int, name: str) -> str | None:
    cursor = read(tx, job_id, "cursor", name)
    return cursor.value if cursor else None


def _checkpoint(row: Row) -> Checkpoint:
    kind, name, value, path, *rest = row
    return Checkpoint(kind, name, value, _read_path(path or "[]"), *rest)
