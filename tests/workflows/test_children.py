"""`call`, `gather` and `start`."""

from contextlib import closing
from decimal import Decimal

import pytest

import onward
from onward import JobCancelled, JobFailed, Retention, Retry, current_job
from onward.engine.lifecycle import submit
from onward.workflows import child_jobs
from rig import wait_until
from tests.support import connect, drain, on_servers, sql

ONCE = Retry(attempts=1)


@pytest.fixture
def broken():
    return set()


@pytest.fixture
def price(app, done, broken):
    @app.task(name="price", retry=ONCE)
    def price(n: int) -> Decimal:
        done.append(n)
        if n in broken:
            raise ValueError(f"no price for {n}")
        return Decimal(n)

    return price


def test_children_run_once_and_their_results_come_typed_and_in_order(app, price, done, monkeypatch):
    monkeypatch.setattr(submit, "CHUNK_JOBS", 7)
    monkeypatch.setattr(child_jobs, "RESULTS_AT_ONCE", 10)
    started = set()

    @app.task
    def total() -> list[Decimal]:
        job = current_job()
        started.add(job.start("aside", price.bind(100)))
        one = job.call("one", price.bind(99))
        many = job.gather("many", (price.using(priority=n).bind(n) for n in range(30)))
        return [one, *many, *job.gather("none", [])]

    job = total.enqueue()
    drain(app, concurrency=1)
    assert job.result(0) == [Decimal(n) for n in (99, *range(30))]
    assert sorted(done) == [*range(30), 99, 100]
    assert [child.result(0) for child in started] == [100]


def test_failed_child_fails_its_parent_whose_retry_retries_it(app, queue, price, done, broken):
    @app.task
    def total() -> Decimal:
        return sum(current_job().gather("all", map(price.bind, range(4))))

    broken |= {1, 2}
    job = total.enqueue()
    queue.drain(raise_errors=False)
    assert (job.refresh().state, job.attempt, done) == ("failed", 1, [0, 1, 2, 3])
    assert "(price) failed: ValueError: no price for 1" in job.errors[-1].message
    broken.clear()
    app.jobs.retry(job.id)
    queue.drain()
    assert (job.result(0), done[4:]) == (6, [1, 2])


def test_child_failure_that_the_parent_went_past_stays_one(app, queue, price, done, broken):
    @app.task(retry=ONCE)
    def order() -> list:
        job = current_job()
        listed = job.gather("listed", [price.bind(1), price.bind(2)], return_errors=True)
        try:
            job.call("caught", price.bind(1))
        except JobFailed as error:
            job.step("compensate", done.append, "compensate")
            assert job.attempt == 2
            return [type(listed[0]).__name__, listed[1] == 2, error.child_id]
        return []

    broken.add(1)
    job = order.enqueue()
    queue.drain(raise_errors=False)
    broken.clear()
    second, first = app.jobs.list(task=price, state="failed")
    app.jobs.retry(first.id)
    app.jobs.retry(job.id)
    queue.drain()
    assert job.result(0) == ["JobFailed", True, second.id]
    assert (done, second.refresh().state) == ([1, 2, 1, "compensate", 1], "failed")


def test_child_retried_by_hand_counts_while_the_parent_still_waits(app, queue, price, broken):
    @app.task
    def total() -> Decimal:
        return sum(current_job().gather("all", [price.bind(1), price.using(delay=60).bind(2)]))

    broken.add(1)
    job = total.enqueue()
    queue.drain(raise_errors=False)
    broken.clear()
    assert app.jobs.retry_many() == 1
    queue.drain(over=90)
    assert job.result(0) == 3


@pytest.mark.parametrize("how", ["cancel", "delete"])
def test_ending_a_parent_cancels_what_it_waits_for_at_any_depth(app, queue, price, how):
    later = price.using(delay=60)

    @app.task
    def nest(depth: int):
        job = current_job()
        job.start("aside", later.bind(depth))
        job.call("inner", nest.bind(depth - 1) if depth else later.bind(9))

    job = nest.enqueue(2)
    queue.drain()
    getattr(app.jobs, how)(job.id)
    assert sorted(it.args["n"] for it in queue.enqueued()) == [0, 1, 2]
    if how == "cancel":
        app.jobs.retry(job.id)
        queue.drain(over=90)
        assert app.jobs.count(state="succeeded") == app.jobs.count() == 7


def test_cancelling_a_parent_stops_its_running_child(app, done):
    @app.task
    def endless():
        done.append(current_job().id)
        wait_until(current_job().checkpoint)

    job = app.task(lambda: current_job().call("child", endless.bind()), name="parent").enqueue()
    with app.worker():
        wait_until(lambda: done)
        app.jobs.cancel(job.id)
        assert app.jobs.get(done[0]).wait(20).state == "cancelled"


def test_cancelled_child_raises_in_its_parent(app, queue, price):
    job = app.task(
        lambda: current_job().call("child", price.using(delay=60).bind(1)), name="parent"
    ).enqueue()
    queue.drain()
    app.jobs.delete(queue.assert_enqueued(price).id)
    with pytest.raises(JobCancelled, match=r"\(price\) was cancelled"):
        queue.drain()
    assert job.refresh().state == "failed"


def test_unique_child_is_shared_and_outlives_one_of_its_parents(app, queue, price, done):
    @app.task
    def parent(n: int) -> Decimal:
        return current_job().call("child", price.using(unique=True, delay=60).bind(5))

    first, second, third = (parent.enqueue(n) for n in range(3))
    queue.drain()
    app.jobs.cancel(first.id)
    queue.drain(over=90)
    assert (second.result(0), third.result(0), done) == (5, 5, [5])


def test_children_that_could_never_end_fail_at_once(app, queue):
    @app.task
    def endless():
        current_job().call("deeper", endless.bind())

    @app.task(unique=True)
    def circle(n: int):
        current_job().call("next", circle.bind((n + 1) % 3))

    deep, round_ = endless.enqueue(), circle.enqueue(0)
    queue.drain(raise_errors=False)
    assert (queue.enqueued(), app.jobs.count(task=endless)) == ([], 101)
    assert "nested more than 100 levels" in deep.refresh().errors[-1].message
    assert "neither would ever finish" in round_.refresh().errors[-1].message


def test_gather_whose_calls_raised_begins_again(app, queue, price):
    @app.task(retry=Retry(delay=0))
    def total() -> list[Decimal]:
        job = current_job()
        return job.gather("all", (price.bind(n // (job.attempt - 1)) for n in range(2)))

    job = total.enqueue()
    queue.drain(raise_errors=False)
    assert job.result(0) == [0, 1]


@pytest.mark.parametrize("end", ["commit", "rollback"])
@on_servers
def test_open_send_to_a_parent_holds_up_neither_its_children_nor_others(url, end):
    with closing(onward.App(url)) as app, closing(connect(url)) as connection:
        child = app.task(lambda: current_job().receive("go"), name="child")
        job = app.task(lambda: current_job().call("child", child.bind()), name="parent").enqueue()
        with app.worker():
            wait_until(lambda: app.jobs.count(state="blocked") == 2)
            app.jobs.send(job, "note", connection=connection)
            [waiting] = app.jobs.list(task=child)
            assert app.jobs.send(waiting, "go", 5).result(20) == 5
            assert job.refresh().state == "blocked"
            getattr(connection, end)()
            assert job.result(20) == 5


def test_no_parent_is_left_parked_when_children_end_on_several_workers(app, price):
    @app.task
    def total() -> Decimal:
        job = current_job()
        return sum(sum(job.gather(f"{n}", map(price.bind, range(4)))) for n in range(3))

    with app.worker(concurrency=2), app.worker(concurrency=2), app.worker(concurrency=2):
        jobs = app.enqueue_many(total.bind() for _ in range(10))
        assert [job.result(20) for job in jobs] == [18] * 10


def test_retention_keeps_what_a_parent_needs_and_then_takes_everything(url):
    with closing(onward.App(url, retention=Retention(succeeded=0))) as app:
        child = app.task(lambda: 5, name="child")

        @app.task
        def parent():
            job = current_job()
            job.publish(job.call("child", child.bind()))
            job.receive("go")
            assert job.receive("go on", "go") is None

        job = parent.enqueue()
        app.jobs.send(job, "unread", key="key")
        for _ in range(2):
            drain(app)
            app.maintain()
            assert app.jobs.count(task=child) == 1
            app.jobs.send(job, "go")
        drain(app)
        wait_until(lambda: app.maintain() or app.jobs.count() == 0)
    for table in "checkpoints", "children", "messages", "message_keys", "streams", "wakeups":
        assert sql(url, f"SELECT * FROM onward_{table}") == []
