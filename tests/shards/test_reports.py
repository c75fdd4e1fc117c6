"""Lists, reports and bulk changes cover all shards."""

import inspect
import itertools
import time

import pytest

import onward
from onward.shards.calls import CALLS
from tests.shards.conftest import NAMES, on_a_mix, put
from tests.support import drain

#: The App's methods that touch no database, or that cover the shards by themselves.
NEED_NOTHING = {"task", "bulk_task", "bind_text", "schedule", "on", "middleware", "lifespan"}
NEED_NOTHING |= {"meta_source", "worker", "configure", "close"}


def test_every_public_call_has_been_given_a_way_over_the_shards():
    def public(owner):
        names = {name for name, _ in inspect.getmembers(type(owner), inspect.isfunction)}
        return {name for name in names if name[0] != "_"} - {f"a{name}" for name in names}

    app = onward.App("sqlite:///unused.db")
    parts = {name: getattr(app, name) for name in dir(app) if name[0] != "_"}
    owners = {name: it for name, it in parts.items() if hasattr(it, "_client")}
    found = {"": public(app) - NEED_NOTHING} | {name: public(it) for name, it in owners.items()}
    assert found == {name: set(calls) for name, calls in CALLS.items()}


def scatter(app, task="echo"):
    """Jobs that are each newer than the last, by any clock's resolution, and unevenly spread."""
    jobs = []
    for number, name in enumerate(["us", "eu", "eu", "ap", "us", "us", "us", "eu", "ap", "us"]):
        time.sleep(0.002)
        jobs.append(put(app, name, number, task))
    return jobs


def pages(read, limit):
    found, before = [], None
    while page := read(before=before, limit=limit):
        found, before = found + page, page[-1].id
    return found


def test_lists_are_newest_first_and_their_pages_hold_each_job_once(app, urls, make_app):
    newest_first = scatter(app)[::-1]
    app.jobs.cancel(newest_first[4])
    assert app.jobs.list() == newest_first and app.jobs.count() == 10
    assert app.shards.only("us", "ap").jobs.list() == [j for j in newest_first if j.shard != "eu"]
    assert pages(app.jobs.list, 3) == newest_first
    assert len(pages(lambda **page: app.jobs.list(state="ready", **page), 4)) == 9
    # Each page as if from another process, which knows only the last id.
    others = itertools.cycle([make_app(urls), make_app(urls)])
    assert pages(lambda **page: next(others).jobs.list(**page), 3) == newest_first

    found, before = [], None
    while before or not found:
        page = next(others).jobs.search("echo", before=before and str(before), limit=3)
        found, before = found + page.jobs, page.before
    assert found == newest_first
    assert app.jobs.search(before=newest_first[6].id).jobs == newest_first[7:]


def test_pages_lose_no_job_that_was_stored_at_the_same_time_as_others(app):
    for name in NAMES * 2:
        app.enqueue_many([app.tasks["echo"].using(shard=name).bind()] * 5)
    assert pages(app.jobs.list, 4) == app.jobs.list() and len(set(app.jobs.list())) == 30


@on_a_mix
def test_batches_are_listed_and_filtered_by(urls, make_app):
    app, batches = make_app(urls, batch_stalled_after=0), []
    for size, name in enumerate(["ap", "eu", "us", "eu"]):
        time.sleep(0.002)
        batches.append(app.batches.open(shard=name))
        batches[-1].add(app.tasks["echo"].bind() for _ in range(size))
    assert pages(app.batches.list, 3) == batches[::-1]
    assert [it.total for it in app.batches.totals([*batches, batches[1].id])] == [0, 1, 2, 3, 1]
    assert app.jobs.count(batch=batches[2]) == len(app.jobs.search(batch=batches[2].id).jobs) == 2
    time.sleep(0.002)
    first = app.batches.stalled(limit=3)
    assert {*first, *app.batches.stalled(after=first[-1].id)} == set(batches)
    assert app.explain(batches[2]).batch == batches[2]
    assert app.jobs.cancel_many(state="ready", batch=batches[2]) == 2
    assert app.changes.apply(app.changes.plan_batch("cancel", batches[3])).result.changed == 3


def test_reports_add_up_and_bulk_changes_reach_every_shard(app):
    failed = scatter(app, "boom")
    for name in NAMES:
        put(app, name)
    drain(app)
    [group] = app.jobs.failures().groups
    assert (group.count, set(group.job_ids)) == (10, {job.id for job in failed})
    status = app.status()
    assert (status.counts["failed"], status.queues[0].counts["succeeded"]) == (10, 3)
    assert status.counts["failed"].exact and not status.missing_shards
    assert [it.counts["failed"] for it in status.shards.values()] == [3, 5, 2]
    assert sum(period.failed for period in app.activity()) == 10 and len(app.activity()) == 60
    assert [(it.task, it.failed, it.succeeded) for it in app.task_stats()] == [
        ("boom", 10, 0),
        ("echo", 0, 3),
    ]
    assert app.health().ok and app.stored_format() and app.recorded_hooks() == set()

    assert app.jobs.retry_many(error=group.error) == 10
    problems = [it.summary for it in app.health().findings if it.level == "problem"]
    assert "Shard us: No worker serves the queue default, which has 5 ready jobs." in problems
    assert app.shards.only("ap").jobs.cancel_many(state="ready") == 2
    assert app.jobs.delete_many(state="cancelled") == 2
    app.queues.pause("default")
    drain(app)
    assert (app.queues.paused(), app.jobs.count(state="ready")) == (["default"], 8)
    app.queues.resume("default")
    drain(app)
    app.maintain()
    assert app.jobs.count(state="failed") == 8


@on_a_mix
def test_a_change_is_planned_once_for_all_shards_and_applied_once(app):
    jobs = scatter(app)
    change = app.changes.plan("cancel", state="ready")
    late = put(app, "us")
    assert (change.count, change.sample) == (10, jobs[:-6:-1])
    for _ in range(2):
        done = app.changes.apply(change.id)
        assert (done.done, done.result.changed) == (True, 10)
    assert app.jobs.list(state="ready") == [late]

    by_id = app.changes.plan("retry", ids=[jobs[0], jobs[1].id, late, 999])
    assert (by_id.count, by_id.left_out) == (2, {"had become ready": 1, "had been deleted": 1})
    assert app.changes.apply(by_id).result.changed == 2
    assert app.changes.get(by_id.id).done
    with pytest.raises(onward.ChangeNotFound):
        app.changes.get("never planned")


@pytest.mark.parametrize("urls", ["sqlite"], indirect=True)
@pytest.mark.parametrize("before", [0, "0", -1, 10**20])
def test_nothing_is_before_a_number_that_cannot_be_an_id(app, before):
    put(app, "us", task="boom")
    app.batches.open(shard="ap")
    drain(app)
    assert app.jobs.list(before=before) == app.batches.list(before=before) == []
    assert app.jobs.search(before=before).jobs == app.jobs.failures(before=before).groups == []
