"""What a job's own options ask for in the commit that ends it: retention, and a failure handler."""

from collections.abc import Collection

from onward.database.sql import Sql
from onward.database.transaction import Transaction
from onward.engine import insert
from onward.engine.batches import dependencies
from onward.records import State
from onward.tasks.call import Call
from onward.tasks.job_options import for_failed_job, read_options

READ = Sql("""
    SELECT id, task, options, CASE WHEN holds_key THEN ordered_key END FROM onward_history
    WHERE id IN ids(:ids) ORDER BY id
""")
KEEP = Sql("""
    UPDATE onward_history SET keep_until = finished_at + given.seconds
    FROM rows(:rows, id bigint, seconds double precision) AS given
    WHERE same_row(onward_history, given.id)
""")


def apply(tx: Transaction, state: State, job_ids: Collection[int]) -> None:
    kept, handlers = [], {}
    for job_id, task, text, held_key in tx.execute(READ, {"ids": list(job_ids)}) if job_ids else ():
        stored = read_options(text)
        if state in stored.retention:
            kept.append((job_id, stored.retention[state]))
        # The running code comes first, so that a deploy also reaches the jobs that are stored.
        handler = tx.context.declared_options(task).on_failure or stored.on_failure
        if handler and state is State.FAILED:
            handlers[job_id] = for_failed_job(handler, job_id, held_key)
    if kept:
        tx.execute(KEEP, {"rows": kept})
    if handlers:
        _store_handlers(tx, handlers)


def _store_handlers(tx: Transaction, handlers: dict[int, Call]) -> None:
    calls = list(handlers.values())
    jobs = tx.context.hooks.insert(tx, calls, lambda: insert.insert(tx, calls, {}, {}))
    # The link keeps retention from deleting the failed job before its handler has read it. It is
    # stored as met, so the handler does not wait.
    tx.execute(dependencies.WATCH_FINISHED, {"ids": list(handlers)})
    links = [("job", failed, job.id, True) for failed, job in zip(handlers, jobs, strict=True)]
    tx.execute(dependencies.LINK, {"rows": links})
