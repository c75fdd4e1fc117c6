"""Deadlocks, locks, lost replies and silent connections."""

import logging
import secrets
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import onward
from onward.database import silence
from onward.database.sqlite import connection as sqlite_connection
from rig import wait_until
from tests.support import connect, drain, on_servers, sql
from tests.worker.support import CLAIM, ENQUEUE, FINISH


@pytest.fixture
def proxied(proxy):
    with closing(onward.App(proxy.url)) as app:
        app.migrate()
        yield app


def recorder(app, **options):
    ran = []

    @app.task(**options)
    def record(number: int):
        ran.append(number)

    return record, ran


def test_transaction_that_loses_a_deadlock_is_run_again(postgres_url, caplog):
    sql(postgres_url, "CREATE TABLE locks AS SELECT generate_series(1, 2) AS id")
    lock = "SELECT 1 FROM locks WHERE id = {} FOR UPDATE".format
    holds_second = threading.Event()

    class Locking(onward.Hooks):
        def insert(self, tx, request, call_next):
            jobs = call_next()
            tx.execute(lock(2))
            if not holds_second.is_set():
                holds_second.set()
                wait_until(lambda: sql(postgres_url, "SELECT 1 FROM pg_locks WHERE NOT granted"))
            tx.execute(lock(1))
            return jobs

    with closing(onward.App(postgres_url, hooks=[Locking()])) as app, ThreadPoolExecutor() as pool:
        record, _ = recorder(app)
        with connect(postgres_url) as rival:
            rival.execute("SET deadlock_timeout = '1h'")
            rival.execute(lock(1))
            enqueueing = pool.submit(record.enqueue, 1)
            assert holds_second.wait(60)
            rival.execute(lock(2))

        assert [enqueueing.result(60)] == app.jobs.list()
    assert "retrying enqueue" in caplog.text
    assert "deadlock detected" in caplog.text


@pytest.mark.parametrize("condition", ["serialization_failure", "lock_not_available"])
def test_each_retry_is_logged_with_its_operation_attempt_worker_and_queue(
    postgres_url, condition, caplog
):
    tries = []

    class Failing(onward.Hooks):
        def claim(self, tx, request, call_next):
            jobs = call_next()
            tries.append(jobs)
            if len(tries) <= 2:
                tx.execute(f"DO $$ BEGIN RAISE {condition}; END $$")
            return jobs

    with closing(onward.App(postgres_url, hooks=[Failing()])) as app:
        record, ran = recorder(app, queue="mail")
        record.enqueue(1)
        drain(app, instance_id="web.1", queues="mail")

    assert ran == [1]
    lines = [it.getMessage() for it in caplog.records if it.levelno == logging.WARNING]
    assert len(lines) == 2
    for attempt, line in enumerate(lines, 1):
        assert line.startswith("retrying claim from queue 'mail' in ")
        assert f"(attempt {attempt}, worker web.1, queues mail): {condition}" in line


def test_caller_and_worker_outwait_a_sqlite_writer(sqlite_url, caplog, monkeypatch):
    monkeypatch.setattr(sqlite_connection, "BUSY_TIMEOUT", 0.05)
    with closing(onward.App(sqlite_url)) as app, ThreadPoolExecutor() as pool:
        record, ran = recorder(app)
        with app.worker(lease=6):
            with closing(connect(sqlite_url)) as writer:
                writer.execute("BEGIN IMMEDIATE")
                enqueueing = pool.submit(record.enqueue, 1)
                for operation in "enqueue", "heartbeat":
                    wait_until(lambda it=operation: f"retrying {it}" in caplog.text)
            enqueueing.result(60).result(60)

    assert ran == [1]


def test_caller_gets_an_error_after_a_bound_and_never_sees_the_password(proxy):
    proxy.refuse()
    app = onward.App(proxy.url.replace("postgres@", "postgres:hunter2@"))

    with pytest.raises(onward.DatabaseUnavailable, match=r"failed for \d+ s") as raised:
        app.jobs.count()

    assert "hunter2" not in str(raised.value)


def test_enqueue_reconnects_when_its_idle_connection_was_closed(proxied, proxy, postgres_url):
    record, _ = recorder(proxied)
    record.enqueue(1)
    proxy.cut()
    others = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() OFFSET 1"
    wait_until(lambda: not sql(postgres_url, others))

    record.enqueue(2)

    assert proxied.jobs.count() == 2


@pytest.mark.parametrize("count", [1, 6000])
@on_servers
def test_enqueue_whose_commit_reply_is_lost_says_so_and_is_not_repeated(url, proxied, proxy, count):
    record, _ = recorder(proxied)
    proxy.drop_commit_reply(ENQUEUE)

    with pytest.raises(onward.OutcomeUnknown, match="may or may not have been committed"):
        proxied.enqueue_many(record.bind(n) for n in range(count))

    assert proxied.jobs.count() == count


@pytest.mark.parametrize("count", [1, 6000])
@pytest.mark.parametrize(
    "answer",
    [("FATAL", "XX000"), ("ERROR", "XX000"), ("FATAL", "53100"), ("FATAL", "57014")],
    ids=" ".join,
)
def test_commit_that_a_pooler_answers_with_an_error_is_unknown(proxied, proxy, count, answer):
    record, _ = recorder(proxied)
    proxy.fail_commit(ENQUEUE, *answer)

    with pytest.raises(onward.OutcomeUnknown, match="the pooler lost its server"):
        proxied.enqueue_many(record.bind(n) for n in range(count))

    assert proxied.jobs.count() == count


@pytest.mark.parametrize("statement", [CLAIM, FINISH], ids=["claim", "end"])
def test_worker_goes_on_after_a_pooler_fails_its_commit(proxied, proxy, statement):
    record, ran = recorder(proxied)
    job = record.enqueue(1)
    failed = proxy.fail_commit(statement, "FATAL", "XX000")

    drain(proxied)

    assert failed.wait(60)
    assert (ran, job.result(0), job.errors) == ([1], None, [])


@pytest.mark.parametrize("count", [1, 6000])
def test_commit_that_the_server_refuses_is_not_in_doubt(proxied, postgres_url, count):
    record, _ = recorder(proxied)
    record.enqueue(0)
    sql(postgres_url, "ALTER TABLE onward_jobs ADD UNIQUE (task) DEFERRABLE INITIALLY DEFERRED")

    with pytest.raises(onward.DatabaseError, match="duplicate key") as refusal:
        proxied.enqueue_many(record.bind(n) for n in range(count))

    assert not isinstance(refusal.value, onward.OutcomeUnknown)


@on_servers
def test_enqueue_that_is_cut_off_before_its_commit_is_repeated_whole(url, proxied, proxy):
    record, _ = recorder(proxied)
    lost = proxy.drop_reply(ENQUEUE)

    jobs = proxied.enqueue_many(record.bind(n) for n in range(6000))

    assert lost.wait(60)
    assert proxied.jobs.count() == len(jobs) == 6000


@pytest.mark.parametrize("options", [{}, {"on_crash": "fail"}, {"limit": onward.Limit(1)}])
@on_servers
def test_claim_whose_commit_reply_is_lost_strands_nothing(url, proxied, proxy, options):
    record, ran = recorder(proxied, **options)
    proxied.enqueue_many(record.bind(n) for n in range(5))
    lost = proxy.drop_commit_reply(CLAIM)

    drain(proxied)

    assert lost.wait(60)
    assert sorted(ran) == [0, 1, 2, 3, 4]
    assert {(job.state, job.attempt) for job in proxied.jobs.list()} == {("succeeded", 1)}


@pytest.mark.parametrize("fault", ["drop_request", "drop_commit_reply"])
@on_servers
def test_end_of_a_job_is_written_once_whichever_half_is_lost(url, proxied, proxy, fault):
    record, ran = recorder(proxied)
    with proxied.batch(on_success=record.bind(2)) as batch:
        batch.add(record.bind(1))
    lost = getattr(proxy, fault)(FINISH)

    drain(proxied)

    assert lost.wait(60)
    assert ran == [1, 2]
    assert proxied.batches.get(batch.id).succeeded == 1


@on_servers
def test_job_finishes_when_every_connection_drops_as_it_returns(url, proxied, proxy):
    cuts = []

    @proxied.task
    def cuts_the_line() -> str:
        cuts.append(proxy.cut())
        return "done"

    job = cuts_the_line.enqueue()
    drain(proxied)

    assert (job.result(0), job.errors, len(cuts)) == ("done", [], 1)


@on_servers
def test_registration_whose_reply_is_lost_leaves_no_ghost(url, proxied, proxy):
    lost = proxy.drop_commit_reply(b"(instance_id, host, pid")
    with proxied.worker() as worker:
        assert [it.id for it in proxied.workers.list()] == [worker.id]
    assert lost.wait(60)


def test_worker_whose_connections_all_go_silent_polls_and_reconnects(
    proxied, proxy, postgres_url, caplog
):
    record, ran = recorder(proxied)
    with closing(onward.App(postgres_url)) as direct, proxied.worker() as worker:
        first_id = worker.id
        wait_until(lambda: proxy.swallow(b"LISTEN"))
        direct.enqueue_many([record.bind(1)])
        wait_until(lambda: ran == [1])
        assert "signals are lost" not in caplog.text

        proxy.swallow()
        direct.enqueue_many([record.bind(2)])
        wait_until(lambda: direct.jobs.count(state="succeeded") == 2, 60)
        wait_until(lambda: "signals are lost" in caplog.text, 60)
        wait_until(lambda: proxy.swallow(b"LISTEN") > 1, 60, "a new listener")
        proxy.cut()
        assert worker.id == first_id

    assert ran == [1, 2]


@pytest.mark.parametrize("assumes_role", [False, True])
def test_silent_connection_is_told_from_a_slow_statement(proxy, assumes_role, monkeypatch, caplog):
    url = proxy.url
    if assumes_role:
        role = f"owner_{secrets.token_hex(4)}"
        sql(url, f"CREATE ROLE {role}; CREATE ROLE {role}_login LOGIN IN ROLE {role}")
        sql(url, f"GRANT ALL ON SCHEMA public TO {role}")
        url = url.replace("//postgres@", f"//{role}_login@") + f"&options=-c%20role%3D{role}"
    monkeypatch.setattr(silence, "ASK_AFTER", 0.5)
    monkeypatch.setattr(silence, "LAST_CHANCE", 0.3)

    class Slow(onward.Hooks):
        def insert(self, tx, request, call_next):
            tx.execute("SELECT pg_sleep(1.5)")
            return call_next()

    with closing(onward.App(url, hooks=[Slow()])) as app:
        recorder(app)[0].enqueue(1)
        assert "retrying" not in caplog.text

        proxy.swallow()
        assert app.jobs.count() == 1
        assert "no reply from the database" in caplog.text
