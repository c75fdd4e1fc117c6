"""What the database holds at the end, as the public interface shows it."""

from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from itertools import product
from typing import Any

import msgspec

from chaos import application
from chaos.settings import MIXED_QUEUES, ORDER_TASKS, SECRET
from onward import App, Batch, Job

PAGE = 10_000


class JobRow(msgspec.Struct, gc=False):
    id: int
    #: None for a schedule's tick.
    label: str | None
    state: str
    queue: str = "default"
    attempt: int = 1
    #: The name of the run that ended it with success.
    result: str | None = None
    batch_id: int | None = None
    schedule: str | None = None
    created_at: float = 0.0
    started_at: float = 0.0
    finished_at: float = 0.0
    last_error: str = ""
    stream: list[tuple[int, str]] = []
    #: The label of a job of a mix, which the checks of the other jobs pass over.
    mixed: str | None = None
    errors: int = 0
    shows_secret: bool = False
    shard: str | None = None

    def __str__(self) -> str:
        return f"job {self.id} ({self.label or self.mixed or self.schedule})"


class BatchRow(msgspec.Struct, gc=False):
    id: int
    name: str
    #: State, total, succeeded, failed and cancelled.
    counts: tuple[str, int, int, int, int]
    finished_at: float = 0.0
    #: As Onward reports it. The counts do not show a cancel that all its members outran.
    outcome: str | None = None

    @property
    def state(self) -> str:
        """As a job's would be: "succeeded", "failed" or "cancelled" once it has finished."""
        state, _, _, failed, cancelled = self.counts
        if state != "finished":
            return state
        return "failed" if failed else "cancelled" if cancelled else "succeeded"

    def __str__(self) -> str:
        return f"batch {self.id} ({self.name})"


class Snapshot(msgspec.Struct):
    jobs: list[JobRow] = []
    batches: list[BatchRow] = []
    effects: list[tuple[str, int]] = []
    #: The instant of one tick of each schedule. All tick once a second.
    tick_times: dict[str, float] = {}


def take(app: App, urls: list[str]) -> Snapshot:
    effects = []
    for url in urls:
        with application.transaction(url) as connection:
            effects += connection.execute("SELECT label, item FROM effects").fetchall()
    return Snapshot(
        [_job(job) for job in _all(app.jobs.list)],
        [_batch(batch) for batch in _all(app.batches.list)],
        effects,
        {schedule.name: schedule.next_at.timestamp() for schedule in app.schedules.list()},
    )


def orders(app: App) -> list[Job[Any]]:
    return [job for task in ORDER_TASKS for job in _all(partial(app.jobs.list, task=task))]


def mixed(app: App, state: str) -> list[Job[Any]]:
    pages = (partial(app.jobs.list, state=state, queue=queue) for queue in MIXED_QUEUES)
    return [job for page in pages for job in _all(page)]


def count_unsettled(app: App) -> int:
    """Jobs that have yet to run. Blocked ones may wait for ever, but not in orders or mixes."""

    def count() -> int:
        parked = sum(app.jobs.count(state="blocked", task=task) for task in ORDER_TASKS)
        for queue, state in product(MIXED_QUEUES, ("blocked", "failed")):
            parked += app.jobs.count(state=state, queue=queue)
        return parked + sum(app.jobs.count(state=it) for it in ("scheduled", "ready", "running"))

    # A job can slip between the counts of two states, but hardly thrice.
    return count() or count() or count()


def _all(list_page: Callable[..., list[Any]]) -> Iterator[Any]:
    before = None
    while page := list_page(before=before, limit=PAGE):
        yield from page
        before = page[-1].id


def _job(job: Job[Any]) -> JobRow:
    arguments = job.raw_args
    plan = arguments["item"]["plan"] if job.queue in MIXED_QUEUES else {}
    has_stream = (job.task in ORDER_TASKS or "script" in plan) and job.state.is_finished
    return JobRow(
        job.id,
        arguments.get("label"),
        str(job.state),
        job.queue,
        job.attempt,
        job.raw_result,
        job.batch_id,
        arguments.get("schedule"),
        _seconds(job.created_at),
        _seconds(job.started_at),
        _seconds(job.finished_at),
        job.errors[-1].message if job.state == "failed" else "",
        [(item.position, item.value) for item in job.stream()] if has_stream else [],
        plan.get("label"),
        len(job.errors),
        bool(plan) and SECRET in repr((arguments, job.errors, job.unique_key)),
        job.shard,
    )


def _batch(batch: Batch) -> BatchRow:
    counts = batch.state, batch.total, batch.succeeded, batch.failed, batch.cancelled
    return BatchRow(batch.id, str(batch.name), counts, _seconds(batch.finished_at), batch.outcome)


def _seconds(instant: datetime | None) -> float:
    return instant.timestamp() if instant else 0.0
