"""An awaited enqueue never blocks its event loop."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import uvloop

import onward
from onward.database import silence
from rig import PgBouncer, find_pgbouncer, wait_until
from tests.conftest import need
from tests.support import connect, sql
from tests.worker.support import ENQUEUE

WAITING = "SELECT 1 FROM pg_locks WHERE NOT granted AND relation = 'onward_jobs'::regclass"

pytestmark = pytest.mark.parametrize("run", [asyncio.run, uvloop.run], ids=["asyncio", "uvloop"])


@pytest.fixture
def app(proxy):
    with closing(onward.App(proxy.url)) as app:
        app.migrate()
        yield app


@pytest.fixture
def record(app):
    return app.task(name="record")(lambda text: None)


async def until_waiting(url, count):
    await asyncio.to_thread(wait_until, lambda: len(sql(url, WAITING)) == count)


def test_loop_runs_on_while_the_table_is_locked(run, app, record, postgres_url):
    async def enqueue_past_a_lock():
        with connect(postgres_url) as rival:
            rival.execute("LOCK TABLE onward_jobs")
            enqueueing = asyncio.create_task(record.aenqueue("late"))
            await until_waiting(postgres_url, 1)
        return await enqueueing

    assert [run(enqueue_past_a_lock())] == app.jobs.list()


def test_busy_loop_holds_no_transaction_open_behind_a_pooler(run, postgres, postgres_url):
    need(find_pgbouncer(), "PgBouncer")

    async def enqueue_twins(record):
        with connect(postgres_url) as rival:
            rival.execute("LOCK TABLE onward_jobs")
            enqueueing = asyncio.create_task(record.aenqueue())
            await until_waiting(postgres_url, 1)
        # The loop stands still from here, so a COMMIT that it owed would never be sent.
        wait_until(lambda: sql(postgres_url, "SELECT 1 FROM onward_jobs"), timeout=10)
        assert record.enqueue() == await enqueueing

    with PgBouncer(postgres) as pooler, closing(onward.App(pooler.url_for(postgres_url))) as app:
        app.migrate()
        run(enqueue_twins(app.task(name="record", unique=True)(lambda: None)))


def test_blocking_call_on_a_loop_full_of_enqueues_finds_a_connection(
    run, app, record, postgres_url
):
    with ThreadPoolExecutor(10) as threads, connect(postgres_url) as rival:
        rival.execute("LOCK TABLE onward_jobs")
        threads.map(record.enqueue, ["opens a connection"] * 10)
        # Only half of the pool waits long. The rest give up soon, and are rarely all seen at once.
        wait_until(lambda: len(sql(postgres_url, WAITING)) >= 5)

    async def mix():
        enqueueing = asyncio.gather(*map(record.aenqueue, ["awaited"] * 30))
        await asyncio.sleep(0)
        record.enqueue("blocking")
        await enqueueing

    run(mix())
    assert app.jobs.count() == 41


def test_statement_larger_than_the_socket_takes_is_sent_whole(run, app, record):
    run(app.aenqueue_many([record.bind("x" * 1_700)] * 4_900))

    assert app.jobs.count() == 4_900


def test_statement_that_the_server_cancels_is_retried(run, app, record, postgres_url, caplog):
    async def enqueue_past_a_cancellation():
        with connect(postgres_url) as rival:
            rival.execute("LOCK TABLE onward_jobs")
            enqueueing = asyncio.create_task(record.aenqueue("retried"))
            await until_waiting(postgres_url, 1)
            sql(postgres_url, WAITING.replace("1", "pg_cancel_backend(pid)"))
            await asyncio.to_thread(wait_until, lambda: "retrying enqueue" in caplog.text)
        return await enqueueing

    assert [run(enqueue_past_a_cancellation())] == app.jobs.list()


def test_lost_reply_is_reported_and_not_repeated(run, app, record, proxy):
    proxy.drop_reply(ENQUEUE)

    with pytest.raises(onward.OutcomeUnknown):
        run(record.aenqueue("once"))
    assert app.jobs.count() == 1


def test_silent_connection_is_noticed(run, app, record, proxy, monkeypatch):
    monkeypatch.setattr(silence, "ASK_AFTER", 0.3)
    monkeypatch.setattr(silence, "LAST_CHANCE", 0.1)
    proxy.swallow()

    with pytest.raises(onward.OutcomeUnknown, match="no reply"):
        run(record.aenqueue("unheard"))
