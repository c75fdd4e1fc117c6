"""Claims that take more than one statement: with limits, order, fairness or unknown tasks.

An admission locks the keys of the due releases and of the jobs at the head of a queue. It takes
those jobs, and the first that wait for these keys, in order. Each starts, waits for a key that is
full, or is woken for a later claim.

Nobody polls a wait queue. While its key has room, a release for that key is stored, or a job with
that key is where claims see it.
"""

from collections import Counter, defaultdict
from functools import cached_property
from itertools import takewhile

from onward.database.transaction import Transaction
from onward.engine import format1_limits, workers
from onward.engine.claiming import claim, debounce, queue_head
from onward.engine.claiming.claim import LOCKED_ROW_WAIT, Request
from onward.engine.claiming.queue_head import Head
from onward.engine.claiming.result import ClaimResult
from onward.engine.limits import fairness, ordered, permits, rates, wait_queues
from onward.engine.limits.candidates import Candidate, Needs, needs
from onward.engine.store import wakeups
from onward.tasks.call import DEBOUNCE_LIMIT, ORDERED_LIMIT
from onward.tasks.codec.keyring import NEEDS

#: How long a key's oldest job has to be claimed, before the jobs of other queues may go first.
TURN_LASTS = 1.0
#: Seconds until the next try for a key that another admission has locked.
LOCKED_KEY_WAIT = 0.005
#: The jobs that wait for a key may need further keys, for which further jobs wait. An admission
#: follows that chain for this many steps.
MOST_STEPS = 3
#: Only short jobs are claimed this many at a time, so a key that is full will soon have room. Such
#: a claim leaves that key's jobs at the head of the queue, and not in a wait queue.
LARGE_CLAIM = 64


def admit(
    tx: Transaction, request: Request | None = None, within: float | None = permits.EVER
) -> ClaimResult:
    """Apply the releases that came due in the last `within` seconds, if given, and claim.

    With no request it claims nothing, and only wakes the jobs that could start.
    """
    counts = permits.Counts(tx)
    released: Counter[str] = Counter()
    if beside_format1 := format1_limits.is_active(tx):
        released = format1_limits.catch_up(tx, counts, thorough=within == permits.EVER)
    if within:
        released.update(permits.take_releases(tx, within))
    head = request and queue_head.read(tx, request, request.limit + request.look_ahead)
    admission = _Admission(tx, counts, request if head else None, head or Head())
    admission.gather(released)
    admission.decide()
    result, woken = admission.carry_out()
    if beside_format1:
        format1_limits.tell_workers(tx, woken, result.windows)
    if within:
        result.next_release_in = permits.next_release_in(tx, within)
    return result


class _Admission:
    def __init__(
        self, tx: Transaction, counts: permits.Counts, request: Request | None, head: Head
    ) -> None:
        self._tx, self._counts, self._head = tx, counts, head
        self._request = request or Request(
            worker_id=0, claim=0, queue="", tasks=[], short_tasks=[], free=0, limit=0
        )
        self._turn_of = head.turn_of
        self._jobs = {job.id: job for job in head.jobs}
        #: By key and wait queue: the jobs read from it, and whether it has more.
        self._waiting: dict[tuple[str, str], tuple[list[Candidate], bool]] = {}
        self._first_in_order: set[int] = set()
        #: The releases to store, by their delay. One of no permits has its key looked at again.
        self._releases: dict[float, dict[str, int]] = defaultdict(dict)
        #: Whether jobs whose key is full go to its wait queue, or stay where they are.
        self._sets_aside = True
        self._starting: list[Candidate] = []
        #: The wait queue that each of these jobs joins.
        self._moving: dict[int, str] = {}
        self._waking: list[Candidate] = []
        #: Permits in use, and those kept for jobs that could start but are not claimed now.
        self._taken: dict[str, int] = {}
        #: The wait queues of combined limits whose first job waits at one of its real limits.
        self._stopped: set[str] = set()
        self._result = ClaimResult([], saw_all=head.is_all)

    def gather(self, released: Counter[str]) -> None:
        """Lock the keys, apply their releases, and read the jobs that wait for them."""
        tx, counts = self._tx, self._counts
        jobs, keys = self._head.jobs, set(released)
        seen: set[str] = set()
        for _ in range(MOST_STEPS):
            keys.update(key for job in jobs if job.limits for key in needs(job.limits).keys)
            if not (new := keys - seen):
                break
            seen |= new
            counts.lock(new - counts.used.keys())
            format1_limits.find_wait_queues(tx, counts, jobs)
            new &= counts.used.keys()
            for key in new & released.keys():
                counts.used[key] -= released.pop(key)
            jobs = ordered.ready_firsts(tx, [key for key in new if key.startswith(ORDERED_LIMIT)])
            self._first_in_order.update(job.id for job in jobs)
            jobs += self._read_wait_queues(new)
            self._jobs.update((job.id, job) for job in jobs)
        # The releases that are left could not be applied, so they are stored again.
        self._releases[LOCKED_KEY_WAIT].update(released)
        self._taken = dict(counts.used)

    def _read_wait_queues(self, keys: set[str]) -> list[Candidate]:
        counts, request = self._counts, self._request
        with_room = [
            (key, line, queue, room)
            for key in keys & counts.wait_queues.keys()
            for line, queue in counts.wait_queues[key].items()
            if (room := queue.capacity - counts.used[key]) > 0
        ]
        # Looking further gets past many jobs that another limit stops, in few claims.
        extra = request.look_ahead // (len(with_room) or 1)
        most = request.limit or 1
        wanted = {line: (queue, min(room, most) + extra) for _, line, queue, room in with_room}
        found = wait_queues.heads(self._tx, wanted)
        self._waiting.update(((key, line), found[line]) for key, line, _, _ in with_room)
        return [job for jobs, _ in found.values() for job in jobs]

    def decide(self) -> None:
        """Go through the jobs in order, and note which start, wait or wake."""
        request, head, result = self._request, self._head, self._result
        jobs = list(self._jobs.values())
        if len(jobs) > len(head.jobs):
            jobs, self._turn_of = fairness.in_order(jobs, request.turns)
        # Setting a job aside and finding it again costs as much as running it.
        self._sets_aside = bool(
            request.look_ahead
            or request.limit < LARGE_CLAIM
            or self._waiting
            or any(needs(job.limits).limits for job in jobs if job.line and job.woken_at is None)
        )
        free, locked = self._lock(jobs)
        known = request.can_run(job.task for job in jobs)
        short = {task for task in known if task.partition(NEEDS)[0] in request.short_tasks}
        unread_after = self._keys_with_unread_jobs()
        last_read = None if head.is_all or not head.jobs else head.jobs[-1].id
        #: Keys for which a job that has not been read may be next.
        unsure: set[str] = set()
        is_claiming, has_keys = True, set(self._taken).issuperset
        for job in jobs:
            wanted = needs(job.limits)
            is_ours = job.queue == request.queue and job.task in known
            if wanted.ordered_key != job.ordered_key:
                format1_limits.restore_ordered_key(self._tx, job)
                self._look_again(wanted.keys, 0.0)
            elif job.id in free and has_keys(wanted.keys):
                if not (job.limits and self._must_wait(job, wanted)):
                    count = len(self._starting)
                    may_prefetch = job.light and job.task in short and not wanted.limits
                    if is_ours and is_claiming:
                        result.needs_slot = not may_prefetch
                        is_claiming = count < (request.limit if may_prefetch else request.free)
                    if is_ours and is_claiming and unsure.isdisjoint(wanted.keys):
                        self._starting.append(job)
                        self._take_permits(wanted)
                    else:
                        self._leave_for_later(job, wanted, is_ours)
            elif job.id in free or job.id in locked:
                self._pass_over_locked(wanted)
            if is_ours and job.id in unread_after:
                unsure.update(unread_after[job.id])
            # Later jobs may rank behind ones in the queue that have not been read.
            is_claiming = is_claiming and job.id != last_read

    def _keys_with_unread_jobs(self) -> dict[int, list[str]]:
        """The keys of the wait queues that were read only in part, by the last job read."""
        keys = defaultdict(list)
        for (key, _), (waiting, has_more) in self._waiting.items():
            if has_more and waiting:
                keys[waiting[-1].id].append(key)
        return keys

    def _pass_over_locked(self, wanted: Needs) -> None:
        """Someone holds the job's row or one of its keys. It keeps its turn at the other keys."""
        ours = [key for key in wanted.keys if key in self._taken]
        lacks_key = len(ours) < len(wanted.keys)
        self._result.locked += 1
        self._result.met_locked_key |= lacks_key
        self._take_permits(wanted)
        self._look_again(ours, LOCKED_KEY_WAIT if lacks_key else LOCKED_ROW_WAIT)

    def _lock(self, jobs: list[Candidate]) -> tuple[set[int], set[int]]:
        """Those that are unchanged and now ours, and those that are ready but locked."""
        if self._request.look_ahead or (self._sets_aside and self._taken):
            return claim.lock_ready(self._tx, jobs)
        # The claim itself skips locked rows. So lock only the jobs that this may also wake, and
        # debounced ones, whose limits a newer call could replace.
        changing = [
            job
            for job in jobs
            if job.limits and ((job.line and job.woken_at is None) or DEBOUNCE_LIMIT in job.limits)
        ]
        free, locked = claim.lock_ready(self._tx, changing)
        return free | (self._jobs.keys() - {job.id for job in changing}), locked

    def _must_wait(self, job: Candidate, wanted: Needs) -> bool:
        """Whether a key stops the job. If so, note where it is to wait."""
        is_behind = wanted.ordered_key and job.id not in self._first_in_order
        full = [limit for limit in wanted.limits if self._taken[limit.key] >= limit.capacity]
        if not self._sets_aside:
            if is_behind or full:
                self._result.blocked.append(job)
            return bool(is_behind or full)
        if is_behind:
            self._move(job, wait_queues.IN_ORDER)
            return True
        if wanted.combined:
            line = wait_queues.name(job, wanted.combined)
            if line in self._stopped:
                full = [wanted.combined]
            elif full:
                self._stopped.add(line)
        if not full:
            return False
        lines = {wait_queues.name(job, limit): limit for limit in full}
        line = job.line if job.line in lines else next(iter(lines))
        queues = self._counts.wait_queues.setdefault(lines[line].key, {})
        wait_queues.add(queues, line, job, lines[line])
        self._move(job, line)
        return True

    def _move(self, job: Candidate, line: str) -> None:
        if job.line != line or job.woken_at is not None:
            self._moving[job.id] = line

    def _take_permits(self, wanted: Needs) -> None:
        for limit in wanted.limits:
            if limit.key in self._taken:
                self._taken[limit.key] += 1

    def _leave_for_later(self, job: Candidate, wanted: Needs, is_ours: bool) -> None:
        """It could start, so its permits are kept for it, unless nobody may come to claim it."""
        self._result.saw_all &= not is_ours
        if job.line is not None and job.woken_at is None:
            self._waking.append(job)
        if contested := [it.key for it in wanted.limits if it.key in self._contested]:
            is_overdue = job.woken_at and job.woken_at + TURN_LASTS <= self._now
            if not is_ours and (is_overdue or not self._service.covers(job.queue, job.task)):
                return
            self._look_again(contested, TURN_LASTS)
        self._take_permits(wanted)

    def _look_again(self, keys: list[str], wait: float) -> None:
        for key in keys:
            self._releases[wait].setdefault(key, 0)

    @cached_property
    def _contested(self) -> set[str]:
        """The keys that jobs of several queues or tasks want."""
        kinds = {
            (limit.key, job.queue, job.task)
            for job in self._jobs.values()
            for limit in needs(job.limits).limits
        }
        return {key for key, count in Counter(key for key, _, _ in kinds).items() if count > 1}

    @cached_property
    def _service(self) -> workers.Service:
        return workers.Service(self._tx)

    @cached_property
    def _now(self) -> float:
        return self._tx.now()

    def carry_out(self) -> tuple[ClaimResult, list[int]]:
        """Write what was decided. Also returns the jobs that were woken."""
        tx, request, result = self._tx, self._request, self._result
        limits_of = {job.id: needs(job.limits).limits for job in self._starting if job.limits}
        postponed = debounce.cancel_superseded(tx, limits_of)
        chosen = [job.id for job in self._starting if job.id not in postponed]
        result.jobs = claim.take_these(tx, request, chosen)
        claimed = {job.id for job in result.jobs}
        if missed := set(chosen) - claimed:
            result.locked += len(missed)
            keys = [key for job_id in missed for key in needs(self._jobs[job_id].limits).keys]
            self._look_again(keys, LOCKED_ROW_WAIT)
        started = [job for job in self._starting if job.id in claimed]
        fairness.advance(request.turns, self._turn_of, started)
        if limits_of:
            for job in started:
                for limit in needs(job.limits).limits:
                    self._counts.used[limit.key] += 1
            debounce.note_starts(tx, {it: limits_of[it] for it in claimed & limits_of.keys()})
            result.windows = rates.reserve(tx, started)

        woken = [job.id for job in self._waking]
        wait_queues.join(tx, self._moving)
        wait_queues.wake(tx, woken)
        result.woken = {job.queue for job in self._waking}
        wakeups.signal_woken(tx, result.woken)
        self._update_wait_queues(claimed | postponed)
        self._counts.save()
        for wait, keys_then in self._releases.items():
            permits.store_release(tx, keys_then, wait)

        gone = claimed | postponed | self._moving.keys()
        for job in takewhile(lambda job: job.id in gone, self._head.from_position):
            result.position = job.rank, job.id
        result.set_aside = len(self._moving) + len(postponed)
        result.met_keys = bool(self._taken) or any(job.limits for job in self._head.jobs)
        result.met_woken = self._head.has_woken
        result.is_plain = self._head.is_plain and not (result.met_keys or result.locked)
        return result, woken

    def _update_wait_queues(self, left: set[int]) -> None:
        """Advance the turns, forget empty wait queues, and come back to those that have room."""
        joined = set(self._moving.values())
        for (key, line), (jobs, has_more) in self._waiting.items():
            queues = self._counts.wait_queues[key]
            gone = [it for it in jobs if it.id in left or self._moving.get(it.id, line) != line]
            if (turns := queues[line].turns) and gone:
                fairness.advance(turns, fairness.in_order(jobs, turns)[1], gone)
            if len(gone) < len(jobs) or line in joined:
                continue
            if not has_more:
                del queues[line]
            elif self._taken[key] < queues[line].capacity and line not in self._stopped:
                self._look_again([key], 0.0)
