"""Stores a run's end from inside the run, for integrations that announce it there."""

import logging
from typing import Any

from onward.client.job import Job
from onward.database.bridge import twin
from onward.database.transaction import Transaction
from onward.engine.lifecycle.outcomes import Cause
from onward.engine.store import live_jobs, queries
from onward.records import JobRecord
from onward.workflows.running_job import current_job

log = logging.getLogger("onward.job")


def check_result(result: Any) -> None:
    """Raise whatever would fail the running job if its task returned this now."""
    job = current_job()
    job._check_end()
    if job._run.bulk:
        job._run.bulk.take_results(result)
    elif result is not None:
        job._run.definition.signature.result.dump(result, "the result")


def store_outcome(result: Any = None, *, error: BaseException | None = None) -> Job[Any] | None:
    """Store now what the task is about to return or raise, which it must then do.

    Returns the job as it then is, or None if storing is left to the worker: after a snooze, an
    interruption or a fault of the database, and in a bulk task.
    """
    # Imported here, since `from onward import *` must not load asyncio.
    from onward.worker.completer import write_outcomes
    from onward.worker.failures import record_error

    job = current_job()
    run = job._run
    if run.bulk:
        return None
    if error is None:
        job._check_end()
        if result is not None:
            run.result = run.definition.signature.result.dump(result, "the result")
    else:
        record_error(run, error)
        if run.outcome is None or run.outcome.cause is not Cause.ERROR:
            return None

    def work(tx: Transaction) -> JobRecord | None:
        live_jobs.lock(tx, [job.id])
        written, _ = write_outcomes(tx, [run])
        return queries.get(tx, job.id) if written or run.completed else None

    try:
        record = run.client.database.run("finish a job", work)
    except Exception as fault:
        # The worker never gives up, and knows what to do about a hook that raises.
        log.warning("the end of %s could not be stored at once: %s", run.label, fault)
        return None
    run.completed |= record is not None
    return None if record is None else run.client.job(record)


astore_outcome = twin(store_outcome)
