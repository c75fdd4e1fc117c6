"""Changes to `shards=`: what may be added, and what is a clear error."""

import json
from contextlib import closing, suppress
from functools import partial

import pytest

import onward
from onward import ConfigurationError
from rig import wait_until
from tests.conftest import DATABASES
from tests.shards.conftest import NAMES, on_a_mix, put, take_down
from tests.support import connect, drain, sql


def test_an_existing_queue_comes_first_and_shards_are_added_last(urls, make_app):
    with closing(onward.App(urls["eu"])) as plain:
        old = plain.task(lambda value: None, name="echo").enqueue("old")
        plain.queues.pause("mail")
    with pytest.raises(ConfigurationError, match=r"'eu'.*already exists must come first"):
        make_app({"ap": urls["ap"], "eu": urls["eu"]}).migrate()

    two = make_app({"eu": urls["eu"], "us": urls["us"]})
    jobs = [two.jobs.get(old.id), put(two, "us", "us")]
    three = make_app(urls)
    three.migrate()
    # Until the new shard has a job, a process without it may still start.
    assert make_app({"eu": urls["eu"], "us": urls["us"]}).jobs.count() == 2
    jobs.append(put(three, "ap", "ap"))
    drain(three)
    assert [three.jobs.get(job.id).result(0) for job in jobs] == ["old", "us", "ap"]
    assert three.shards.only("ap").queues.paused() == ["mail"]


def test_reordering_renaming_or_dropping_a_shard_with_jobs_is_an_error(app, urls, make_app):
    eu, us, ap = urls.values()
    jobs = [put(app, name, name) for name in NAMES]
    mistakes = [
        ({"eu": eu, "ap": ap, "us": us}, "number"),
        ({"us": us, "eu": eu, "ap": ap}, "is number . in shards=, but was set up as number"),
        ({"eu": eu, "us": ap, "ap": us}, "was set up as number"),
        ({"eu": eu, "america": us, "ap": ap}, "'us'"),
        ({"europe": eu, "us": us, "ap": ap}, "has jobs under the name 'eu'"),
        ({"eu": eu, "us": us}, "'ap' has been given jobs.*'retired'"),
        ({"eu": eu, "ap": ap}, "number"),
        ({"us": us, "ap": ap}, "was set up as number"),
        ({"eu": eu, "us": us, "ap": ap, "again": ap}, "was set up as number 3, named 'ap'"),
    ]
    for shards, says in mistakes:
        wrong = make_app(shards)
        for call in wrong.jobs.count, wrong.migrate, wrong.worker(burst=True).run:
            with pytest.raises(ConfigurationError, match=says):
                call()
        assert not wrong.health().ok
        for job in jobs:
            with suppress(ConfigurationError):
                assert wrong.jobs.get(job.id).args == job.args
        wrong.close()
    assert [app.jobs.get(job.id).state for job in jobs] == ["ready"] * 3


@on_a_mix
def test_a_shard_without_jobs_can_be_renamed_or_dropped_and_any_can_be_retired(app, urls, make_app):
    eu, us, ap = urls.values()
    app.migrate()
    assert make_app({"eu": eu}).jobs.count() == 0
    renamed = make_app({"eu": eu, "america": us, "ap": ap})
    gone, kept = put(renamed, "america"), put(renamed, "ap")

    retired = make_app({"eu": eu, "america": "retired", "ap": ap})
    assert (retired.shards.names(), retired.jobs.list()) == (["eu", "ap"], [kept])
    with pytest.raises(onward.JobNotFound):
        retired.jobs.get(gone.id)


@pytest.mark.parametrize("kind", DATABASES)
def test_an_empty_database_cannot_take_the_place_of_a_shard_with_jobs(
    kind, request, tmp_path, make_app
):
    def empty(name):
        if kind == "sqlite":
            return f"sqlite:///{tmp_path}/{name}.db"
        server = request.getfixturevalue(kind)
        request.addfinalizer(partial(server.drop_database, url := server.create_database()))
        return url

    eu, us, other = f"sqlite:///{tmp_path}/eu.db", empty("us"), empty("other")
    with closing(make_app({"eu": eu, "us": us})) as app:
        lost = put(app, "us")

    with closing(make_app({"eu": eu, "us": other})) as wrong:
        for call in partial(put, wrong, "us"), wrong.migrate, wrong.worker(burst=True).run:
            with pytest.raises(ConfigurationError, match=r"'us' has been given jobs.*'retired'"):
                call()
        assert not wrong.health().ok

    with closing(make_app({"eu": eu, "old-us": "retired", "us": other})) as replaced:
        job = put(replaced, "us")
        assert replaced.jobs.list() == [job] and job.id > lost.id
        with pytest.raises(onward.JobNotFound):
            replaced.jobs.get(lost.id)


@pytest.mark.parametrize("urls", ["sqlite"], indirect=True)
@pytest.mark.parametrize("way", ["connection", "batch"])
def test_a_shard_whose_tables_were_dropped_is_not_set_up_again(urls, make_app, way):
    make_app(urls).migrate()
    with closing(make_app(urls)) as app, closing(connect(urls["us"])) as connection:
        if way == "connection":
            put(app, None, connection=connection)
            connection.commit()
        else:
            with app.batch(shard="us"):
                put(app, None)
    tables = "SELECT name FROM sqlite_master WHERE type = 'table' AND name LIKE 'onward%'"
    for (table,) in sql(urls["us"], tables):
        sql(urls["us"], f"DROP TABLE {table}")
    with pytest.raises(ConfigurationError, match="'us' has been given jobs"):
        make_app(urls).migrate()


@on_a_mix
def test_a_worker_lists_a_shard_that_got_its_jobs_while_the_first_was_down(urls, link, make_app):
    shards = {"eu": link.url, "us": urls["us"]}
    take_down(link)
    put(make_app(shards), "us")
    link.refuse(False)
    assert make_app({"eu": link.url}).jobs.count() == 0
    with make_app(shards).worker():
        wait_until(lambda: sql(link.url, "SELECT 1 FROM onward_shards WHERE name = 'us'"), 60)
    with pytest.raises(ConfigurationError, match="'us' has been given jobs"):
        make_app({"eu": link.url}).jobs.count()


def test_a_new_shard_is_set_up_inside_its_callers_first_transaction(tmp_path, make_app):
    urls = {name: f"sqlite:///{tmp_path}/new-{name}.db" for name in NAMES}
    app = make_app(urls)
    with closing(connect(urls["us"])) as connection:
        for end in connection.rollback, connection.commit:
            connection.execute("BEGIN IMMEDIATE")
            job = put(app, None, connection=connection)
            end()
    assert app.jobs.list() == [job] and app.jobs.get(job.id).shard == "us"


@on_a_mix
def test_ids_stay_a_shards_own_after_a_move_that_lost_its_sequences(app, urls, make_app):
    app.migrate()
    sql(urls["us"], "DELETE FROM sqlite_sequence")
    moved = make_app(urls)
    assert moved.jobs.get(put(moved, "us").id).shard == "us"


@pytest.mark.parametrize(
    ("url", "options", "says"),
    [
        (None, {"shards": {}}, "from 1 to 900"),
        (None, {"shards": ["sqlite:///a.db"]}, "a dict of names and URLs"),
        (None, {"shards": {"eu": None}}, "'eu' has no URL"),
        (None, {"shards": {"eu": "nonsense"}}, "no scheme"),
        (None, {"shards": {"a,b": "sqlite:///a.db"}}, "comma"),
        (None, {"shards": {1: "sqlite:///a.db"}}, "must be text"),
        (None, {"shards": {"eu": "retired"}}, "first shard"),
        (None, {"shards": {"eu": "sqlite:///a.db"}, "direct_url": "sqlite:///b.db"}, "a dict"),
        ("sqlite:///a.db", {"shards": {"eu": "sqlite:///b.db"}}, "either a URL or shards="),
    ],
)
def test_shards_that_cannot_work_are_refused_at_once(url, options, says):
    with pytest.raises(ValueError, match=says):
        onward.App(url, **options)


def test_citus_is_asked_for_by_name_where_it_is_not_installed(postgres_url):
    app = onward.App(postgres_url, shards="citus")
    with closing(app), pytest.raises(ConfigurationError, match="needs the extension citus"):
        app.status()


@on_a_mix
def test_an_application_factory_gives_the_shards_later(urls):
    with closing(onward.App()) as app:
        task = app.task(lambda: None)
        assert app.shards is None and app.jobs
        app.configure(shards=urls)
        assert app.jobs.list() == [] and task.using(shard="us").enqueue() in app.jobs.list()


def test_an_app_without_shards_imports_nothing_of_them(sqlite_url, make_project):
    script = f"""
import json, sys, onward
from onward import *
app = App({sqlite_url!r})
job = app.task(lambda: None).enqueue()
app.worker(burst=True).run()
app.health()
print(json.dumps([job.shard, [name for name in sys.modules if "shard" in name or "citus" in name]]))
"""
    process = make_project(sqlite_url).start("-c", script)
    assert (process.wait(60), json.loads(process.output())) == (0, [None, []])
