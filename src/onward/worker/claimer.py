"""The claim loop: keeps the slots supplied, one queue and one statement at a time."""

import math
import random
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

from onward.client.client import Client
from onward.clock import monotonic
from onward.database.dialect import Mode
from onward.database.transaction import Transaction
from onward.engine.bisection import bisect_failures
from onward.engine.claiming import admission, claim
from onward.engine.claiming.claim import Claimed, Request
from onward.engine.claiming.result import ClaimResult
from onward.engine.lifecycle.outcomes import SUSPECT_CRASHES
from onward.engine.limits.candidates import HEAD
from onward.engine.store import wakeups
from onward.errors import DatabaseUnavailable
from onward.worker import descriptors, hook_deadline
from onward.worker.claim_hooks import Refused, postpone_refused, through_hooks
from onward.worker.claim_recovery import ClaimRecovery
from onward.worker.gatherer import Gatherer
from onward.worker.loop import Loop
from onward.worker.poller import LOOK_AHEAD_GROWTH, Poller, ReadyQueue
from onward.worker.prefetch import Prefetch
from onward.worker.rate_starts import RateStarts
from onward.worker.settings import Settings
from onward.worker.slots import START_WITHIN, Slots
from onward.workflows.control import YIELD_TO_OTHERS
from onward.workflows.run import Run

LARGEST_CLAIM = 1_500
#: A claim may be this many times as large as the last one of its queue. It grows faster after a
#: plain claim that got all it asked for, since more jobs are then likely to be waiting.
GROWTH, GROWTH_WHEN_FULL = 4, 16
#: Claiming ahead stops here: a longer reply needs fresh memory, and is slower for each job.
CLAIM_CHARACTERS = 2_000_000
#: With this many ends waiting to be written, claiming waits for the completer.
LONGEST_BACKLOG = 3_000
#: Extra claims to fill one bulk call, since a claim may meet only jobs that wait for a key.
EXTRA_BULK_CLAIMS = 5
#: How many claimed jobs a worker may hold beyond its slots.
MOST_HELD = 50_000
#: How often it looks again while it waits for its heartbeat, or for a rescue.
RECHECK_EVERY = 0.1
#: An idle worker looks for lost ends once a lease, and a busy one once in this many.
LEASES_WHILE_BUSY = 10


class Claimer(Loop):
    role = "claimer"
    slots: Slots

    def __init__(
        self,
        client: Client,
        settings: Settings,
        context: str,
        held: set[Run],
        prefetch: Prefetch,
        worker_id: Callable[[], int | None],
        backlog: Callable[[], int],
        on_unfit: Callable[[str], None],
    ) -> None:
        super().__init__(context)
        self.drained = threading.Event()
        #: Keeps a burst going while a worker that looks dead holds jobs.
        self.expects_rescue: Callable[[], bool] = lambda: False
        self._client = client
        self._burst = settings.burst
        self._held = held
        self._prefetch = prefetch
        self._worker_id = worker_id
        self._backlog = backlog
        self._shortage = descriptors.Shortage(settings.lease, self._give_back_all, on_unfit)
        self._poller = Poller(client, settings.queues, self.retry_policy)
        self._lease = settings.lease
        self._asked_at = 0.0
        self._starts = RateStarts(client, self.retry_policy)
        self._gatherer = Gatherer(client, settings, self.retry_policy, self.wake)
        self._claimed = 0
        # Not the system's generator: each system call loses the GIL to the slots for milliseconds.
        self._numbers = random.Random()
        self._recovery = ClaimRecovery(client, held, self.retry_policy)
        self._polled_all = False

    def on_signal(self, message: str) -> None:
        if message not in (wakeups.CANCEL, wakeups.SCHEDULES):
            self._poller.inbox.append(message)
            self.wake()

    def run_once(self) -> float:
        poller, slots, gatherer = self._poller, self.slots, self._gatherer
        paused = poller.read_inbox()
        overdue_in = self._overdue_in()
        if paused or overdue_in <= 0:
            now = monotonic()
            slots.give_back(lambda run: run.queue in paused or run.start_by <= now)
        if gatherer.groups:
            slots.refuse(gatherer.remove(lambda run: run.stop or run.queue in paused))
        is_waking = bool(poller.ready) and not self._held
        if self._shortage.check(is_waking=is_waking, is_idle=slots.free == slots.count):
            return descriptors.CHECK_EVERY
        self._recovery.give_back_unconfirmed()
        report_in = self._starts.report()
        worker_id = self._worker_id()
        if worker_id is None:
            return RECHECK_EVERY
        leases = LEASES_WHILE_BUSY if poller.ready else 1
        self._recovery.recover_lost_ends(worker_id, every=self._lease * leases)
        if gatherer.groups:
            call_in = gatherer.fill(partial(self._claim_more, worker_id), self._start)
            overdue_in = min(self._overdue_in(), call_in)
        free, limit = self._demand()
        poller.do_due_work(free > 0)
        queue = poller.next_queue(free > 0) if limit else None
        if queue is not None:
            self._claim_from(queue, worker_id, free, limit)
            return 0
        wait = min(poller.wait(), report_in)
        is_busy = poller.ready or self._held or self._recovery.has_unchecked_claims()
        if self._burst and wait > 0 and not is_busy:
            return self._end_burst(wait)
        return min(wait, overdue_in)

    def on_exit(self) -> None:
        self._give_back_all()

    def _give_back_all(self) -> None:
        self.slots.give_back(lambda run: True)
        self.slots.refuse(self._gatherer.remove(lambda run: True))

    def _overdue_in(self) -> float:
        try:
            return self.slots.waiting[0].start_by - monotonic()
        except IndexError:
            return START_WITHIN

    def _demand(self) -> tuple[int, int]:
        """How many jobs could start now, and how many to claim in all."""
        slots = self.slots
        free, waiting = slots.free, len(slots.waiting)
        ahead = self._prefetch.ahead(self._claimed - waiting - (slots.count - free))
        slots.low_water = ahead // 2
        if waiting > slots.low_water or self._backlog() > LONGEST_BACKLOG + slots.count:
            return 0, 0
        room = min(LARGEST_CLAIM, MOST_HELD + slots.count - len(self._held))
        return max(min(free, room), 0), max(min(free + ahead - waiting, room), 0)

    def _claim_from(self, queue: ReadyQueue, worker_id: int, free: int, limit: int) -> None:
        try:
            self._claim(queue, worker_id, free, min(limit, max(free, queue.limit, 1)))
        except Refused as refusal:
            # Each smaller claim takes the next jobs of the queue, so this finds the one at fault.
            bisect_failures(
                refusal.jobs,
                lambda part: self._claim(queue, worker_id, self.slots.free, len(part)),
                lambda _, error: postpone_refused(self._client, error, self.retry_policy),
            )

    def _claim(self, queue: ReadyQueue, worker_id: int, free: int, limit: int) -> None:
        tasks = list(self._client.tasks)
        request = Request(
            worker_id,
            0,
            queue.name,
            tasks,
            self._prefetch.short_tasks,
            min(free, limit),
            limit,
            queue.position,
            queue.look_ahead,
            queue.only_woken,
            queue.turns,
            self._client.keyring.keys,
        )
        taken = self._take_and_dispatch(queue, request)
        jobs = taken.jobs
        is_full = len(jobs) == limit and not queue.needs_admission
        queue.limit = len(jobs) * (GROWTH_WHEN_FULL if is_full else GROWTH)
        if jobs:
            queue.limit = min(queue.limit, CLAIM_CHARACTERS // (len(jobs[-1].args or "") + 1))
        if queue.needs_admission:
            self._poller.after_admission(queue, taken)
        else:
            self._after_plain_claim(queue, request, jobs)

    def _claim_more(self, worker_id: int, first: Run, count: int) -> None:
        """Claim jobs of a bulk task for a call that has room."""
        self._poller.expect([first.queue], -math.inf)
        queue, tasks = self._poller.ready[first.queue], [first.job.task]
        # A plain claim is quicker, but stops at a job with keys or of another task.
        admits, look_ahead = queue.needs_admission or first.definition.has_keys, 0
        # An ordinary claim will find the job that a hook refuses.
        with suppress(Refused):
            for _ in range(count // LARGEST_CLAIM + EXTRA_BULK_CLAIMS):
                limit = min(count, LARGEST_CLAIM)
                request = Request(worker_id, 0, queue.name, tasks, [], limit, limit, queue.position)
                request.look_ahead, request.turns = look_ahead, queue.turns
                request.secret_keys = self._client.keyring.keys
                taken = self._take_and_dispatch(replace(queue, needs_admission=admits), request)
                self._poller.expect(taken.woken, -math.inf)
                count -= len(taken.jobs)
                if not count or (admits and taken.saw_all):
                    return
                admits = admits or len(taken.jobs) < limit
                look_ahead = min(LOOK_AHEAD_GROWTH * taken.set_aside, LARGEST_CLAIM)

    def _take_and_dispatch(self, queue: ReadyQueue, request: Request) -> ClaimResult:
        try:
            taken = self._take(queue, request)
            runs = self._dispatch(taken.jobs, request) if taken.jobs else []
        except BaseException:
            self._recovery.note_unconfirmed(request)
            raise
        self._starts.expect(taken.windows, runs)
        return taken

    def _after_plain_claim(self, queue: ReadyQueue, request: Request, jobs: list[Claimed]) -> None:
        if jobs:
            queue.position = (-jobs[-1].priority, jobs[-1].id)
        # A claim that fell short of its limit may have met a job that must not be prefetched.
        queue.needs_slot = request.free <= len(jobs) < request.limit
        if len(jobs) >= request.free:
            return
        queue.position = HEAD
        peek = partial(claim.next_needs_admission, request=request)
        needs_admission = self._client.database.read("look for jobs", peek, self.retry_policy)
        if needs_admission is None:
            self._poller.drop(queue)
        else:
            # A plain first job that was not claimed is locked. An admission can look past it.
            queue.needs_admission = needs_admission or (not jobs and request.position == HEAD)

    def _take(self, queue: ReadyQueue, request: Request) -> ClaimResult:
        database, operation = self._client.database, f"claim from queue {queue.name!r}"
        hooked = self._client.hooks.wraps("claim")
        taken = ClaimResult([])
        within = self._poller.releases_within(queue) if queue.needs_admission else None

        def standard(tx: Transaction) -> list[Claimed]:
            nonlocal taken
            if queue.needs_admission:
                taken = admission.admit(tx, request, within)
            else:
                taken = ClaimResult(claim.take(tx, request))
            return taken.jobs

        def work(tx: Transaction) -> None:
            nonlocal taken
            # A new number for each try, since the last may have committed and lost its reply.
            self._recovery.note_unconfirmed(request)
            request.claim = self._numbers.getrandbits(62) + 1
            self._asked_at = monotonic()
            taken = ClaimResult([])
            jobs = through_hooks(self._client, request, standard, tx)
            taken.jobs = jobs

        try:
            if hooked:
                hook_deadline.run(database, operation, work, self.retry_policy)
            else:
                mode = Mode.WRITE if queue.needs_admission else Mode.SINGLE
                database.run(operation, work, mode, self.retry_policy)
        except Exception as error:
            if hooked and taken.jobs and not isinstance(error, DatabaseUnavailable):
                raise Refused(taken.jobs, error) from error
            raise
        if within:
            self._poller.expect_permit(taken.next_release_in)
        return taken

    def _dispatch(self, jobs: list[Claimed], request: Request) -> list[Run]:
        client, number, queue = self._client, request.claim, request.queue
        tasks = client.tasks
        # If the process was suspended during the claim, these jobs may have been rescued since.
        now = monotonic()
        start_by = now + START_WITHIN if now - self._asked_at < self._lease / 2 else 0
        runs = [
            Run(
                client,
                definition := tasks[job.task],
                job,
                number,
                queue,
                start_by,
                definition.isolated or job.crashes >= SUSPECT_CRASHES,
            )
            for job in jobs
        ]
        self._held.update(runs)
        self._polled_all = False
        self._start(self._gatherer.add(runs) if client.has_bulk_tasks else runs)
        return runs

    def _start(self, runs: list[Run]) -> None:
        self._claimed += len(runs)
        self.slots.add(runs)

    def _end_burst(self, wait: float) -> float:
        if self.expects_rescue():
            self._polled_all = False
            return min(wait, RECHECK_EVERY)
        if not self._polled_all:
            self._polled_all = True
            self._poller.poll_all()
            return 0
        # A job that has just yielded to others is still left to run.
        yields_in = self._poller.promote_at - monotonic()
        if yields_in > 1.5 * YIELD_TO_OTHERS and not self._poller.expects_more():
            self.drained.set()
        return wait
