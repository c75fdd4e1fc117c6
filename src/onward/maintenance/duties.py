"""The leader's duties, each as a series of small transactions."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TypeVar

import msgspec

from onward.client.client import Client
from onward.client.hooks.base import DeleteBeforeRequest
from onward.clock import monotonic
from onward.database.retry_policy import Abandoned
from onward.database.transaction import Transaction
from onward.engine import failure_groups, schedules
from onward.engine.batches import failed_parents
from onward.engine.changes import store
from onward.engine.lifecycle import archive, batch_actions, selection
from onward.engine.limits import recount
from onward.engine.workflows import children
from onward.maintenance import elector, retention
from onward.maintenance.elector import Term
from onward.maintenance.retention import Cursor, Group
from onward.records import State
from onward.tasks import checks
from onward.tasks.definition import Definition
from onward.tasks.retention import Retention

log = logging.getLogger("onward.maintenance")
T = TypeVar("T")

LARGEST_SWEEP = 10_000
#: After this many failures in a row the leader leaves the cleaning to its next pass.
MOST_FAILURES = 12
BATCHES_AT_ONCE = 200
MOST_EXPIRED = 10_000
#: The bounds of the seconds between two passes.
SHORTEST_INTERVAL, LONGEST_INTERVAL = 0.25, 30.0
#: How long after its `finished_at` a job's end may become visible.
LONGEST_COMMIT = 60.0
#: SQLite counts whole milliseconds, and a job that ended in this one is past a retention of 0.
HALF_A_MILLISECOND = 0.0005


class Policy(msgspec.Struct, frozen=True):
    retention: Retention
    batch_stalled_after: float
    batch_expires_after: float

    def interval(self, tasks: Iterable[Definition]) -> float:
        """A quarter of the shortest period, so that no duty is late by much."""
        periods = [self.batch_stalled_after, *self.retention.seconds_by_state().values()]
        periods += [seconds for task in tasks for seconds in task.options.retention.values()]
        return min(LONGEST_INTERVAL, max(min(periods) / 4, SHORTEST_INTERVAL))


class Leadership(msgspec.Struct):
    """`term` is None for `app.maintain()`, which relies on row locks to run beside a leader."""

    stopped: threading.Event
    term: Term | None = None


class PassState(msgspec.Struct):
    """What one pass of the duties leaves for the next."""

    #: How many jobs the cleaner takes at once.
    size: int = LARGEST_SWEEP
    #: Jobs that failed before this time have had their dependants checked.
    failures_checked_until: float = 0.0
    children_checked_until: children.Place = children.FIRST_PLACE

    def shrink(self) -> None:
        self.size = max(self.size // 4, 1)

    def grow(self, took: float) -> None:
        # Twice as many must still fit well within the deadline.
        if took < elector.TRANSACTION_DEADLINE / 4:
            self.size = min(self.size * 2, LARGEST_SWEEP)


class Duties:
    def __init__(
        self, client: Client, policy: Policy, leadership: Leadership, state: PassState
    ) -> None:
        self._client = client
        self._policy = policy
        self._leadership = leadership
        self._state = state

    def all(self) -> list[Iterator[None]]:
        """Each duty yields between its transactions, where the leader rests and renews its term."""
        return [
            self._check_failures(),
            self._group_failures(),
            self._check_children(),
            self._watch_batches(),
            self._clean_jobs(),
            self._clean_batches(),
            self._recount_permits(),
        ]

    def _run(self, operation: str, work: Callable[[Transaction], T]) -> T:
        term, stopped = self._leadership.term, self._leadership.stopped
        return elector.bounded(self._client.database, operation, work, term, stopped)

    def _now(self) -> float:
        return self._run("read the time", Transaction.now)

    def _goes_on_after_failure(self) -> bool:
        """A leader logs a failure and goes on. `app.maintain()` raises it to its caller."""
        return self._leadership.term is not None and not self._leadership.stopped.is_set()

    def _check_failures(self) -> Iterator[None]:
        """Cancel the members that processes of format 1 have left blocked behind a failed job."""
        now = self._now()
        find = partial(failed_parents.failed_since, since=self._state.failures_checked_until)
        failed = self._run("find failed parents", find)
        for start in range(0, len(failed), BATCHES_AT_ONCE):
            cancel = partial(_cancel_members_behind, failed[start : start + BATCHES_AT_ONCE])
            self._run("cancel blocked members", cancel)
            yield
        self._state.failures_checked_until = now - LONGEST_COMMIT

    def _group_failures(self) -> Iterator[None]:
        """Give a group to the jobs that processes of format 1 have failed."""
        before: int | None = checks.MAX_ID
        while before is not None:
            assign = partial(failure_groups.assign_missing, before=before)
            before = self._run("group failures", assign)
            yield

    def _check_children(self) -> Iterator[None]:
        """Wake the parents whose children were ended by processes of format 1."""
        found = True
        while found:
            check = partial(
                children.note_ended_by_format1, after=self._state.children_checked_until
            )
            found, self._state.children_checked_until = self._run("check children", check)
            yield

    def _watch_batches(self) -> Iterator[None]:
        age = self._policy.batch_stalled_after
        report = partial(batch_actions.report_stalled, age=age, limit=BATCHES_AT_ONCE)
        while stalled := self._run("report stalled batches", report):
            for batch_id in stalled:
                log.warning("batch %d is unsealed, and untouched for %g s", batch_id, age)
            yield
        yield from self._expire_batches(self._policy.batch_expires_after)

    def _expire_batches(self, age: float) -> Iterator[None]:
        find = partial(
            batch_actions.untouched, statement=batch_actions.STALLED, age=age, limit=MOST_EXPIRED
        )
        # One at a time, so that a batch whose dependant is held or refused stops no other.
        for batch in self._run("find expired batches", find):
            expire = partial(batch_actions.expire, batch_id=batch.id, age=age)
            detach = partial(batch_actions.detach_members, batch_id=batch.id)
            try:
                if self._run("remove an expired batch", expire):
                    log.warning("batch %d was never sealed, and has been removed", batch.id)
                    while self._run("detach jobs", detach):
                        yield
            except (Abandoned, Exception) as error:
                if not self._goes_on_after_failure():
                    raise
                log.warning("batch %d could not be removed yet: %s", batch.id, reason(error))
            yield

    def _clean_jobs(self) -> Iterator[None]:
        now = self._now() + HALF_A_MILLISECOND
        kept = self._policy.retention.seconds_by_state()
        cutoffs: dict[Group, float] = {None: now}
        cutoffs.update((State(state), now - seconds) for state, seconds in kept.items())
        cursors = dict.fromkeys(cutoffs, retention.START)
        failures = 0
        while cursors:
            size, began = self._state.size, monotonic()
            try:
                sweep = partial(self._sweep_once, cutoffs, cursors, size)
                cursors, failures = self._run("delete old jobs", sweep), 0
                self._state.grow(monotonic() - began)
            except (Abandoned, Exception) as error:
                self._state.shrink()
                failures += 1
                if failures == MOST_FAILURES or not self._goes_on_after_failure():
                    raise
                log.warning("the cleaner failed with %d jobs at once: %s", size, reason(error))
                if size == 1:
                    # A job that a hook refuses must not keep the later ones from being deleted.
                    step = partial(
                        retention.sweep_jobs, cutoffs=cutoffs, limit=1, cursors=cursors, skip=True
                    )
                    yield
                    _, cursors = self._run("pass over a job", step)
            yield

    def _sweep_once(
        self, cutoffs: dict[Group, float], cursors: dict[Group, Cursor], size: int, tx: Transaction
    ) -> dict[Group, Cursor]:
        remaining = None

        def standard() -> int:
            nonlocal remaining
            deleted, remaining = retention.sweep_jobs(tx, cutoffs, size, cursors)
            return deleted

        instants = {state: checks.moment(cutoff) for state, cutoff in cutoffs.items() if state}
        request = DeleteBeforeRequest(instants, size)
        deleted = self._client.hooks.around_count("delete_before", tx, request, standard)
        if remaining is None:
            # A hook has replaced the sweep, and only its count says whether more is left.
            return cursors if deleted >= size else {}
        return remaining

    def _clean_batches(self) -> Iterator[None]:
        self._run("forget schedules", schedules.forget_undeclared)
        self._run("forget changes", store.forget_old)
        kept = self._policy.retention.seconds_by_state().get(State.SUCCEEDED)
        if kept is None:
            return
        cutoff = self._now() + HALF_A_MILLISECOND - kept
        after: int | None = 0
        while after is not None:
            sweep = partial(
                retention.sweep_batches, cutoff=cutoff, limit=BATCHES_AT_ONCE, after=after
            )
            after = self._run("delete old batches", sweep)
            yield

    def _recount_permits(self) -> Iterator[None]:
        while self._run("forget unused limits", recount.remove_unused):
            yield
        self._run("recount permits", recount.correct)


def _cancel_members_behind(job_ids: list[int], tx: Transaction) -> None:
    failed = selection.lock_in_state(tx, job_ids, State.FAILED)
    archive.cancel_behind_failure(tx, failed_parents.lock_descendants(tx, failed))


def reason(error: BaseException) -> str:
    if isinstance(error, Abandoned):
        return "it passed its deadline or the leader's term"
    return f"{type(error).__name__}: {error}"
