"""What is refused, migrations that are cut short, and signals."""

import secrets
from contextlib import closing

import pytest

import onward
from onward import ConfigurationError, DatabaseError, HookError, InvalidArgument
from onward.database.mysql import server
from rig import Proxy, wait_until
from tests.support import drain, sql


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"version": "8.0.36"}, "needs MySQL 8.4 or later, not 8.0.36"),
        ({"version": "10.6.18-MariaDB-log"}, "needs MariaDB 10.11"),
        ({"version": "8.4.0-TiDB-v8.5.0"}, "this server is TiDB"),
        ({"version": "8.4.6-Vitess"}, "this server is Vitess"),
        ({"log_bin": "ON", "binlog_format": "STATEMENT"}, "set binlog_format to ROW"),
        ({"wsrep_on": "ON"}, "a single primary"),
        ({"group_replication_single_primary_mode": "OFF"}, "a single primary"),
        ({"innodb_page_size": "4096"}, "innodb_page_size"),
    ],
    ids=str,
)
def test_server_that_cannot_keep_the_promises_is_refused(mysql_url, monkeypatch, settings, reason):
    """The real server answers, with these settings after its own."""
    pairs = " UNION ALL ".join(f"SELECT '{name}', '{value}'" for name, value in settings.items())
    own = "SELECT 'version', @@version UNION ALL SELECT 'innodb_page_size', @@innodb_page_size"
    monkeypatch.setattr(server, "READ_SETTINGS", f"{own} UNION ALL {pairs}")

    with closing(onward.App(mysql_url)) as app, pytest.raises(ConfigurationError, match=reason):
        app.migrate()
    assert sql(mysql_url, "SHOW TABLES") == []


def test_table_of_another_engine_is_refused(app, mysql_url):
    sql(mysql_url, "ALTER TABLE onward_payloads ENGINE = MyISAM")
    with closing(onward.App(mysql_url)) as other, pytest.raises(DatabaseError, match="MyISAM"):
        other.jobs.count()


def test_servers_own_defaults_change_nothing(mysql_url, set_global):
    set_global("default_storage_engine", "MyISAM")
    set_global("sql_mode", "ANSI,NO_BACKSLASH_ESCAPES")
    set_global("sql_safe_updates", 1)
    with closing(onward.App(mysql_url)) as app:
        job = app.task(lambda value: value, name="echo").enqueue(["\\'", 2**63 + 1])
        drain(app)
        assert job.result(0) == ["\\'", 2**63 + 1]


def test_schema_names_a_database_that_is_made_if_need_be(mysql_url, caller):
    name = f"odd--`name` %s :x {secrets.token_hex(4)}"
    with closing(onward.App(mysql_url, schema=name)) as app:
        echo = app.task(lambda n: onward.current_job().step("n", int, n), name="echo", unique=True)
        jobs = echo.enqueue(1), echo.using(connection=caller).enqueue(2)
        caller.commit()
        drain(app)
        assert [job.result(0) for job in jobs] == [1, 2]
    assert sql(mysql_url, "SHOW TABLES") == []


def test_value_over_the_packet_limit_is_refused_and_many_small_ones_are_not(
    mysql_url, set_global, caller
):
    set_global("max_allowed_packet", 2**18)
    with closing(onward.App(mysql_url)) as app:
        repeat = app.task(lambda text, times: text * times, name="repeat")
        for connection in None, caller:
            with pytest.raises(InvalidArgument, match="max_allowed_packet is 262,144"):
                repeat.using(connection=connection).enqueue("x" * 2**18, 1)
        caller.commit()
        assert app.jobs.count() == 0

        many = app.enqueue_many(repeat.bind("é" * size, 1) for size in [1_000, 10_000] * 150)
        large = repeat.enqueue("x", 2**18)
        with app.worker():
            assert [len(job.result(30)) for job in many] == [1_000, 10_000] * 150
            assert large.wait(30).state == "failed"
        assert "max_allowed_packet" in large.errors[-1].message


@pytest.mark.parametrize(
    "statement", ["CREATE TABLE t (n int)", "/* */ truncate onward_jobs", "SELECT 1; COMMIT"]
)
def test_hook_cannot_commit_by_the_way(mysql_url, statement):
    class Committing(onward.Hooks):
        def insert(self, tx, request, call_next):
            jobs = call_next()
            tx.execute(statement)
            return jobs

    with closing(onward.App(mysql_url, hooks=[Committing()])) as app:
        with pytest.raises(HookError, match="would commit"):
            app.task(lambda: None, name="noop").enqueue()
        assert app.jobs.count() == 0


KILLED = """
    import signal, sys
    from onward.database.mysql.wire import Wire

    if __name__ == "__main__":
        send = Wire.send
        def send_or_die(wire, text):
            if sys.argv[1] in text:
                os.kill(os.getpid(), signal.SIGKILL)
            send(wire, text)
        Wire.send = send_or_die
        app.migrate()
"""


def test_migration_that_is_killed_goes_on_at_the_next_start(mysql_url, make_project):
    project = make_project(mysql_url)
    shop = project.write(KILLED)
    made = []
    for last_words in "onward_history (", "onward_children (", "onward_format (version)", "DROP":
        assert project.start("shop.py", last_words).wait(60) == -9
        made.append(len(sql(mysql_url, "SHOW TABLES")))
        assert shop.app.stored_format() == 0

    job = shop.app.task(lambda: 7, name="seven").enqueue()
    drain(shop.app)

    assert 0 < made[0] < made[1] < made[2]
    assert (job.result(0), sql(mysql_url, "SELECT count(*) FROM onward_leader")) == (7, [(1,)])
    assert ("onward_unfinished",) not in sql(mysql_url, "SHOW TABLES")


@pytest.fixture
def slow_polls(monkeypatch):
    monkeypatch.setattr("onward.database.notifier.POLL_BEHIND_SIGNALS", 600)
    monkeypatch.setattr("onward.database.notifier.POLL_WITHOUT_SIGNALS", 600)


def test_signals_arrive_from_an_account_that_may_not_kill(app, noop, mysql_url, slow_polls):
    name = f"producer_{secrets.token_hex(4)}"
    sql(mysql_url, f"CREATE USER {name}@localhost, {name}@'%'")
    sql(mysql_url, f"GRANT SELECT, INSERT, UPDATE, DELETE ON * TO {name}@localhost, {name}@'%'")
    with closing(onward.App(mysql_url.replace("root@", f"{name}@"))) as producer, app.worker():
        for _ in range(3):
            assert producer.enqueue_many([noop.bind()])[0].wait(20).state == "succeeded"


def test_signal_of_a_transaction_that_was_overtaken_arrives(app, noop, caller, slow_polls):
    with app.worker():
        early = noop.using(connection=caller, queue="early").enqueue()
        for _ in range(3):
            noop.enqueue().wait(20)
        caller.commit()
        assert early.wait(20).state == "succeeded"


def test_slow_transaction_that_leaves_its_frequent_signal_out_wakes(
    app, noop, mysql_url, caller, slow_polls, monkeypatch
):
    monkeypatch.setattr("onward.database.mysql.signals.WINDOW", 0.2)
    with closing(onward.App(mysql_url)) as producer, app.worker():
        send = producer.task(lambda: None, name="noop")

        def enqueue_without_a_signal():
            caller.rollback()
            for _ in range(10):
                send.enqueue()
            job = send.using(connection=caller).enqueue()
            # A row of signals would have been the last insert.
            return caller.execute("SELECT LAST_INSERT_ID()").fetchall() == [(job.id,)] and job

        sql(mysql_url, "ALTER TABLE onward_signals AUTO_INCREMENT = 1000000")
        job = wait_until(enqueue_without_a_signal)
        wait_until(lambda: app.jobs.count() == app.jobs.count(state="succeeded"))
        caller.commit()
        wait_until(lambda: job.refresh().state == "succeeded")


def test_old_signals_are_removed(app, noop, mysql_url):
    noop.using(delay=600).enqueue()
    sql(mysql_url, "UPDATE onward_signals SET sent_at = sent_at - 100")
    with app.worker():
        wait_until(lambda: not sql(mysql_url, "SELECT 1 FROM onward_signals WHERE id = 1"))


def test_silent_connection_is_told_from_a_slow_statement(mysql_url, monkeypatch, caplog):
    monkeypatch.setattr("onward.database.silence.ASK_AFTER", 0.5)
    monkeypatch.setattr("onward.database.silence.LAST_CHANCE", 0.3)

    class Slow(onward.Hooks):
        def insert(self, tx, request, call_next):
            tx.execute("SELECT SLEEP(1.5)")
            return call_next()

    with Proxy(mysql_url) as proxy, closing(onward.App(proxy.url, hooks=[Slow()])) as app:
        app.task(lambda: None, name="noop").enqueue()
        assert "retrying" not in caplog.text

        proxy.swallow()
        assert app.jobs.count() == 1
        assert "no reply from the database" in caplog.text
