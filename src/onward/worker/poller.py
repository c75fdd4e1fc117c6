"""Where a worker expects to find jobs, and when it must look again."""

import math
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial

from onward.client.client import Client
from onward.clock import DATABASE_CLOCK_STEP, monotonic
from onward.database.retry_policy import RetryPolicy
from onward.engine.claiming import admission, due
from onward.engine.claiming.admission import LOCKED_KEY_WAIT
from onward.engine.claiming.claim import LOCKED_ROW_WAIT
from onward.engine.claiming.result import ClaimResult
from onward.engine.limits import permits
from onward.engine.limits.candidates import HEAD, Position
from onward.engine.limits.fairness import Turns
from onward.engine.store import wakeups

#: A claim starts at the head this often, for jobs committed behind its position with no signal.
BACK_TO_HEAD_EVERY = 0.75
SHORTEST_PROMOTION_GAP = 0.005
#: For this long after one look at the releases, the next need only read the recent ones.
RECENT = 0.1
#: A release that is overdue may be another worker's to apply, so it is left for this long.
OVERDUE_WAIT = 0.002
#: How long a job that lacks a permit stays at the head before it is moved to a wait queue.
LONGEST_BLOCKED = 0.04
#: An admission looks ahead by this many times the jobs that the last one could not start.
LOOK_AHEAD_GROWTH = 4
#: The furthest that it looks ahead: for jobs to set aside, and past jobs that are locked.
MOST_SET_ASIDE, MOST_LOCKED = 1_500, 16_000


@dataclass
class ReadyQueue:
    """A queue that may have ready jobs."""

    name: str
    position: Position = HEAD
    back_to_head_at: float = 0.0
    #: Whether its claims are admissions, and whether the last one met jobs with keys.
    needs_admission: bool = False
    met_keys: bool = False
    #: Whether its next job must not be claimed ahead.
    needs_slot: bool = False
    #: Grows while claims come back full, so that one which stops short has locked few rows.
    limit: int = 0
    #: The first job that the last admission left at its head, and how long that may stay there.
    blocked_id: int = 0
    blocked_until: float = 0.0
    #: A position behind the jobs of unknown tasks, if only those made it need admissions.
    past_unknown: Position | None = None
    #: These go into its requests.
    look_ahead: int = 0
    only_woken: bool = False
    turns: dict[int, Turns] = field(default_factory=dict)


class Poller:
    def __init__(self, client: Client, queues: list[str] | None, retry_policy: RetryPolicy) -> None:
        self._client = client
        self._queues = queues
        self._retry_policy = retry_policy
        self.inbox: deque[str] = deque()
        #: Served in rotation, so that no queue starves.
        self.ready: dict[str, ReadyQueue] = {}
        self.promote_at = 0.0
        self.poll_at = 0.0
        self.permit_at = math.inf
        #: The queues that needed admissions when they ran empty, the latest last.
        self._idle: dict[str, ReadyQueue] = {}
        self._released_at = self._all_releases_at = -math.inf

    def read_inbox(self) -> set[str]:
        """Take note of the signals. Returns the queues that were paused."""
        paused = set()
        now = monotonic()
        while self.inbox:
            word, _, rest = self.inbox.popleft().partition(" ")
            if word == wakeups.READY:
                priority, _, queue = rest.partition(" ")
                self.expect([queue], float(priority))
            elif word == wakeups.DUE:
                self.promote_at = min(self.promote_at, now + float(rest))
            elif word == wakeups.PERMIT:
                self.permit_at = min(self.permit_at, now + float(rest))
            elif word == wakeups.PAUSE:
                paused.add(rest)
            else:
                self.poll_all()
        return paused

    def poll_all(self) -> None:
        self.promote_at = 0
        self.expect(list(self.ready))

    def expect(self, queues: Iterable[str], priority: float = math.inf) -> None:
        for name in queues:
            if self._queues is None or name in self._queues:
                queue = self.ready.get(name) or self._resume(name)
                self.ready[name] = queue
                queue.only_woken = False
                if -priority < queue.position[0]:
                    queue.position = HEAD

    def _resume(self, name: str) -> ReadyQueue:
        queue = self._idle.pop(name, None) or ReadyQueue(name)
        if queue.past_unknown:
            # A new job is there for the quicker plain claim. One that finds too few looks again.
            queue.position, queue.needs_admission = queue.past_unknown, False
            queue.back_to_head_at = monotonic() + BACK_TO_HEAD_EVERY
        return queue

    def do_due_work(self, has_free_slot: bool) -> None:
        """Promote scheduled jobs, poll and apply releases, each if its time has come."""
        database, now = self._client.database, monotonic()
        if now >= self.promote_at:
            promoted = database.run(
                "promote due jobs", due.promote, retry_policy=self._retry_policy
            )
            self.expect(promoted)
            self._poll(SHORTEST_PROMOTION_GAP if promoted else LOCKED_ROW_WAIT)
        elif now >= self.poll_at:
            self._poll(0)
        if monotonic() < self._release_at():
            return
        if has_free_slot and self._idle:
            # The waiting jobs are likely in the queue that ran empty last. Claiming from it
            # starts them in one transaction, where waking them first would take two.
            name, queue = self._idle.popitem()
            self.ready[name], queue.only_woken = queue, not queue.blocked_id
        else:
            # Even with no slot free, or a backlog of plain jobs would keep the others waiting.
            wake = partial(admission.admit, within=self.releases_within())
            result = database.run("wake waiting jobs", wake, retry_policy=self._retry_policy)
            self.expect_permit(result.next_release_in)
            self.expect(result.woken, -math.inf)

    def _release_at(self) -> float:
        # An admission applies the due releases itself.
        admits = any(queue.needs_admission for queue in self.ready.values())
        return math.inf if admits else self.permit_at

    def releases_within(self, queue: ReadyQueue | None = None) -> float | None:
        """How far back an admission must look for releases, if at all.

        An old snapshot keeps the applied ones in the index, so reading from its start is slow.
        """
        now, last = monotonic(), self._released_at
        if queue and not queue.met_keys and now < self.permit_at:
            return None
        self._released_at = now
        if now < min(last + RECENT, self._all_releases_at + BACK_TO_HEAD_EVERY):
            return 3 * RECENT
        self._all_releases_at = now
        return permits.EVER

    def expect_permit(self, wait: float | None) -> None:
        """Note when the database says that the next release is due. Later ones are signalled."""
        if wait is None:
            self.permit_at = math.inf
        else:
            self.permit_at = monotonic() + (
                wait + DATABASE_CLOCK_STEP if wait > 0 else OVERDUE_WAIT
            )

    def _poll(self, wait_if_overdue: float) -> None:
        database = self._client.database
        outlook = database.read("look for jobs", due.outlook, self._retry_policy)
        now = monotonic()
        self.expect(outlook.ready_queues, -math.inf)
        job_in = math.inf if outlook.next_job_in is None else outlook.next_job_in
        is_overdue = job_in < -2 * DATABASE_CLOCK_STEP
        self.promote_at = now + (wait_if_overdue if is_overdue else job_in + DATABASE_CLOCK_STEP)
        self.expect_permit(outlook.next_permit_in)
        if outlook.next_permit_in is not None and outlook.next_permit_in <= 0:
            self.permit_at = now
            if outlook.next_permit_in < -RECENT:
                self._released_at = -math.inf
        self.poll_at = now + database.signals["work"].poll_interval

    def next_queue(self, has_free_slot: bool) -> ReadyQueue | None:
        queue = next(iter(self.ready.values()), None)
        # Claiming ahead from other queues would keep this one from ever finding a slot free.
        if queue is None or (not has_free_slot and queue.needs_slot):
            return None
        self.ready[queue.name] = self.ready.pop(queue.name)
        if (now := monotonic()) >= queue.back_to_head_at:
            queue.position, queue.back_to_head_at = HEAD, now + BACK_TO_HEAD_EVERY
        return queue

    def after_admission(self, queue: ReadyQueue, result: ClaimResult) -> None:
        began_at_head = queue.position == HEAD
        queue.position = result.position or queue.position
        queue.needs_slot = result.needs_slot
        if result.needs_slot:
            queue.limit = 0
        if not queue.only_woken:
            queue.needs_admission, queue.met_keys = not result.is_plain, result.met_keys
        has_other_cause = result.met_keys or result.met_woken or result.locked
        queue.past_unknown = None if has_other_cause else result.position or queue.past_unknown
        has_moved = result.jobs or result.set_aside
        looked_ahead, most = queue.look_ahead, MOST_SET_ASIDE if has_moved else MOST_LOCKED
        queue.look_ahead = min(LOOK_AHEAD_GROWTH * (result.set_aside + result.locked), most)
        self.expect(result.woken, -math.inf)
        if result.blocked:
            self._after_blocked(queue, result)
            return
        queue.blocked_id = 0
        if result.saw_all and not began_at_head:
            queue.position = HEAD
        elif result.saw_all or not (
            has_moved or result.needs_slot or result.woken or queue.look_ahead > looked_ahead
        ):
            is_empty = result.saw_all and not result.locked
            wait = LOCKED_KEY_WAIT if result.met_locked_key else LOCKED_ROW_WAIT
            self.drop(queue, look_again_in=math.inf if is_empty else wait)

    def _after_blocked(self, queue: ReadyQueue, result: ClaimResult) -> None:
        """Have jobs that lack a permit set aside next time, if they hide others or stay long."""
        blocked, now = result.blocked, monotonic()
        if blocked[0].id != queue.blocked_id:
            queue.blocked_id, queue.blocked_until = blocked[0].id, now + LONGEST_BLOCKED
        if now >= queue.blocked_until or len(blocked) > 2 * len({job.limits for job in blocked}):
            queue.look_ahead = min(LOOK_AHEAD_GROWTH * len(blocked), MOST_SET_ASIDE)
        elif not result.jobs:
            self.drop(queue, look_again_in=queue.blocked_until - now)

    def expects_more(self) -> bool:
        """Whether a job may start in a moment without any signal."""
        is_due = self.permit_at - monotonic() <= 2 * LOCKED_KEY_WAIT
        return is_due or any(queue.blocked_id for queue in self._idle.values())

    def drop(self, queue: ReadyQueue, *, look_again_in: float = math.inf) -> None:
        self.ready.pop(queue.name, None)
        if queue.needs_admission:
            self._idle[queue.name] = queue
            queue.position = queue.position if queue.blocked_id else HEAD
        self.poll_at = min(self.poll_at, monotonic() + look_again_in)

    def wait(self) -> float:
        return min(self.promote_at, self.poll_at, self._release_at()) - monotonic()
