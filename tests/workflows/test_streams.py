"""`publish`, `stream` and `restart`."""

import asyncio
import time
from decimal import Decimal

import pytest

from onward import InvalidArgument, JobNotFound, Retry, WaitTimeout, current_job
from rig import wait_until
from tests.support import drain, sql


def values(job, after=0):
    return [item.value for item in job.stream(after, timeout=0)]


def test_stream_is_read_as_it_comes_and_ends_with_the_job(app):
    @app.task
    def count():
        job = current_job()
        for n in range(3):
            job.publish(Decimal(n))
            job.receive(f"seen {n}", "seen")

    async def read():
        return [item.value async for item in job.astream(after="1", type=Decimal)]

    job, seen = count.enqueue(), []
    with pytest.raises(WaitTimeout, match="published nothing after position 0"):
        values(job)
    with app.worker():
        for item in job.stream(timeout=20):
            seen.append((item.position, item.value))
            app.jobs.send(job, "seen")
    assert seen == [(1, "0"), (2, "1"), (3, "2")]
    assert asyncio.run(read()) == [1, 2]
    with pytest.raises(InvalidArgument, match="after"):
        job.stream(after=-1)
    app.jobs.delete(job.id)
    with pytest.raises(JobNotFound):
        values(job)


def test_replays_publish_nothing_twice_whatever_the_values(app, queue):
    def inner():
        current_job().publish("inner")
        current_job().sleep("nap", 1)

    @app.task
    def report():
        job = current_job()
        job.publish(time.time())
        job.step("step", inner)
        job.publish("tick")
        cursor = job.cursor("items", start=0)
        for n in range(cursor.value, 3):
            job.publish("tick")
            job.step(f"item {n}", int)
            cursor.save(n + 1)
        job.publish("done")
        job.sleep("end", 1)

    job = report.enqueue()
    queue.drain(over=30, crash=True)
    assert values(job, after=1) == ["inner", "tick", "tick", "tick", "tick", "done"]


def test_step_that_starts_over_is_heard_in_full(app, queue):
    def speak():
        for word in "the", f"attempt {current_job().attempt}":
            current_job().publish(word)
        assert current_job().attempt > 1

    @app.task(retry=Retry(delay=0))
    def answer():
        try:
            current_job().step("speak", speak)
        except AssertionError:
            current_job().publish("failed")
            raise
        current_job().publish("spoken")

    job = answer.enqueue()
    queue.drain(raise_errors=False)
    assert values(job) == ["the", "attempt 1", "failed", "the", "attempt 2", "spoken"]


def test_deploy_that_adds_a_step_neither_repeats_nor_loses_an_item(app, queue, done):
    @app.task
    def order():
        job = current_job()
        job.publish("placed")
        if done:
            job.step("added", int)
            job.publish("checked")
        job.publish("waiting")
        job.receive("paid")
        job.publish("paid")

    job = order.enqueue()
    queue.drain()
    done.append("deployed")
    app.jobs.send(job, "paid")
    queue.drain(crash=True)
    assert values(job) == ["placed", "waiting", "checked", "paid"]


def test_restart_keeps_the_id_key_stream_and_messages_and_drops_the_rest(app, url, queue):
    double = app.task(lambda n: 2 * n, name="double")

    @app.task(unique="agent", max_resumptions=0)
    def agent(total: int = 0, padding: str = "") -> int:
        job = current_job()
        job.publish("listening")
        if (n := job.receive("n")) is None:
            return total
        job.restart(total + job.call("double", double.bind(n)), padding="x" * 3000 * (n % 2))

    job = agent.enqueue()
    for n in range(5):
        app.jobs.send(agent.bind(), "n", n)
    queue.drain(crash=True)
    assert (job.refresh().args, agent.enqueue().id) == ({"total": 20, "padding": ""}, job.id)
    assert sql(url, "SELECT name FROM onward_checkpoints") == [("n",)]
    assert (
        sql(url, "SELECT * FROM onward_children") == sql(url, "SELECT * FROM onward_payloads") == []
    )
    app.jobs.send(job, "n")
    queue.drain()
    assert (job.result(0), job.attempt, values(job)) == (20, 1, ["listening"] * 6)


def test_new_item_is_not_taken_for_an_equal_one_that_the_replay_does_not_repeat(app):
    stock = iter([3, 2])

    @app.task
    def count():
        job = current_job()
        job.step("count", job.publish, "counting")
        job.publish(next(stock))
        job.receive("go")
        job.publish("counting")
        job.publish(3)

    job = count.enqueue()
    with app.worker():
        wait_until(lambda: app.jobs.get(job.id).state == "blocked")
        app.jobs.send(job, "go")
        job.result(20)
    assert values(job) == ["counting", 3, "counting", 3]


@pytest.mark.parametrize("how", ["crash", "interrupt"])
def test_error_that_was_published_outlasts_the_run(app, queue, done, how):
    def charge():
        done.append("charge")
        raise ValueError

    @app.task
    def pay():
        job = current_job()
        try:
            job.step("charge", charge)
        except ValueError:
            job.publish("declined")
            job.checkpoint()

    job = pay.enqueue()
    getattr(queue, how)(at=1)
    queue.drain()
    assert ([item.value for item in job.stream(timeout=0)], done) == (["declined"], ["charge"])


def test_error_that_is_published_and_raised_again_spends_attempts(app, queue, done):
    def charge():
        done.append(current_job().attempt)
        raise ValueError

    @app.task(retry=Retry(attempts=3, delay=1))
    def pay():
        try:
            current_job().step("charge", charge)
        finally:
            current_job().publish("tried")

    job = pay.enqueue()
    queue.drain(over=30, raise_errors=False)
    assert (job.refresh().state, done) == ("failed", [1, 2, 3])


@pytest.mark.parametrize("stamped", [False, True])
def test_branches_that_publish_in_another_order_on_a_replay_are_each_heard_once(app, stamped):
    async def fetch(source, turns):
        job = current_job()
        await turns[source["name"]].wait()
        await job.apublish(["some", "begun", None])
        for word in "halfway", "fetched":
            await job.apublish([source["name"], word, stamped and time.time()])
        if job.attempt == 1:
            raise ConnectionError
        turns["a"].set()

    @app.task(retry=Retry(attempts=2, delay=0))
    async def collect():
        turns = {name: asyncio.Event() for name in "ab"}
        turns["a" if current_job().attempt == 1 else "b"].set()
        async with asyncio.TaskGroup() as group:
            for name in turns:
                group.create_task(fetch({"name": name}, turns))

    job = collect.enqueue()
    drain(app)
    heard = [f"{name} {word}" for name, word, _ in values(job)]
    assert heard == ["some begun", "a halfway", "a fetched", "b halfway", "b fetched", "some begun"]
