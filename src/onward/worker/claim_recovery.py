"""Finds jobs that the database shows as running under this worker, and that it is not running."""

from onward.client.client import Client
from onward.clock import monotonic
from onward.database.retry_policy import RetryPolicy
from onward.database.transaction import Transaction
from onward.engine.claiming import claim
from onward.engine.claiming.claim import Request
from onward.engine.lifecycle import completion
from onward.engine.lifecycle.outcomes import Cause, Outcome
from onward.maintenance import rescue
from onward.workflows.run import Run

#: A claim whose reply was lost may still be committed this much later.
UNCONFIRMED_FOR = 900.0
RECHECK_EVERY = 1.0


class ClaimRecovery:
    """Only the thread that claims may use it, so that no claim is in flight meanwhile."""

    def __init__(self, client: Client, held: set[Run], retry_policy: RetryPolicy) -> None:
        self._client = client
        self._held = held
        self._retry_policy = retry_policy
        #: The worker's id and the time of each claim that failed, and may yet have committed.
        self._unconfirmed: dict[int, tuple[int, float]] = {}
        #: Zero until they have been looked for once.
        self._check_at = 0.0
        self._audited_at = monotonic()

    def note_unconfirmed(self, request: Request) -> None:
        if request.claim:
            self._unconfirmed[request.claim] = request.worker_id, monotonic()
            self._check_at = 0

    def has_unchecked_claims(self) -> bool:
        return bool(self._unconfirmed) and not self._check_at

    def give_back_unconfirmed(self) -> None:
        """Give back the jobs of claims that were committed, but never reached the slots."""
        now = monotonic()
        if not self._unconfirmed or now < self._check_at:
            return
        by_worker: dict[int, list[int]] = {}
        for number, (worker_id, _) in self._unconfirmed.items():
            by_worker.setdefault(worker_id, []).append(number)

        def work(tx: Transaction) -> None:
            for worker_id, numbers in by_worker.items():
                claimed = claim.under_claims(tx, worker_id, numbers)
                given_back = [(*run, Outcome(Cause.GIVEN_BACK)) for run in claimed]
                completion.complete_runs(tx, [], given_back)

        self._check_at = now + RECHECK_EVERY
        self._client.database.run("reconcile claims", work, retry_policy=self._retry_policy)
        self._unconfirmed = {
            number: it for number, it in self._unconfirmed.items() if now - it[1] < UNCONFIRMED_FOR
        }

    def recover_lost_ends(self, worker_id: int, *, every: float) -> None:
        """A failover can undo a job's end, and nobody else takes a job from a live worker."""
        if monotonic() - self._audited_at < every:
            return
        self._audited_at = monotonic()
        # Read before the query, or a run that ends in between would look lost.
        held = {(run.job.id, run.claim) for run in list(self._held)}
        rescue.take_back(
            self._client,
            worker_id,
            Outcome(Cause.WORKER_DIED, "the database lost this run's end, as in a failover"),
            self._retry_policy,
            only=lambda run: run not in held and run[1] not in self._unconfirmed,
        )
