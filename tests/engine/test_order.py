"""Which job runs when: priorities, queues, delays, and tasks that a worker does not know."""

import time
from datetime import UTC, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest

from onward import App
from rig import wait_until
from tests.support import drain, sql


@pytest.fixture
def seen():
    return []


@pytest.fixture
def note(app, seen):
    return app.task(lambda label: seen.append(label), name="note")


def test_larger_priorities_run_sooner_and_the_oldest_first_within_one(app, note, seen):
    priorities = [0, 5, -(2**31) + 1, 5, 2**31 - 1, 0, -1] * 30
    app.enqueue_many(note.using(priority=p).bind(n) for n, p in enumerate(priorities))
    drain(app, concurrency=1)
    assert seen == sorted(range(len(priorities)), key=lambda n: -priorities[n])


def test_an_urgent_job_overtakes_a_backlog_that_is_being_worked_on(app):
    work = app.task(lambda: time.sleep(0.03))
    first, *_, last = app.enqueue_many([work.bind()] * 2_000)
    with app.worker(concurrency=1):
        first.wait(60)
        work.using(priority=1).enqueue().wait(50)
    assert last.refresh().state == "ready"


def test_a_queue_that_never_empties_starves_no_other(app, note, seen):
    @app.task(queue="busy", priority=100)
    def again():
        seen.append("busy")
        if "quiet" not in seen:
            again.enqueue()

    app.enqueue_many(again.bind() for _ in range(50))
    with app.worker(concurrency=1):
        wait_until(lambda: seen)
        note.using(queue="quiet", priority=-100).enqueue("quiet").result(60)
    assert seen[0] == "busy"


def test_a_worker_serves_only_its_queues(app, note, seen):
    for queue in "mail", "default", "reports & 'more' 📈":
        note.using(queue=queue).enqueue(queue)
    drain(app, queues=["mail", "reports & 'more' 📈"])
    assert sorted(seen) == ["mail", "reports & 'more' 📈"]
    assert [job.queue for job in app.jobs.list(state="ready")] == ["default"]


def test_a_delayed_job_waits_and_then_runs(app, note, seen):
    far = note.using(delay=timedelta(days=1)).enqueue("far")
    past = note.using(run_at=datetime(1969, 7, 20, tzinfo=UTC)).enqueue("past")
    assert (far.state, past.state) == ("scheduled", "ready")
    assert abs(far.run_at - far.created_at - timedelta(days=1)) < timedelta(milliseconds=1)
    with app.worker():
        soon = note.using(delay=0.2).enqueue("soon")
        due = soon.run_at
        assert soon.wait(60).started_at >= due
    assert sorted(seen) == ["past", "soon"]
    assert far.refresh().state == "scheduled"


def test_one_instant_is_due_at_one_time_whatever_the_zones(project):
    if project.url.startswith("postgres"):
        name = project.url.rpartition("/")[2]
        sql(project.url, f"ALTER DATABASE {name} SET timezone = 'Asia/Kathmandu'")
    shop = project.write("""
        from datetime import datetime

        @app.task
        def ring(): ...

        if __name__ == "__main__":
            import sys
            ring.using(run_at=datetime.fromisoformat(sys.argv[1]).astimezone()).enqueue()
    """)
    instant = datetime.now(UTC) + timedelta(seconds=1.5)
    producer = project.start("shop.py", instant.isoformat(), env={"TZ": "America/St_Johns"})
    project.worker(env={"TZ": "Pacific/Kiritimati"}, wait=False)
    for zone in UTC, timezone(timedelta(hours=-11)), ZoneInfo("Australia/Lord_Howe"):
        shop.ring.using(run_at=instant.astimezone(zone)).enqueue()
    assert producer.wait(60) == 0
    jobs = [job.wait(60) for job in shop.app.jobs.list()]
    assert [job.run_at for job in jobs] == [instant] * 4
    assert min(job.started_at for job in jobs) >= instant


def test_an_unknown_task_stays_ready_for_a_worker_that_knows_it(app, url, note, seen):
    newer = App(url)
    novel = newer.task(lambda: "done", name="novel", priority=9)
    unknown = newer.enqueue_many(novel.bind() for _ in range(200))
    note.enqueue("known")
    drain(app)
    assert seen == ["known"]
    waiting = app.jobs.list(task="novel", limit=500)
    assert [(job.state, job.attempt, job.errors) for job in waiting] == [("ready", 0, [])] * 200
    drain(newer)
    assert unknown[-1].result(0) == "done"
