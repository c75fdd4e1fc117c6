"""The settings of a server or of a caller's session change no result."""

from contextlib import closing

import pytest

import onward
from onward import Debounce, InvalidArgument, Limit
from rig.mysql import connect
from tests.support import drain, sql


def test_hooks_values_stay_values_on_a_server_without_backslash_escapes(mysql_url, set_global):
    set_global("sql_mode", "NO_BACKSLASH_ESCAPES")
    seen = []

    class Looking(onward.Hooks):
        def insert(self, tx, request, call_next):
            given = {"name": "a\\", "names": ["a\\", "b'"], "number": 7}
            seen.extend(tx.execute("SELECT :name IN :names, 'b' IN :names, :number", given))
            return call_next()

    with closing(onward.App(mysql_url, hooks=[Looking()])) as app:
        app.task(lambda: None, name="noop").enqueue()
    assert seen == [(1, 0, 7)]


def test_caller_with_snapshot_isolation_acts_on_newer_jobs(app, noop, mysql_url, caller):
    if not sql(mysql_url, "SHOW VARIABLES LIKE 'innodb_snapshot_isolation'"):
        pytest.skip("only MariaDB has this setting, which is on from 11.6")
    caller.execute("SET innodb_snapshot_isolation = ON")
    caller.execute("SELECT count(*) FROM onward_jobs")
    unique = noop.using(unique=True)
    ended = unique.enqueue(1)
    drain(app)
    twin, newer = unique.enqueue(2), noop.enqueue()

    assert not unique.using(connection=caller).enqueue(1).duplicate
    assert unique.using(connection=caller).enqueue(2).id == twin.id
    app.jobs.cancel(newer.id, connection=caller)
    app.jobs.delete(ended.id, connection=caller)
    caller.commit()

    assert (newer.refresh().state, app.jobs.count()) == ("cancelled", 3)
    assert caller.execute("SELECT @@innodb_snapshot_isolation").fetchall() == [(1,)]


@pytest.mark.parametrize(
    "setting", ["sql_select_limit = 1", "sql_mode = 'EMPTY_STRING_IS_NULL'", "sql_mode = 'ORACLE'"]
)
def test_callers_odd_setting_changes_no_result_and_stays(app, mysql_url, caller, setting):
    if "sql_mode" in setting and "MariaDB" not in sql(mysql_url, "SELECT version()")[0][0]:
        pytest.skip("only MariaDB has this mode")
    caller.execute(f"SET {setting}")
    read_settings = "SELECT @@sql_select_limit, @@sql_mode"
    before = caller.execute(read_settings).fetchall()
    echo = app.task(lambda text: text, name="echo", unique=True)
    texts = ["", "short", "long" * 1_000]

    jobs = app.enqueue_many(map(echo.bind, texts), connection=caller)
    twins = app.enqueue_many(map(echo.bind, texts), connection=caller)
    caller.commit()
    drain(app)

    assert [(it.id, it.duplicate) for it in twins] == [(it.id, True) for it in jobs]
    assert [job.result(0) for job in jobs] == texts
    assert caller.execute(read_settings).fetchall() == before

    caller.execute("SET sql_select_limit = DEFAULT, sql_mode = DEFAULT")
    changed = caller.execute(read_settings).fetchall()
    echo.using(connection=caller).enqueue("again")
    assert caller.execute(read_settings).fetchall() == changed != before


def test_enqueue_that_fails_in_a_later_statement_leaves_the_caller_no_job(
    mysql_url, set_global, caller
):
    set_global("max_allowed_packet", 2**14)
    with closing(onward.App(mysql_url)) as app:
        noop = app.task(lambda: None, name="noop")
        calls = [noop.bind(), noop.using(meta={"note": "\\" * 4_000}).bind()]
        with pytest.raises(InvalidArgument, match="max_allowed_packet"):
            app.enqueue_many(calls, connection=caller)
        caller.commit()
        assert app.jobs.count() == 0


KEYS = ["a", "A", "á", "a ", " ", "a\\", "A\\", "'", "\N{ROCKET}", "\N{ANT}"]


@pytest.mark.parametrize("mode", ["", "ANSI,NO_BACKSLASH_ESCAPES,HIGH_NOT_PRECEDENCE"])
def test_similar_keys_stay_apart_in_any_collation(app, mysql_url, mode):
    options = [
        {"unique": "{key}"},
        {"debounce": Debounce(0.001, "{key}")},
        {"ordered": "{key}"},
        {"fair": "{key}"},
        {"limit": Limit(1, key="{key}")},
    ]
    tasks = [app.task(lambda key: key, name=f"echo{n}", **it) for n, it in enumerate(options)]
    with closing(connect(mysql_url, collation="utf8mb4_unicode_ci", sql_mode=mode)) as caller:
        jobs = [task.using(connection=caller).enqueue(key) for task in tasks for key in KEYS]
        calls = [task.bind(f"b{key}") for task in tasks for key in KEYS]
        more = app.enqueue_many(calls, connection=caller)
        caller.commit()
    with app.worker():
        assert [job.result(30) for job in jobs] == KEYS * len(tasks)
        assert [job.result(30)[1:] for job in more] == KEYS * len(tasks)


def test_pause_holds_only_the_queue_of_that_very_name(app, noop):
    names = ["MAIL", "Mail", "mail", "máil"]
    jobs = [noop.using(queue=name).enqueue() for name in names]
    app.queues.pause("MAIL")
    drain(app)
    assert [job.refresh().state for job in jobs] == ["ready", *["succeeded"] * 3]
