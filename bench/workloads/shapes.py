"""What users really run. Each has one target: not to be behind its peers."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from bench.shape import Shape
from bench.trial import Trial
from bench.workloads.enqueue import single
from bench.workloads.workload import JOBS_PER_CALL, Workload
from rig import wait_until

_PRODUCERS = 8
_POSTGRES, _SQLITE = ("graphile", "pgqueuer"), ("huey",)


def _wait_until_finished(trial: Trial) -> None:
    while trial.has_unfinished_jobs():
        time.sleep(0.01)


def _fill(trial: Trial, producer) -> None:
    per_call = min(JOBS_PER_CALL, 20_000_000 // (trial.shape.padding or 1))
    producer.ask("bulk", trial.size, per_call)
    trial.database.connection.execute("ANALYZE")


def drain(trial: Trial) -> float:
    """From the first claim until the database shows none left."""
    with trial.producer() as producer, ExitStack() as stack:
        _fill(trial, producer)
        with _starting_gate(trial):
            workers = [stack.enter_context(trial.worker([1])) for _ in range(trial.shape.workers)]
        opened = producer.ask("now")
        while not any(worker.has_report() for worker in workers):
            time.sleep(0.005)
        _wait_until_finished(trial)
        ended = producer.ask("now")
        first_start = min(worker.next_report()[1] for worker in workers if worker.has_report())
    return trial.size / (ended - (opened if trial.database.is_postgres else first_start))


@contextmanager
def _starting_gate(trial: Trial) -> Iterator[None]:
    """On PostgreSQL, lock the jobs until every worker has booted and is waiting for them.

    Timed from its first start, a queue that fetches thousands at once would get them for nothing.
    No peer on SQLite fetches ahead.
    """
    if not trial.database.is_postgres:
        yield
        return
    connection = trial.database.connection
    with connection.transaction():
        connection.execute(f"LOCK TABLE {trial.side.unfinished.split()[0]} IN EXCLUSIVE MODE")
        yield
        waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted"
        wait_until(lambda: connection.execute(waiting).fetchone()[0] >= trial.shape.workers, 60)
        time.sleep(1)


def starts(trial: Trial) -> float:
    """From the first start to the last, so that waiting for a long job's end does not count."""
    with trial.producer() as producer:
        _fill(trial, producer)
        with trial.worker() as worker:
            moments = [worker.next_report(timeout=60)[1] for _ in range(trial.size)]
    return trial.size / (max(moments) - min(moments))


def arrivals(trial: Trial) -> float:
    """Calls of ten jobs, as fast as they go, while the worker drains."""
    with trial.producer() as producer, trial.worker([1, trial.size + 1]) as worker:
        producer.ask("single", 1)
        worker.next_report(timeout=60)
        began = producer.ask("now")
        producer.ask("bulk", trial.size, 10)
        worker.next_report()
        _wait_until_finished(trial)
        return trial.size / (producer.ask("now") - began)


def together(trial: Trial) -> float:
    with trial.producer() as producer:
        return trial.size / producer.ask("together", trial.size, _PRODUCERS)


def results(trial: Trial) -> float:
    """The median from the start of an enqueue call until the caller knows that the job ended."""
    with trial.producer() as producer, trial.worker([1]):
        producer.ask("calls", 1)
        return 1000 * statistics.median(producer.ask("calls", trial.size))


def _load(
    name: str,
    measure: Callable[[Trial], float],
    size: int,
    slow_size: int,
    peers: tuple[str, ...] = _POSTGRES + _SQLITE,
    handler: str = "async",
    **shape,
) -> Workload:
    return Workload(
        f"load-{name}",
        measure,
        size,
        dict.fromkeys(peers, 1),
        {"huey": slow_size, "celery": slow_size, "pgqueuer": max(size // 3, slow_size)},
        handler,
        shape=Shape(**shape),
        peers=peers,
        unit="ms" if measure is results else "jobs/s",
        lower_is_better=measure is results,
    )


_IN_PYTHON = ("pgqueuer", "huey")
ALL = (
    _load("arrivals", arrivals, 15_000, 2_000),
    _load("mixed", drain, 50_000, 3_000, kinds=50, queues=20, priorities=5),
    _load("io", drain, 40_000, 3_000, sleep=0.01, concurrency=500),
    _load("rare", starts, 30_000, 3_000, long_every=2_500, concurrency=16),
    _load("10kb", drain, 10_000, 2_000, padding=10_000),
    _load("1mb", drain, 200, 200, padding=1_000_000),
    _load("failing", drain, 20_000, 2_000, _IN_PYTHON, fail_every=5),
    _load("cpu", drain, 1_000, 1_000, _IN_PYTHON, "sync", spin=100_000, workers=2),
    _load(
        "isolated", starts, 5_000, 3_000, ("huey", "celery"), "sync", isolated=True, concurrency=2
    ),
    _load("workers", drain, 100_000, 5_000, workers=8),
    _load("threads", together, 4_000, 2_000, (*_IN_PYTHON, "celery")),
    _load("awaiting", single, 3_000, 2_000, awaits=True),
    _load("coroutines", together, 4_000, 2_000, _IN_PYTHON, awaits=True),
    _load("results", results, 200, 100, (*_IN_PYTHON, "celery"), results=True),
    _load("network", drain, 50_000, 3_000, _POSTGRES, round_trip=0.002),
)
