"""Retrying by hand: from history back to the live table, with errors and checkpoints kept."""

from onward.database.sql import Sql
from onward.database.transaction import Transaction
from onward.errors import InvalidState, JobRunning, KeyHeld
from onward.jobs import batches, dependencies, live, messages, queries
from onward.jobs.ending import KEPT_COLUMNS
from onward.jobs.records import JobRecord, State

LOCK_FINISHED = Sql("SELECT state, batch_id FROM onward_history WHERE id = :id {lock}")
REVIVE = Sql(f"""
    INSERT INTO onward_jobs ({", ".join(KEPT_COLUMNS)}, run_at, blockers, state)
    SELECT {", ".join(KEPT_COLUMNS)}, {{now}}, CAST(:blockers AS integer), CAST(:state AS text)
    FROM onward_history WHERE id = :id
    ON CONFLICT DO NOTHING RETURNING id
""")
REMOVE_FINISHED = Sql("DELETE FROM onward_history WHERE id = :id")
RUN_NOW = Sql("UPDATE onward_jobs SET state = 'ready', run_at = {now} WHERE id = :id")
KEY_HOLDER = Sql("SELECT id FROM onward_jobs WHERE unique_key = :key")


def retry(tx: Transaction, job_id: int) -> JobRecord:
    """Give a failed or cancelled job new attempts, or end the wait of a scheduled one."""
    batches.lock_before_members(tx, [job_id])
    for job in live.lock(tx, [job_id]):
        if job.state == State.RUNNING:
            raise JobRunning(f"job {job_id} is running, so there is nothing to retry yet")
        if job.state == State.SCHEDULED:
            tx.execute(RUN_NOW, {"id": job_id})
        break
    else:
        for state, batch_id in tx.execute(LOCK_FINISHED, {"id": job_id}):
            _revive(tx, job_id, State(state), batch_id)
    record = queries.get(tx, job_id)
    messages.signal_requeued(tx, [record.queue])
    return record


def _revive(tx: Transaction, job_id: int, state: State, batch_id: int | None) -> None:
    if state is State.SUCCEEDED:
        raise InvalidState(f"job {job_id} has succeeded; enqueue a new job to run it again")
    blockers = dependencies.relink(tx, job_id)
    revived = {"id": job_id, "blockers": blockers, "state": "blocked" if blockers else "ready"}
    if not tx.execute(REVIVE, revived):
        key = queries.get(tx, job_id).unique_key
        holder = "".join(f" {other}" for other in tx.column(KEY_HOLDER, {"key": key}))
        raise KeyHeld(
            f"job {job_id} cannot be retried now: the unfinished job{holder} holds its unique "
            f"key {key!r}"
        )
    tx.execute(REMOVE_FINISHED, {"id": job_id})
    if batch_id is not None:
        batches.count_ended(tx, [(batch_id, state)], step=-1)
