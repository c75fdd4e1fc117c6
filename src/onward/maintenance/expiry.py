"""Cancels the jobs that have waited past `expires`. One that is claimed late cancels itself."""

import logging
import math
from functools import partial

from onward.client.client import Client
from onward.database.retry import RowHeld
from onward.database.retry_policy import RetryPolicy
from onward.database.sql import Sql
from onward.database.transaction import Transaction
from onward.engine.bisection import bisect_failures
from onward.engine.lifecycle import archive
from onward.engine.lifecycle.outcomes import EXPIRED
from onward.engine.store import live_jobs
from onward.errors import DatabaseUnavailable
from onward.maintenance import elector
from onward.records import with_error

log = logging.getLogger("onward.maintenance")

GROUP = 500
#: Seconds until the next try, if other transactions hold all the expired jobs.
HELD_WAIT = 1.0

MAY_EXPIRE = "expires IS NOT NULL AND state <> 'blocked' AND state <> 'running'"
NEXT = Sql(f"""
    SELECT id, run_at + expires - {{now}} FROM onward_jobs WHERE {MAY_EXPIRE}
    ORDER BY run_at + expires LIMIT :limit
""")
# `concat` hides the state from the planner, which would otherwise read that state's whole index.
LOCK_EXPIRED = Sql("""
    SELECT id, errors FROM onward_jobs
    WHERE id IN ids(:ids) AND concat(state, '') IN ('ready', 'scheduled')
      AND run_at + expires < {now} {skip_locked}
""")


def cancel_expired(client: Client, retry_policy: RetryPolicy) -> float:
    """Cancel one group. Returns the seconds until it is worth calling again."""
    database, cancelled = client.database, 0
    found = database.read(
        "find expired jobs", lambda tx: tx.execute(NEXT, {"limit": GROUP}), retry_policy
    )
    expired = [job_id for job_id, left in found if left < 0]
    if not expired:
        return float(found[0][1]) + 0.001 if found else math.inf

    def attempt(group: list[int]) -> None:
        nonlocal cancelled
        # The end of a batch inserts its callbacks.
        bounded = elector.impatient(retry_policy, hooked=client.hooks.wraps("insert"))
        cancelled += database.run("expire jobs", partial(_cancel, group), retry_policy=bounded)

    def failed(job_id: int, error: Exception) -> None:
        if isinstance(error, DatabaseUnavailable):
            raise error
        if not isinstance(error, RowHeld):
            log.error("job %d has expired, and could not be cancelled yet", job_id, exc_info=error)

    bisect_failures(expired, attempt, failed)
    return 0.0 if cancelled else HELD_WAIT


def _cancel(job_ids: list[int], tx: Transaction) -> int:
    now = tx.now()
    errors = {
        job_id: with_error(stored, 0, now, EXPIRED, EXPIRED)
        for job_id, stored in tx.execute(LOCK_EXPIRED, {"ids": job_ids})
    }
    live_jobs.set_errors(tx, errors)
    archive.cancel_waiting(tx, list(errors))
    return len(errors)
