"""One run: start everything, inject the faults, let the queue drain, gather the observations."""

import random
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from chaos import application, faults, record, shards, snapshot
from chaos.faults import FaultInjector, Planned
from chaos.nodes import Node
from chaos.observations import Observations
from chaos.progress import Progress
from chaos.record import Action, FaultsOver, Followed, Paused, Record, Request, Response, Stranded
from chaos.settings import ORDER_TASKS, PAUSED_QUEUE, PRODUCERS, Settings
from onward import App, DatabaseError, InvalidState, Job, JobNotFound, WaitTimeout
from rig import MySQL, Postgres

T = TypeVar("T")

#: By how many faults the operations may run ahead of one that is late.
LEAD = 10
#: A fault waits a little while more jobs than this are ready.
BACKLOG = 8_000
#: With no progress for this many seconds, what is left counts as stuck.
STUCK_AFTER = 40.0
FOLLOWERS = 4
#: Behind a backlog an order takes long, and one whose payment was lost waits for the drain.
FOLLOW_FOR = 60.0
SERVERS = {"postgres": Postgres, "mysql": MySQL, "shards": Postgres}


def run(database: str, settings: Settings, folder: Path) -> Observations:
    """`database` is "sqlite" or in SERVERS. The folder is empty, and gets the record and logs."""
    with ExitStack() as stack:
        server = stack.enter_context(SERVERS[database]()) if database in SERVERS else None
        url = server.create_database() if server else f"sqlite:///{folder}/jobs.db"
        servers = [server] if server else []
        if database == "shards":
            servers += stack.enter_context(shards.other_servers())
        urls = shards.urls(url)
        app = stack.enter_context(closing(App(shards=urls) if urls else App(url)))
        app.migrate()
        all_urls = list(urls.values()) if urls else [url]
        for each in all_urls:
            with application.transaction(each) as connection:
                connection.execute(application.CREATE_EFFECTS)
        log = stack.enter_context(closing(Record(folder)))
        Coordinator(app, url, servers, settings, folder, log).run()
        if servers:
            (folder / f"{database}.log").write_text("".join(it.log() for it in servers))
        return Observations(record.read(folder), snapshot.take(app, all_urls), settings.lease)


class Coordinator:
    def __init__(
        self,
        app: App,
        url: str,
        servers: list[Postgres | MySQL],
        settings: Settings,
        folder: Path,
        log: Record,
    ) -> None:
        self._app = app
        self._url = url
        self._settings = settings
        self._record = log
        self._progress = Progress(folder)
        self._injector = FaultInjector(app, url, servers, settings.lease)
        self._pending = faults.plan(settings, url)
        self._over = threading.Event()
        place = settings, url, folder, log
        self._workers = [Node.worker(n, *place) for n in range(settings.workers)]
        self._producers = [Node.producer(n, *place) for n in range(PRODUCERS)]
        self._nodes = {node.name: node for node in self._workers + self._producers}

    def run(self) -> None:
        with ExitStack() as stack:
            for node in self._nodes.values():
                stack.enter_context(node)
            for node in self._nodes.values():
                node.wait_until_up()
            self._inject_all()
            for node in self._producers:
                node.kill()
            self._drain()
            for node in self._workers:
                node.wait_until_up()
                node.terminate()
            for node in self._workers:
                node.wait_for_terminated()

    def _inject_all(self) -> None:
        targets = {fault.target for fault in self._pending}
        plans = [[f for f in self._pending if f.target == target] for target in targets]
        with ThreadPoolExecutor(len(plans) + 1 + FOLLOWERS + len(shards.NAMES)) as threads:
            try:
                injectors = [threads.submit(self._inject, plan) for plan in plans]
                others = [threads.submit(self._follow) for _ in range(FOLLOWERS)]
                others.append(threads.submit(self._pause_now_and_then))
                for name in shards.urls(self._url) or ():
                    others.append(
                        threads.submit(shards.pulse, self._app, name, self._record, self._over)
                    )
                self._pace(injectors)
            finally:
                self._over.set()
        for thread in *injectors, *others:
            thread.result()

    def _pace(self, injectors: list[Future[None]]) -> None:
        began = time.monotonic()
        lead = LEAD / max(self._settings.faults, 1)
        timer = _ProgressTimer()
        while self._progress.done < 1 or not all(injector.done() for injector in injectors):
            for injector in filter(Future.done, injectors):
                injector.result()
            if timer.is_stuck((self._progress.done, len(self._pending))):
                return
            next_due = min((fault.due for fault in list(self._pending)), default=1)
            by_the_clock = (time.monotonic() - began) / self._settings.seconds
            self._progress.allowed = min(by_the_clock, next_due + lead)
            time.sleep(0.02)

    def _inject(self, plan: list[Planned]) -> None:
        """One target's faults come one after another. Those of different targets overlap."""
        for fault in plan:
            while self._progress.done < fault.due and not self._over.wait(0.02):
                pass
            if self._over.is_set():
                return
            if node := self._nodes.get(fault.target):
                node.wait_until_up()
            # Otherwise the faults could be over before most of the jobs had run.
            faults.wait_at_most(lambda: self._app.jobs.count(state="ready") < BACKLOG, 5)
            self._pending.remove(fault)
            self._record.note(self._injector.inject(fault, node))

    def _pause_now_and_then(self) -> None:
        queues = self._app.queues
        while not self._over.wait(2):
            _with_retries(lambda: queues.pause(PAUSED_QUEUE))
            since = time.time()
            self._over.wait(1.5)
            self._record.note(Paused(PAUSED_QUEUE, since))
            _with_retries(lambda: queues.resume(PAUSED_QUEUE))

    def _follow(self) -> None:
        """Read the streams of orders as they are written."""
        while not self._over.wait(0.2):
            with suppress(DatabaseError):
                for job in self._app.jobs.list(task=random.choice(ORDER_TASKS), limit=1):
                    self._follow_one(job)

    def _follow_one(self, job: Job[Any]) -> None:
        items: list[tuple[int, str]] = []
        give_up_at = time.monotonic() + FOLLOW_FOR
        while not self._over.is_set() and time.monotonic() < give_up_at:
            with suppress(WaitTimeout, DatabaseError):
                for item in job.stream(after=items[-1][0] if items else 0, timeout=1):
                    items.append((item.position, item.value))
                self._record.note(Followed(job.id, items))
                return

    def _pay_the_rest(self) -> None:
        """A second payment is dropped for its key, and so cannot make up for a lost wake-up."""
        for job in snapshot.orders(self._app):
            if job.state.is_finished or job.raw_args["timeout"]:
                continue
            self._record.note(Request(payment := f"pay {job.id}", pays=job.raw_args["label"]))
            with application.transaction(shards.url_of(job.shard, self._url)) as connection:
                application.pay(self._app, connection, job.id, payment)

    def _drain(self) -> None:
        """No worker is restarted from here on, since a boot would hide a lost wake-up."""
        app = self._app
        self._record.note(faults_over := FaultsOver())
        for batch in _with_retries(lambda: app.batches.list(state="open", limit=100_000)):
            # Its producer died. An operator seals it, and only then may it finish.
            self._record.note(Request(operation := f"seal {batch.name}", seals=[str(batch.name)]))
            _with_retries(batch.seal)
            self._record.note(Response(operation, stored=True))
        _with_retries(self._pay_the_rest)

        def silent_schedules() -> int:
            return sum(not it.last_at or it.last_at.timestamp() < faults_over.at for it in listed())

        listed = app.schedules.list
        _wait_for_none(silent_schedules)
        for schedule in _with_retries(listed):
            _with_retries(partial(app.schedules.pause, schedule.name))
        _wait_for_none(self._retry_mixes_and_count)

    def _retry_mixes_and_count(self) -> int:
        """No job of a mix fails for ever, so none that waits for it or its key may be left."""
        # A retry is refused if a job that waits for this one has taken its unique key.
        for job in snapshot.mixed(self._app, "failed"):
            if not self._act("retry", job.id):
                self._act("cancel", job.id)
        for job in snapshot.mixed(self._app, "blocked"):
            for parent in self._cancelled_parents(job.id):
                if self._act("retry", parent):
                    self._record.note(Stranded(job.id))
                else:
                    self._act("cancel", job.id)
        return snapshot.count_unsettled(self._app)

    def _cancelled_parents(self, job_id: int) -> list[int]:
        with suppress(JobNotFound):
            # Read again after its parents, since it may just have been cancelled with one.
            if (report := self._app.explain(job_id)).job.refresh().state == "blocked":
                return [parent.id for parent in report.parents if parent.state == "cancelled"]
        return []

    def _act(self, verb: str, job_id: int) -> bool:
        request = Request(f"{verb} {job_id} {time.time()}", action=Action(verb, "", job_id))
        self._record.note(request)
        try:
            getattr(self._app.jobs, verb)(job_id)
        except (InvalidState, JobNotFound):
            self._record.note(Response(request.operation, stored=False))
            return False
        self._record.note(Response(request.operation, stored=True))
        return True


class _ProgressTimer:
    def __init__(self) -> None:
        self._last: object = None
        self._since = time.monotonic()

    def is_stuck(self, state: object) -> bool:
        if state != self._last:
            self._last, self._since = state, time.monotonic()
        return time.monotonic() - self._since > STUCK_AFTER


def _wait_for_none(count: Callable[[], int]) -> None:
    """Gives up if the count stops falling. The checker reports what is left."""
    timer = _ProgressTimer()
    least = _with_retries(count)
    while least and not timer.is_stuck(least):
        time.sleep(0.2)
        least = min(least, _with_retries(count))


def _with_retries(action: Callable[[], T]) -> T:
    """The coordinator's own calls meet the faults too, and all of them can be repeated."""
    for _ in range(60):
        with suppress(DatabaseError):
            return action()
        time.sleep(0.5)
    return action()
