"""What batches and dependencies cost at scale."""

import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor

from bench.databases import Database
from bench.features.backlog import Bench, app_for, insert_series, main, seconds_to_drain, seed_jobs


def fill(bench: Bench) -> None:
    """One block takes a generator, each time in a new process."""
    for count in bench.sized(100_000), bench.sized(1_000_000):
        fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        with bench.scratch() as (database, _), fresh:
            seconds, peak = fresh.submit(_fill, database.url, count).result()
        bench.say(f"fill {count:,}: {seconds:.1f} s, peak memory {peak:.0f} MB")


def _fill(url: str, count: int) -> tuple[float, float]:
    app = app_for(url)
    noop = app.tasks["noop"]
    began = time.monotonic()
    with app.batch() as batch:
        batch.add(noop.bind(n) for n in range(count))
    seconds = time.monotonic() - began
    assert batch.total == count
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def drain(bench: Bench) -> None:
    """Each batch has a callback, whose time counts and which itself does not."""
    count = bench.sized(10_000) * 10

    def rate(batch_size: int | None) -> float:
        with bench.scratch() as (database, app):
            if batch_size is None:
                seed_jobs(database, count)
            else:
                _seed_batches(database, count // batch_size, batch_size)
            seconds = seconds_to_drain(database, app)
            assert app.jobs.count() == count + (count // batch_size if batch_size else 0)
        return count / seconds

    bench.compare(
        {
            f"{count:,} plain jobs": lambda: rate(None),
            "in one batch": lambda: rate(count),
            "in batches of ten": lambda: rate(10),
        }
    )


def _seed_batches(database: Database, batches: int, size: int) -> None:
    insert_series(
        database,
        "onward_batches",
        batches,
        state="'sealed'",
        total=size,
        created_at=time.time(),
        touched_at=time.time(),
        on_success="""'{"task":"noop","payload":"{}"}'""",
    )
    seed_jobs(database, batches * size, batch_id=f"1 + (i - 1) / {size}")


def fan_in(bench: Bench) -> None:
    for count in bench.sized(1_000), bench.sized(10_000):
        with bench.scratch() as (database, app):
            noop = app.tasks["noop"]
            parents = app.enqueue_many(noop.bind(n) for n in range(count))
            began = time.monotonic()
            noop.using(after=parents).enqueue()
            storing = time.monotonic() - began
            running = seconds_to_drain(database, app)
        bench.say(f"fan-in of {count:,}: stored in {storing:.3f} s, run in {running:.3f} s")


def chain(bench: Bench) -> None:
    for count in bench.sized(1_000), bench.sized(10_000):
        with bench.scratch() as (database, app):
            _seed_chain(database, count)
            running = seconds_to_drain(database, app)
        with bench.scratch() as (database, app):
            _seed_chain(database, count)
            began = time.monotonic()
            app.jobs.cancel(1)
            cancelling = time.monotonic() - began
            assert app.jobs.count(state="cancelled") == count
        bench.say(f"chain of {count:,}: run in {running:.2f} s, cancelled in {cancelling:.3f} s")


def _seed_chain(database: Database, count: int) -> None:
    seed_jobs(
        database,
        count,
        watched=f"i < {count}",
        state="CASE WHEN i = 1 THEN 'ready' ELSE 'blocked' END",
        blockers="CASE WHEN i = 1 THEN 0 ELSE 1 END",
    )
    insert_series(
        database, "onward_links", count - 1, kind="'job'", parent_id="i", waiter_id="i + 1"
    )


if __name__ == "__main__":
    main(__doc__, fill, drain, fan_in, chain)
