"""Retrying by hand: from history back to the live table, with errors and checkpoints kept."""

from collections.abc import Collection

from onward.database.sql import Sql
from onward.database.transaction import Transaction
from onward.engine import format1_keys
from onward.engine.batches import batches, cycles, dependencies, failed_parents
from onward.engine.lifecycle import archive, selection
from onward.engine.lifecycle.archive import KEPT_COLUMNS
from onward.engine.limits.wait_queues import NO_LINE, WOKEN_AT
from onward.engine.store import queries, wakeups
from onward.engine.workflows import checkpoints, children
from onward.errors import InvalidArgument, InvalidState, JobRunning, KeyHeld
from onward.records import JobRecord, State
from onward.tasks import keys

# Of several jobs with one unique key, the newest gets it. A job that was cancelled behind a failure
# keeps its delay and its expiry. Arguments that are stored apart may be too large to prefetch.
RESTORE = Sql(f"""
    INSERT INTO onward_jobs
        ({", ".join(KEPT_COLUMNS)}, run_at, expires, state, light, line, woken_at)
    SELECT {", ".join(KEPT_COLUMNS)}, CASE WHEN behind_failure THEN run_at ELSE {{now}} END,
           CASE WHEN behind_failure THEN expires END,
           'ready', args <> '' AND expires IS NULL AND NOT once, {NO_LINE}, {WOKEN_AT}
    FROM onward_history WHERE id IN ids(:ids) ORDER BY id DESC
    ON CONFLICT DO NOTHING RETURNING id, queue, batch_id, ordered_key
""")
REMOVE_FINISHED = Sql("DELETE FROM onward_history WHERE id IN ids(:ids)")
RUN_NOW = Sql("""
    UPDATE onward_jobs SET state = 'ready', run_at = {now}, expires = NULL
    WHERE id IN ids(:ids) RETURNING queue
""")
KEY_HOLDER = Sql("SELECT id FROM onward_jobs WHERE unique_key = :key")

RETRIABLE = (State.FAILED, State.CANCELLED, State.SCHEDULED)


def retry(tx: Transaction, job_id: int) -> JobRecord:
    """Give a failed or cancelled job new attempts, or end the wait of a scheduled one."""
    state = selection.lock_state(tx, job_id)
    if state is State.RUNNING:
        raise JobRunning(f"job {job_id} is running, so there is nothing to retry yet")
    if state is State.SUCCEEDED:
        raise InvalidState(f"job {job_id} has succeeded; enqueue a new job to run it again")
    if state is State.CANCELLED and waiting_for_retry(tx, [job_id]):
        raise InvalidState(
            f"job {job_id} was cancelled because a job that it comes after has failed; retry that "
            "job, which brings this one back"
        )
    if state in RETRIABLE and not retry_locked(tx, [job_id], state):
        key = queries.get(tx, job_id, brief=True).unique_key
        holder = "".join(f" {other}" for other in tx.column(KEY_HOLDER, {"key": key}))
        raise KeyHeld(
            f"job {job_id} cannot be retried now: the unfinished job{holder} holds its unique "
            f"key {keys.written(key or '')!r}; if that job waits for this one, as under an ordered "
            "key, cancel one of the two"
        )
    return queries.get(tx, job_id)


def retry_locked(tx: Transaction, job_ids: Collection[int], state: State) -> int:
    """Retry jobs that are in this state, except those that `retry` refuses. Returns how many."""
    if state is State.SCHEDULED:
        checkpoints.end_backoffs(tx, job_ids)
        queues = tx.column(RUN_NOW, {"ids": list(job_ids)})
        wakeups.signal_requeued(tx, queues)
        return len(queues)
    if state is State.CANCELLED:
        job_ids = set(job_ids) - waiting_for_retry(tx, job_ids)
    restored = _restore(tx, job_ids, state)
    dependants = failed_parents.lock_descendants(tx, restored)
    _restore_dependants(tx, dependants)
    if state is State.CANCELLED:
        # A parent of theirs may have failed meanwhile.
        archive.cancel_behind_failure(tx, failed_parents.behind_failure(tx, restored | dependants))
    if unsuccessful := children.to_retry(tx, restored):
        for child_state in State.FAILED, State.CANCELLED:
            retry_locked(tx, selection.lock_in_state(tx, unsuccessful, child_state), child_state)
    return len(restored)


def waiting_for_retry(tx: Transaction, job_ids: Collection[int]) -> set[int]:
    """Those of the jobs that were cancelled behind a failure, and still are behind one."""
    return failed_parents.behind_failure(tx, failed_parents.lock_marked(tx, job_ids))


def _restore_dependants(tx: Transaction, dependants: set[int]) -> None:
    marked = failed_parents.lock_marked(tx, dependants).keys()
    returning = marked - failed_parents.behind_failure(tx, marked)
    # One whose unique key has been taken cannot come back, so nothing may go on waiting for it.
    replaced = returning - _restore(tx, returning, State.CANCELLED)
    archive.cancel_waiting(tx, replaced | dependencies.descendants(tx, "job", replaced))


def _restore(tx: Transaction, job_ids: Collection[int], state: State) -> set[int]:
    """Returns the jobs that are back, which are all but those whose unique key is held."""
    if not job_ids:
        return set()
    marked = failed_parents.lock_marked(tx, job_ids) if state is State.CANCELLED else {}
    # Parents are locked before keys, in the same order as by an enqueue.
    waits = dependencies.look_up_again(tx, job_ids)
    format1_keys.respell_finished(tx, job_ids)
    rows = tx.execute(RESTORE, {"ids": list(job_ids)})
    restored = {job_id for job_id, *_ in rows}
    tx.execute(REMOVE_FINISHED, {"ids": list(restored)})
    children.note_retried(tx, restored)
    blocked = dependencies.relink(tx, {it: waits[it] for it in restored & waits.keys()})
    cycles.refuse_retried(tx, blocked)
    for job_id, _, _, ordered_key in rows:
        if ordered_key and job_id in blocked:
            _refuse_wait_for_later_job(tx, job_id, waits[job_id], restored)
    batches.count_ended(tx, [(batch_id, state) for _, _, batch_id, _ in rows if batch_id], step=-1)
    failed_parents.count(tx, [marked[job_id] for job_id in restored & marked.keys()], step=-1)
    wakeups.signal_requeued(tx, [queue for _, queue, *_ in rows])
    return restored


def _refuse_wait_for_later_job(
    tx: Transaction, job_id: int, wait: dependencies.Wait, restored: set[int]
) -> None:
    """A retried job goes ahead of the later ones with its ordered key, so it cannot await them."""
    # Without the parents that come back with it, or a chain would be searched once for each job.
    parents = {
        (kind, number)
        for (kind, number), status in wait.parents.items()
        if status != "met" and not (kind == "job" and number in restored)
    }
    try:
        cycles.refuse_awaited_by(tx, ("job", job_id), parents)
    except InvalidArgument:
        raise InvalidState(
            f"job {job_id} cannot be retried now: what it comes after waits for a later job with "
            "its ordered key, and neither would ever finish"
        ) from None
