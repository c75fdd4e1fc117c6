"""Errors spend attempts, crashes spend a budget of their own, and interruptions are free."""

import asyncio
import sys

import pytest

import onward
from onward import Retry
from rig import wait_until
from tests.support import drain, sql
from tests.worker.support import HELD, kill, messages, starts, wait_for_start

POISON = """
@app.task
def poison():
    note("poison", os.getpid())
    os.kill(os.getpid(), signal.SIGKILL)
"""


def test_poison_job_fails_after_three_runs_and_takes_no_other_with_it(project):
    shop = project.write(HELD + POISON)
    bystander = shop.held.enqueue("a")
    shop.app.enqueue_many(shop.quick.bind(n) for n in range(1500))
    poison = shop.poison.enqueue()
    shop.app.enqueue_many(shop.quick.bind(n) for n in range(1500))

    supervisor = project.worker()
    assert poison.wait(100).state == "failed"
    project.release("a")
    wait_until(lambda: shop.app.jobs.count(state="succeeded") == 3001, 60)

    assert len(starts(project, "poison")) == 3
    assert messages(poison)[-1] == (
        "the job's process crashed: it was killed by SIGKILL; giving up after 3 crashes"
    )
    assert (bystander.refresh().attempt, len(bystander.errors)) == (1, 2)
    assert shop.quick.enqueue(7).result(60) == 7
    assert supervisor.poll() is None


def test_job_with_on_crash_fail_is_never_started_twice(project):
    shop = project.write("""
        @app.task(on_crash="fail")
        def charge():
            note("charge", os.getpid())
            hold("never")
    """)
    job = shop.charge.enqueue()
    worker = project.worker("--lease", 6)
    wait_for_start(project, "charge")
    kill(worker)

    drain(shop.app, grace=0)

    assert job.refresh().state == "failed"
    assert "on_crash='fail' allows no rerun" in messages(job)[0]
    assert len(project.notes()) == 1


def test_crashes_and_snoozes_leave_the_attempts_to_errors(project):
    shop = project.write("""
        @app.task(isolated=True, retry=Retry(attempts=2, delay=0))
        def unlucky():
            note(current_job().attempt)
            match len((HERE / "notes").read_text().splitlines()):
                case 1: os._exit(3)
                case 2 | 4: raise Snooze(0)
                case _: raise ValueError("again")
    """)
    job = shop.unlucky.enqueue()

    drain(shop.app)

    assert project.notes() == [[1], [1], [1], [2], [2]]
    assert (job.refresh().state, job.attempt) == ("failed", 2)
    crash, *errors = messages(job)
    assert crash == "the job's process crashed: it exited with status 3"
    assert errors == ["ValueError: again"] * 2


@pytest.mark.parametrize(("crashes", "state"), [(4, "ready"), (9, "scheduled"), (14, "failed")])
def test_job_caught_in_crash_after_crash_first_waits_and_at_last_fails(app, url, crashes, state):
    @app.task
    def bystander(): ...

    job = bystander.enqueue()
    sql(
        url,
        "UPDATE onward_jobs SET state = 'running', claim = 1, worker_id = 99, attempt = 1, "
        f"crashes = {crashes}",
    )

    app.maintain()

    assert job.refresh().state == state


def test_suspect_that_no_process_can_import_runs_in_the_worker(app, url):
    @app.task
    def local() -> str:
        return "ran"

    job = local.enqueue()
    sql(url, "UPDATE onward_jobs SET crashes = 2")

    drain(app)

    assert job.result(0) == "ran"


@pytest.mark.parametrize("kind", [asyncio.CancelledError, SystemExit, KeyboardInterrupt])
def test_raising_a_base_exception_fails_the_job_and_frees_its_slot(app, kind):
    options = {"retry": Retry(attempts=2, delay=0), "limit": onward.Limit(1, key="one")}

    @app.task(**options)
    def in_thread():
        raise kind

    @app.task(**options)
    async def on_loop():
        raise kind

    @app.task(**options)
    async def healthy():
        await asyncio.sleep(0)

    failing, following = [in_thread.enqueue(), on_loop.enqueue()], healthy.enqueue()
    drain(app, concurrency=1)

    assert [messages(job) for job in failing] == [[kind.__name__] * 2] * 2
    assert [job.state for job in failing] == ["failed"] * 2
    assert following.refresh().state == "succeeded"


def test_exit_in_a_task_that_a_job_has_started_does_not_end_the_loop(app):
    async def leave():
        sys.exit(1)

    @app.task(retry=Retry(attempts=1))
    async def parent(exits: bool):
        if exits:
            await asyncio.create_task(leave())

    jobs = [parent.enqueue(True), parent.enqueue(False)]
    drain(app, concurrency=1)

    assert [job.refresh().state for job in jobs] == ["failed", "succeeded"]
