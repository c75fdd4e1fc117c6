"""Sleeps and messages."""

from contextlib import closing
from dataclasses import dataclass
from datetime import timedelta

import pytest

from onward import (
    InvalidArgument,
    InvalidState,
    JobNotFound,
    Limit,
    Retry,
    WaitTimeout,
    current_job,
)
from onward.engine.workflows import messages
from rig import wait_until
from tests.support import connect, drain


@dataclass
class Payment:
    cents: int


@pytest.fixture
def checkout(app):
    @app.task(name="checkout", unique="{order}")
    def checkout(order: int = 7, timeout: float | None = None) -> int | str:
        try:
            return current_job().receive("paid", type=Payment, timeout=timeout).cents
        except WaitTimeout:
            return "expired"

    return checkout


def test_sleep_parks_the_job_and_counts_from_its_first_run(app, queue, done):
    @app.task(max_resumptions=0, on_crash="fail")
    def remind():
        job = current_job()
        job.sleep("a day", timedelta(days=1))
        job.step("first", done.append, "first")
        job.sleep("until", until=began + timedelta(days=3))

    began, job = queue.now, remind.enqueue()
    queue.drain(over=3600)
    app.jobs.retry(job.id)
    queue.drain()
    assert (job.refresh().state, done) == ("scheduled", [])
    assert timedelta(days=1) <= job.run_at - began < timedelta(days=1, minutes=30)
    queue.drain(over=timedelta(days=2))
    assert (job.refresh().state, done) == ("scheduled", ["first"])
    queue.drain(over=timedelta(days=1))
    assert (job.refresh().state, job.attempt, job.errors) == ("succeeded", 1, [])


def test_parked_job_keeps_its_key_and_batch_and_frees_its_slot_and_limit(app):
    @app.task(limit=Limit(1), unique=True)
    def approve(n: int):
        current_job().receive("go")

    with app.batch() as batch:
        jobs = [approve.enqueue(n) for n in range(3)]
    drain(app, concurrency=1)
    assert [(job.refresh().state, job.worker_id) for job in jobs] == [("blocked", None)] * 3
    assert (batch.refresh().pending, approve.enqueue(0).duplicate) == (3, True)
    for job in jobs:
        app.jobs.send(job, "go")
    drain(app)
    assert batch.refresh().succeeded == 3


def test_early_messages_are_kept_in_order_by_topic(app, queue):
    @app.task
    def collect() -> list:
        job = current_job()
        return [job.receive("b"), *(job.receive(f"a {n}", "a") for n in range(3))]

    job = collect.enqueue()
    for topic, value in ("a", 1), ("b", "x"), ("a", None):
        app.jobs.send(job.id, topic, value)
    queue.drain()
    assert app.jobs.send(job.id, "other").state == "blocked"
    assert app.jobs.send(job.id, "a", 3).state == "ready"
    queue.drain()
    assert job.result(0) == ["x", 1, None, 3]


def test_a_key_drops_a_second_message_even_after_the_first_was_read(app, queue):
    @app.task
    def collect() -> list:
        return [current_job().receive(f"event {n}", "event") for n in range(2)]

    job = collect.enqueue()
    assert not app.jobs.send(job, "event", "one", key="e1").duplicate
    queue.drain()
    assert app.jobs.send(job, "event", "again", key="e1").duplicate
    app.jobs.send(job, "event", "two", key=2)
    queue.drain()
    assert job.result(0) == ["one", "two"]
    assert app.jobs.send(job, "event", "again", key="e1").duplicate


def test_a_call_names_the_job_that_holds_its_unique_key(app, queue, checkout):
    other, job = checkout.enqueue(6), checkout.enqueue(7)
    assert app.jobs.send(checkout.bind(7), "paid", Payment(5)) == job
    queue.drain()
    assert (job.result(0), other.refresh().state) == (5, "blocked")
    with pytest.raises(JobNotFound, match="holds the unique key '7'"):
        app.jobs.send(checkout.bind(7), "paid", Payment(5))


def test_message_before_the_deadline_wins_though_no_worker_was_up(app, queue, checkout):
    job = checkout.enqueue(timeout=60)
    queue.drain()
    app.jobs.send(job, "paid", Payment(5))
    queue.advance(3600)
    queue.drain()
    assert job.result(0) == 5


def test_late_message_waits_for_the_next_receive_and_the_timeout_is_replayed(app, queue, done):
    @app.task
    def approve() -> str:
        job = current_job()
        try:
            done.append(job.receive("in time", "answer", timeout=60))
        except WaitTimeout:
            done.append("timeout")
        job.sleep("pause", 1)
        return job.receive("late", "answer", timeout=0)

    job = approve.enqueue()
    queue.drain()
    queue.advance(61)
    app.jobs.send(job, "answer", "yes")
    queue.drain(over=30)
    assert (job.result(0), done) == ("yes", ["timeout", "timeout"])


def test_message_of_the_wrong_type_is_recorded_and_skipped(app, queue, checkout):
    job = checkout.enqueue()
    app.jobs.send(job, "paid", {"cents": "five"})
    queue.drain()
    app.jobs.send(job, "paid", {"cents": 5})
    queue.drain()
    [error] = job.wait(0).errors
    assert (job.result(), job.attempt) == (5, 1)
    assert "'paid' does not fit its type" in error.message
    assert '{"cents":"five"}' in error.traceback


def test_skipped_message_keeps_the_jobs_earlier_errors(app, queue, checkout):
    job = checkout.enqueue()
    for cents in "five", "six", 7:
        app.jobs.send(job, "paid", {"cents": cents})
    queue.drain()
    first, second = job.wait(0).errors
    assert '"five"' in first.traceback
    assert '"six"' in second.traceback


def test_send_commits_and_rolls_back_with_the_callers_transaction(app, url, checkout):
    job = checkout.enqueue()
    with app.worker(), closing(connect(url)) as connection:
        wait_until(lambda: job.refresh().state == "blocked")
        app.jobs.send(job, "paid", Payment(1), key="event", connection=connection)
        connection.rollback()
        assert job.refresh().state == "blocked"
        app.jobs.send(job, "paid", Payment(2), key="event", connection=connection)
        connection.commit()
        assert job.result(20) == 2


def test_no_wake_up_is_lost_when_messages_race_with_parking(app):
    @app.task
    def echo() -> list:
        return [current_job().receive(f"n {n}", "n") for n in range(8)]

    with app.worker(concurrency=4):
        jobs = app.enqueue_many(echo.bind() for _ in range(6))
        for n in range(8):
            for job in jobs:
                app.jobs.send(job, "n", n)
        assert [job.result(20) for job in jobs] == [list(range(8))] * 6


def test_bad_messages_are_refused_at_once(app, checkout):
    job, plain = checkout.enqueue(), app.task(lambda: None, name="plain")
    for error, words, arguments in [
        (JobNotFound, "no job 999", (999, "paid")),
        (InvalidArgument, "no unique key", (plain.bind(), "paid")),
        (InvalidArgument, "topic", (job, "")),
        (InvalidArgument, "the limit is 16,777,216", (job, "paid", "x" * 2**24)),
        (InvalidArgument, "NaN", (job, "paid", [Payment(float("nan"))])),
        (InvalidArgument, "no JSON form", (job, "paid", object())),
    ]:
        with pytest.raises(error, match=words):
            app.jobs.send(*arguments)
    app.jobs.cancel(job.id)
    with pytest.raises(InvalidState, match="was cancelled, so it takes no more"):
        app.jobs.send(job, "paid")


def test_flooded_topic_refuses_more_until_the_job_has_read_some(app, queue, monkeypatch):
    monkeypatch.setattr(messages, "MAX_UNREAD", 3)

    @app.task
    def collect() -> list:
        return [current_job().receive(f"n {n}", "n") for n in range(4)]

    job = collect.enqueue()
    for n in range(3):
        app.jobs.send(job, "n", n)
    with pytest.raises(InvalidState, match="3 unread messages on the topic 'n'"):
        app.jobs.send(job, "n", 3, key="last")
    app.jobs.send(job, "other")
    queue.drain()
    app.jobs.send(job, "n", 3, key="last")
    queue.drain()
    assert job.result(0) == [0, 1, 2, 3]


def test_finally_block_can_store_nothing_while_the_job_parks(app, queue, done):
    @app.task(retry=Retry(attempts=1))
    def hold():
        job = current_job()
        try:
            job.step("outer", job.sleep, "inner", 60)
        finally:
            job.step("release", done.append, "release")

    job = hold.enqueue()
    queue.drain()
    assert (job.refresh().state, done) == ("scheduled", [])
    queue.drain(over=90)
    assert (job.refresh().state, done) == ("succeeded", ["release"])
