"""Gathers the claimed jobs of bulk tasks into calls. Only the claimer's thread uses it.

A job is claimed for a free slot, like any other. Further jobs of its task are then claimed to go
with it, wherever they stand in the queue. They take no slot until their call is full or due.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from onward.client.client import Client
from onward.clock import monotonic
from onward.database.retry_policy import RetryPolicy
from onward.engine.store import live_jobs
from onward.worker.settings import Settings
from onward.worker.slots import START_WITHIN
from onward.workflows.bulk_call import BulkCall, call_size
from onward.workflows.run import Run

#: A queue, a task, the size of the call, and whether it is isolated.
Key = tuple[str, str, int, bool]
#: Claims up to so many jobs of the task and the queue of a run.
ClaimMore = Callable[[Run, int], None]


@dataclass(slots=True)
class _Group:
    wait: float
    due_at: float = math.inf
    runs: list[Run] = field(default_factory=list)
    #: How many runs it had when the queue was last searched for more.
    searched_with: int = 0


class Gatherer:
    def __init__(
        self, client: Client, settings: Settings, policy: RetryPolicy, wake: Callable[[], None]
    ) -> None:
        self.groups: dict[Key, _Group] = {}
        self._client = client
        self._settings = settings
        self._retry_policy = policy
        self._interrupt: Callable[[Run], None] = lambda run: wake()

    def add(self, runs: list[Run]) -> list[Run]:
        """Returns what can go to the slots now: other tasks' runs, and the calls that are full."""
        ready = []
        for run in runs:
            if (bulk := run.definition.bulk) is None:
                ready.append(run)
                continue
            size = call_size(run)
            key = run.queue, run.job.task, size, run.isolated
            if (group := self.groups.get(key)) is None:
                group = self.groups[key] = _Group(0 if self._settings.burst else bulk.wait)
            group.runs.append(run)
            if run.job.details_json and (expires_at := run.job.details.expires_at) is not None:
                # The other half of its time is for finding a slot.
                group.due_at = min(group.due_at, (monotonic() + expires_at) / 2)
            run.interrupt = self._interrupt
            if len(group.runs) == size:
                ready.append(self._close(key))
        return ready

    def fill(self, claim_more: ClaimMore, start: Callable[[list[Run]], None]) -> float:
        """Claim for the calls that have room, and start the due. Returns when the next is due."""
        for key, group in list(self.groups.items()):
            _, _, size, _ = key
            runs, is_due = group.runs, monotonic() >= group.due_at
            # Each claim may fill and close groups, this one included.
            if self.groups.get(key) is group and (is_due or len(runs) != group.searched_with):
                claim_more(runs[0], size - len(runs))
                if self.groups.get(key) is group:
                    if not is_due:
                        self._set_due(group, runs[group.searched_with :] or runs)
                    group.searched_with = len(runs)
                    if monotonic() >= group.due_at:
                        start([self._close(key)])
        # A group that a claim here has opened has no time yet, and is looked at next.
        times = (it.due_at if it.searched_with else 0 for it in self.groups.values())
        return max(min(times, default=math.inf) - monotonic(), 0)

    def _set_due(self, group: _Group, new: list[Run]) -> None:
        """Time in the queue counts as waiting, so a backlog that a limit thins out never waits."""
        read = partial(live_jobs.longest_wait, job_ids=[run.job.id for run in new])
        database = self._client.database
        waited = group.wait and database.read("look at jobs", read, self._retry_policy)
        group.due_at = min(group.due_at, monotonic() + group.wait - max(waited, 0))

    def _close(self, key: Key) -> Run:
        group = self.groups.pop(key)
        call = BulkCall(group.runs).run
        limits = [run.start_by for run in group.runs]
        # If the process was suspended meanwhile, these jobs may have been rescued.
        is_fresh = min(limits) + group.wait + self._settings.lease / 2 > monotonic()
        call.start_by = monotonic() + START_WITHIN if is_fresh else 0
        return call

    def remove(self, unwanted: Callable[[Run], object]) -> list[Run]:
        """Take runs out of their calls, and return them."""
        leaving: list[Run] = []
        for key, group in list(self.groups.items()):
            kept: list[Run] = []
            for run in group.runs:
                (leaving if unwanted(run) else kept).append(run)
            if not kept:
                del self.groups[key]
            elif len(kept) < len(group.runs):
                group.runs, group.searched_with = kept, 0
        return leaving
