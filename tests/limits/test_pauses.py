import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from onward import Limit
from rig import wait_until
from tests.limits.tools import finish, wait_for_state
from tests.support import connect, drain, lock_waits, on_servers, sql


def test_a_paused_queue_takes_jobs_and_starts_none_until_it_is_resumed(app, go):
    @app.task(queue="mail")
    def send():
        go.wait(30)

    @app.task
    def other(): ...

    with app.worker():
        running = send.enqueue()
        wait_for_state(running, "running")
        app.queues.pause("mail")
        waiting = send.enqueue()
        go.set()
        finish([running, other.enqueue()])
        assert waiting.refresh().state == "ready"
        app.queues.resume("mail")
        waiting.result(30)


def test_a_pause_outlasts_workers_and_may_be_repeated(app):
    job = app.task(lambda: None, name="work").enqueue()
    app.queues.pause("default")
    asyncio.run(app.queues.apause("default"))
    drain(app)
    assert (job.refresh().state, app.queues.paused()) == ("ready", ["default"])
    app.queues.resume("default")
    app.queues.resume("never paused")
    drain(app)
    assert (job.refresh().state, app.queues.paused()) == ("succeeded", [])


def test_a_wait_queue_goes_on_in_order_after_a_pause(app, gauge):
    @app.task(limit=Limit(1))
    def work(n):
        gauge.run(n)
        if n == 1:
            app.queues.pause("default")

    app.enqueue_many(work.bind(n) for n in range(5))
    drain(app)
    assert gauge.started == [0, 1]
    app.queues.resume("default")
    drain(app)
    assert gauge.started == [0, 1, 2, 3, 4]


@on_servers
def test_a_claim_that_is_under_way_starts_nothing_once_the_pause_has_returned(app, url):
    job = app.task(lambda: None, name="work", limit=Limit(1)).enqueue()
    is_mysql = url.startswith("mysql")
    waiting = "SELECT 1 FROM information_schema.processlist WHERE state LIKE 'Waiting for table%'"

    with ThreadPoolExecutor() as threads, closing(connect(url)) as holder:
        # The claim has found the job when it comes to read its limit.
        holder.execute("LOCK TABLE onward_limits" + " WRITE" * is_mysql)
        worker = threads.submit(drain, app)
        wait_until(lambda: sql(url, waiting) if is_mysql else lock_waits(url))
        app.queues.pause("default")
    worker.result()

    assert job.refresh().state == "ready"
