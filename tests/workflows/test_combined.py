"""Workflows together with the other options of a task."""

import asyncio
from contextlib import closing
from decimal import Decimal

import pytest

import onward
from onward import (
    Debounce,
    InvalidState,
    JobCancelled,
    JobFailed,
    Limit,
    Retention,
    Retry,
    Secret,
    Step,
    current_job,
)
from onward.engine.workflows import messages
from rig import wait_until
from tests.support import connect, drain, on_servers
from tests.workflows.conftest import OnOwnDatabase

ONCE = Retry(attempts=1)


@pytest.mark.parametrize("other", ["enqueue", "start", "batch"])
def test_unique_child_that_another_has_asked_for_outlives_its_parent(app, queue, other):
    child = app.task(lambda: 5, name="child", unique=True).using(delay=60)
    parent = app.task(lambda: current_job().call("child", child.bind()), name="parent").enqueue()
    queue.drain()
    shared = queue.assert_enqueued("child")
    if other == "enqueue":
        child.enqueue()
    elif other == "start":
        app.task(lambda: current_job().start("it", child.bind()).id, name="starter").enqueue()
    else:
        with app.batch():
            child.enqueue()
    queue.drain()
    app.jobs.cancel(parent.id)
    queue.drain(over=90)
    assert shared.result(0) == 5


def test_unique_child_is_cancelled_with_the_last_of_its_parents(app, queue):
    child = app.task(lambda: 5, name="child", unique=True).using(delay=60)
    parent = app.task(lambda: current_job().gather("all", [child.bind()] * 2), name="parent")
    jobs = parent.enqueue(), parent.enqueue()
    queue.drain()
    for job in jobs:
        queue.assert_enqueued("child")
        app.jobs.cancel(job.id)
    assert queue.enqueued() == []


def test_unique_child_that_comes_after_its_parent_is_refused(app, queue):
    child = app.task(lambda: None, name="child", unique=True)
    job = app.task(lambda: current_job().call("child", child.bind()), name="parent").enqueue()
    child.using(after=job).enqueue()
    queue.drain(raise_errors=False)
    assert job.refresh().state == "failed"
    assert "neither would ever finish" in job.errors[-1].message


def test_retry_leaves_a_failed_child_inside_a_step_that_was_compensated(app, queue, done):
    @app.task(retry=ONCE)
    def charge():
        done.append("charge")
        raise ValueError

    @app.task(retry=ONCE)
    def order():
        job = current_job()
        try:
            job.step("pay", lambda: job.call("charge", charge.bind()))
        except JobFailed:
            job.step("release", done.append, "release")
        assert job.attempt == 2

    job = order.enqueue()
    queue.drain(raise_errors=False)
    app.jobs.retry(job.id)
    queue.drain(raise_errors=False)
    assert (job.refresh().state, done) == ("succeeded", ["charge", "release"])


def test_debounced_successor_replaces_a_parked_job_and_its_children(app, queue):
    child = app.task(lambda n: n, name="child", limit=Limit(1))

    @app.task(debounce=Debounce(1, "key"))
    def sync(n: int):
        return current_job().call("child", child.using(delay=60).bind(n))

    older = sync.enqueue(1)
    queue.drain(over=30)
    newer = sync.enqueue(2)
    queue.drain(over=100)
    assert "superseded" in older.refresh().errors[-1].message
    assert (newer.result(0), app.jobs.count(state="cancelled")) == (2, 2)


def test_child_with_the_debounce_key_of_its_parent_is_refused(app, queue):
    @app.task(debounce=Debounce(1, "key"))
    def sync(n: int):
        return n and current_job().call("child", sync.bind(n - 1))

    job = sync.enqueue(1)
    queue.drain(over=30, raise_errors=False)
    assert (job.refresh().state, app.jobs.count()) == ("failed", 1)


@on_servers
def test_successor_does_not_wait_for_a_locked_child_of_the_parked_job(url):
    with closing(onward.App(url)) as app, closing(connect(url)) as connection:
        child = app.task(lambda: current_job().receive("go"), name="child")

        @app.task(debounce=Debounce(0.01, "key"))
        def sync(n: int):
            return n or current_job().call("child", child.bind())

        other = app.task(lambda: 5, name="other").using(delay=0.3)
        with app.worker():
            sync.enqueue(0)
            wait_until(lambda: app.jobs.count(state="blocked") == 2)
            app.jobs.send(app.jobs.list(task=child)[0], "note", connection=connection)
            newer = sync.enqueue(1)
            try:
                assert other.enqueue().result(20) == 5
            finally:
                connection.commit()
            assert newer.result(20) == 1


def test_ordered_key_is_held_through_waits_and_restarts(app, queue, done):
    @app.task(ordered="key", limit=Limit(1), fair="{name}", expires=1000)
    def turn(name: str, left: int):
        job = current_job()
        job.sleep("nap", 100)
        job.step("note", done.append, (name, left))
        if left:
            job.restart(name, left - 1)

    @app.task(ordered="key", retry=ONCE)
    def parent():
        current_job().start("later", turn.bind("started", 0))
        current_job().call("never", turn.bind("called", 0))

    turn.enqueue("first", 1), turn.enqueue("second", 0)
    job = parent.enqueue()
    queue.drain(over=350, raise_errors=False)
    assert "neither would ever finish" in job.refresh().errors[-1].message
    app.jobs.cancel(job.id)
    queue.drain(over=150)
    assert done == [("first", 1), ("first", 0), ("second", 0), ("started", 0)]


def test_children_may_be_bulk_jobs_expire_and_have_handlers_and_no_retention(app, queue, done):
    @app.bulk_task(size=10, wait=0, retention=Retention(succeeded=0))
    def price(ns: list[int]) -> list[Decimal]:
        return list(map(Decimal, ns))

    alert = app.task(lambda job_id: done.append(job_id), name="alert")
    broken = app.task(lambda: 1 / 0, name="broken", retry=ONCE, on_failure=alert)
    late = app.task(lambda: None, name="late", queue="paused", expires=10)

    @app.task(expires=5)
    def parent():
        calls = price.bind(1), price.bind(2), broken.bind(), late.bind()
        found = current_job().gather("all", calls, return_errors=True)
        assert list(map(type, found)) == [Decimal, Decimal, JobFailed, JobCancelled]
        return found[2].child_id

    app.queues.pause("paused")
    job = parent.enqueue()
    for _ in range(3):
        queue.drain(over=30, raise_errors=False)
        app.maintain()
    assert [job.result(0)] == done


def test_step_retry_takes_a_function_and_a_time_limit(app, queue, done):
    def busy():
        done.append("tried")
        raise ConnectionError(40)

    retry = Retry(delay=lambda attempt, error: error.args[0], within=100)

    @app.task
    def fetch():
        with pytest.raises(ConnectionError):
            current_job().step(Step("fetch", retry=retry), busy)

    job = fetch.enqueue()
    queue.drain(over=1000)
    assert (job.refresh().state, len(done)) == ("succeeded", 3)


def test_branch_whose_message_needs_another_secret_key_leaves_the_job(url):
    def make(key):
        app = onward.App(url, secret_keys=[key * 40])

        @app.task(name="login")
        async def login():
            [token] = await asyncio.gather(current_job().areceive("token", type=Secret[str]))
            return len(token.reveal())

        return app, login

    (old, login), (new, _) = make("old key "), make("new key ")
    with closing(old), closing(new):
        job = login.enqueue()
        new.jobs.send(job.id, "token", Secret("hunter2"))
        drain(old)
        assert job.refresh().state == "ready"
        drain(new)
        assert job.result(0) == 7


def test_refused_message_does_not_use_up_its_key(app, url, queue, monkeypatch):
    monkeypatch.setattr(messages, "MAX_UNREAD", 1)
    job = app.task(
        lambda: [current_job().receive(name, "n") for name in "ab"], name="two"
    ).enqueue()
    app.jobs.send(job, "n", 1)
    with closing(connect(url)) as connection:
        connection.execute("CREATE TABLE hooks (n integer)")
        connection.execute("INSERT INTO hooks VALUES (1)")
        with pytest.raises(InvalidState):
            app.jobs.send(job, "n", 2, key="second", connection=connection)
        connection.commit()
    queue.drain()
    app.jobs.send(job, "n", 2, key="second")
    queue.drain()
    assert job.result(0) == [1, 2]


@on_servers
def test_timeout_waits_for_the_transaction_that_has_sent_a_message(url):
    with closing(onward.App(url)) as app, closing(connect(url)) as connection:
        wait = app.task(lambda: current_job().receive("paid", timeout=60), name="wait")
        other = app.task(lambda: 1, name="other")
        with OnOwnDatabase(app) as queue:
            job = wait.enqueue()
            queue.drain()
            app.jobs.send(job, "paid", 5, connection=connection)
            queue.advance(61)
            with app.worker():
                try:
                    assert other.using(delay=0.01).enqueue().result(20) == 1
                    assert job.refresh().state == "scheduled"
                finally:
                    connection.commit()
                assert job.result(20) == 5


@pytest.mark.parametrize("in_step", [False, True])
@pytest.mark.parametrize("wait", ["receive", "call"])
def test_wait_that_has_ended_badly_is_not_retried(app, queue, done, wait, in_step):
    broken = app.task(lambda: 1 / 0, name="broken", retry=ONCE)
    again = Retry(attempts=3, delay=0)

    def waiting():
        try:
            if wait == "call":
                current_job().call("child", broken.bind())
            current_job().receive("paid", timeout=0)
        except Exception as error:
            done.append(type(error))
            raise

    @app.task(retry=again)
    def order():
        current_job().step(Step("outer", retry=again), waiting) if in_step else waiting()

    job = order.enqueue()
    queue.drain(raise_errors=False)
    assert job.refresh().state == "failed"
    assert done == [JobFailed if wait == "call" else onward.WaitTimeout]


def test_timeout_of_another_jobs_result_is_retried(app, queue):
    later = app.task(lambda: None, name="later").using(delay=1000).enqueue()
    job = app.task(lambda: later.result(0), name="ask", retry=Retry(attempts=3, delay=0)).enqueue()
    queue.drain(raise_errors=False)
    assert len(job.refresh().errors) == 3


def test_failure_handler_does_not_wait_for_the_key_that_its_failed_job_holds(app, queue, done):
    @app.task(ordered="ledger", limit=Limit(1))
    def alert(job_id: int):
        done.append("alert")

    @app.task(ordered="ledger", retry=ONCE, on_failure=alert)
    def post(n: int):
        done.append(1 / n)

    failed, _ = post.enqueue(0), post.enqueue(1)
    queue.drain(raise_errors=False)
    assert done == ["alert"]
    app.jobs.cancel(failed.id)
    queue.drain()
    assert done == ["alert", 1]


@on_servers
def test_workflows_that_come_to_wait_for_each_other_at_one_moment_are_refused(url):
    have_checked = set()

    class Meet(onward.Hooks):
        def insert(self, tx, request, call_next):
            if request.calls[0].task == "credit":
                have_checked.add(request.calls[0].args["to"])
                wait_until(lambda: len(have_checked) == 2)
            return call_next()

    with closing(onward.App(url, hooks=[Meet()])) as app:
        credit = app.task(lambda to: None, name="credit", ordered=onward.Ordered("{to}"))

        @app.task(ordered=onward.Ordered("{account}", on_failure="skip"))
        def transfer(account: str, to: str):
            current_job().call("credit", credit.bind(to))

        jobs = transfer.enqueue("a", "b"), transfer.enqueue("b", "a")
        with app.worker():
            wait_until(lambda: all(job.refresh().finished_at for job in jobs))
        failed, succeeded = sorted(jobs, key=lambda job: job.state)
        assert succeeded.state == "succeeded"
        assert "neither would ever finish" in failed.errors[-1].message
