"""Stores how runs ended: the first at once, and all that ended meanwhile in the next commit."""

import logging
import math
from collections import deque
from collections.abc import Callable
from dataclasses import replace

from onward.client.client import Client
from onward.clock import monotonic
from onward.database.dialect import TooLarge
from onward.database.retry import RowHeld
from onward.database.transaction import Transaction
from onward.engine.batches import batches
from onward.engine.bisection import bisect_failures
from onward.engine.lifecycle import completion
from onward.engine.lifecycle.outcomes import Cause, Outcome
from onward.engine.store import live_jobs, wakeups
from onward.errors import DatabaseError
from onward.worker import hook_deadline
from onward.worker.failures import describe
from onward.worker.hook_deadline import HookTimeout
from onward.worker.job_log import JobLog
from onward.worker.loop import Loop
from onward.worker.prefetch import Prefetch
from onward.workflows.run import Run

log = logging.getLogger("onward.worker")

LARGEST_GROUP = 2_000
GROUP_CHARACTERS = 32_000_000
FIRST_RETRY, LONGEST_RETRY = 0.002, 0.5
#: A job fails once a hook has refused its end this often, which takes about two seconds.
HOOK_TRIES = 12
#: A hook that hangs holds up every other job's end, so a timeout counts as half the tries.
TRIES_A_TIMEOUT = HOOK_TRIES // 2


class Completer(Loop):
    role = "completer"

    def __init__(
        self,
        client: Client,
        context: str,
        held: set[Run],
        prefetch: Prefetch,
        on_written: Callable[[], None],
    ) -> None:
        super().__init__(context)
        self.retry_policy = replace(self.retry_policy, patient=False)
        self.ended: deque[Run] = deque()
        self._client = client
        self._held = held
        self._prefetch = prefetch
        self._on_written = on_written
        self._job_log = JobLog()
        self._postponed: list[Run] = []
        self._retry_at = math.inf
        self._retry_after = FIRST_RETRY
        self._asleep = True

    def add(self, run: Run) -> None:
        if run.bulk is None:
            self.ended.append(run)
        else:
            self.ended.extend(run.bulk.settle())
            run.bulk = None  # Or the cycle would keep the arguments in memory.
        if self._asleep:
            self._asleep = False
            self.wake()

    def run_once(self) -> float:
        group = self._gather()
        if group:
            self._write_group(group)
        if monotonic() >= self._retry_at:
            self._retry_postponed()
        if not self.ended:
            self._asleep = True
        # Asked again, since a run that was added just before the flag was set has woken nobody.
        if self.ended:
            return 0
        return min(self._retry_at - monotonic(), self._job_log.summarize())

    def _gather(self) -> list[Run]:
        group = []
        size = 0
        for _ in range(min(len(self.ended), LARGEST_GROUP)):
            run = self.ended.popleft()
            group.append(run)
            if run.result:
                size += len(run.result)
                if size > GROUP_CHARACTERS:
                    break
        return group

    def _retry_postponed(self) -> None:
        runs, self._postponed, self._retry_at = self._postponed, [], math.inf
        self._retry_after = min(self._retry_after * 2, LONGEST_RETRY)
        try:
            while runs:
                group, runs = runs[:LARGEST_GROUP], runs[LARGEST_GROUP:]
                self._write_group(group)
        finally:
            if runs:
                self._postpone(runs)
        if not self._postponed:
            self._retry_after = FIRST_RETRY

    def _postpone(self, runs: list[Run]) -> None:
        self._postponed += runs
        self._retry_at = min(self._retry_at, monotonic() + self._retry_after)

    def _write_group(self, group: list[Run]) -> None:
        try:
            self._prefetch.learn(group)
            bisect_failures(group, self._write, self._failed)
        except BaseException:
            # Whatever a hook raised, no outcome is dropped.
            self._postpone(list(self._held.intersection(group).difference(self._postponed)))
            raise
        self._on_written()

    def _write(self, group: list[Run]) -> None:
        tries: list[tuple[Transaction, set[int]]] = []

        def work(tx: Transaction) -> tuple[set[int], list[Run]]:
            written, locked = write_outcomes(tx, group)
            # An earlier try may have committed and lost its reply. Its events are then still to be
            # emitted, together with any that it took over from the tries before it.
            for earlier, ids in reversed(tries):
                unexplained = ids.isdisjoint(written)
                if (
                    earlier.id
                    and unexplained
                    and tx.dialect.transaction_status(tx, earlier.id) == "committed"
                ):
                    tx.events[:0] = earlier.events
                    written |= ids
                    break
            tx.dialect.transaction_id(tx)  # Sets `tx.id`, by which a later try asks about this one.
            tries.append((tx, written))
            return written, locked

        database, hooks = self._client.database, self._client.hooks
        # The end of a batch's last job inserts its callbacks.
        if hooks.wraps("complete") or hooks.wraps("insert"):
            written, locked = hook_deadline.run(database, "finish jobs", work, self.retry_policy)
        else:
            written, locked = database.run("finish jobs", work, retry_policy=self.retry_policy)
        if locked:
            self._postpone(locked)
            group = list(set(group).difference(locked))
        self._held.difference_update(group)
        self._job_log.note(group, written)

    def _failed(self, run: Run, error: Exception) -> None:
        if not isinstance(error, RowHeld):
            is_first = not run.failed_writes
            run.failed_writes += TRIES_A_TIMEOUT if isinstance(error, HookTimeout) else 1
            if is_first:
                log.error(
                    "the end of %s could not be stored yet: %s",
                    run.label,
                    error,
                    exc_info=None if isinstance(error, DatabaseError) else error,
                )
            hooked = self._client.hooks.wraps("complete")
            is_hopeless = isinstance(error, TooLarge) or (
                hooked and run.failed_writes >= HOOK_TRIES
            )
            if is_hopeless and self._fail_without_hook(run, error):
                return
        self._postpone([run])

    def _fail_without_hook(self, run: Run, error: Exception) -> bool:
        """A job whose end cannot be stored fails where it can be seen, rather than run for ever."""
        message, details = describe(error, error)
        by = "the database" if isinstance(error, TooLarge) else "a hook"
        outcome = Outcome(Cause.ERROR, f"its end was refused by {by}: {message}", details)
        report = (run.job.id, run.claim, outcome)
        try:
            written = self._client.database.run(
                "fail a job",
                lambda tx: completion.complete_runs(tx, [], [report], hooked=False),
                retry_policy=self.retry_policy,
            )
        except Exception:
            return False
        if written:
            self._held.discard(run)
        return bool(written)


def write_outcomes(tx: Transaction, group: list[Run]) -> tuple[set[int], list[Run]]:
    """Returns the ids that were written, and the runs whose rows another transaction holds."""
    busy = batches.held_by_others(tx, {run.job.batch_id for run in group if run.job.batch_id})
    free = [run for run in group if run.job.batch_id not in busy] if busy else group
    completion.set_progress(
        tx, {(run.job.id, run.claim): run.progress for run in free if run.progress}
    )
    written = completion.complete_runs(
        tx,
        [(run.job.id, run.claim, run.result) for run in free if not run.outcome],
        [(run.job.id, run.claim, run.outcome) for run in free if run.outcome],
    )
    if len(written) == len(group):
        return written, []
    # One job may be here twice, under a lost claim and a new one, so the claims decide.
    still_ours = live_jobs.claims(tx, [run.job.id for run in group])
    wakeups.signal_ended(tx, "job", [run.job.id for run in group if run.completed])
    return written, [run for run in group if (run.job.id, run.claim) in still_ours]
