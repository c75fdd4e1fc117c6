"""Passes a claim through the app's hooks, and deals with the jobs that they leave out or refuse."""

import logging
from collections.abc import Callable
from functools import partial

from onward.client.client import Client
from onward.client.hooks.base import ClaimRequest
from onward.database.retry_policy import RetryPolicy
from onward.database.transaction import Transaction
from onward.engine.claiming import claim
from onward.engine.claiming.claim import Claimed, Request
from onward.engine.lifecycle import completion
from onward.engine.lifecycle.outcomes import Cause, Outcome
from onward.worker.failures import describe
from onward.worker.slots import START_WITHIN

log = logging.getLogger("onward.worker")

#: How long a job waits after a hook has raised over its claim.
REFUSED_WAIT = 5.0
_LEFT_OUT = Outcome(Cause.GIVEN_BACK, wait=START_WITHIN)


class Refused(Exception):
    """A hook raised over a claim of these jobs."""

    def __init__(self, jobs: list[Claimed], error: Exception) -> None:
        self.jobs, self.error = jobs, error


def through_hooks(
    client: Client,
    request: Request,
    standard: Callable[[Transaction], list[Claimed]],
    tx: Transaction,
) -> list[Claimed]:
    if not client.hooks.wraps("claim"):
        return standard(tx)
    jobs: list[Claimed] = []

    def take() -> list[Claimed]:
        jobs.extend(standard(tx))
        return jobs

    kept = client.hooks.claim(tx, ClaimRequest([request.queue], request.limit), take)
    if left_out := [(job.id, request.claim, _LEFT_OUT) for job in jobs if job.id not in kept]:
        completion.complete_runs(tx, [], left_out)
    return [job for job in jobs if job.id in kept]


def postpone_refused(client: Client, refusal: Exception, retry_policy: RetryPolicy) -> None:
    """Put off the one job of a refused claim, or it would hold up its queue."""
    if not isinstance(refusal, Refused):
        raise refusal
    job_id, error = refusal.jobs[0].id, refusal.error
    log.error("the claim of job %d was refused by a hook", job_id, exc_info=error)
    message, details = describe(error, error)
    postpone = partial(
        claim.postpone,
        job_id=job_id,
        wait=REFUSED_WAIT,
        message=f"its claim was refused by a hook: {message}",
        traceback=details,
    )
    client.database.run("postpone a job", postpone, retry_policy=retry_policy)
