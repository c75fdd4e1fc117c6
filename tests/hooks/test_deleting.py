"""Deleting by hand and by retention."""

import random
from datetime import timedelta

import pytest

from onward import InvalidArgument, JobNotFound, JobRunning, Retention, current_job
from rig import wait_until
from tests.batches.kit import states
from tests.hooks.kit import age, audit, create_audit, hook, orphan, seed_old_jobs, snapshot, write
from tests.support import drain, sql


def test_deletion_returns_the_job_and_leaves_nothing_of_it(kit):
    @kit.app.task
    def stepping(text: str):
        current_job().step("one", lambda: 1)
        raise ValueError

    job = stepping.enqueue("large" * 10_000)
    drain(kit.app)
    assert kit.rows("onward_checkpoints") == 1

    assert kit.app.jobs.delete(job.id).state == "scheduled"
    assert kit.leftovers() == {}
    with pytest.raises(JobNotFound):
        kit.app.jobs.delete(job.id)


def test_running_job_is_never_deleted(kit):
    with kit.app.batch() as batch:
        running = batch.add(kit.work.bind())
        waiting = batch.add(kit.work.bind())
    orphan(kit, running)

    for action in batch.delete, lambda: kit.app.jobs.delete(running.id):
        with pytest.raises(JobRunning, match=f"job {running.id} of batch {batch.id} is running"):
            action()
    assert (batch.refresh().state, states(waiting)) == ("sealed", ["ready"])
    assert kit.app.jobs.delete_many(state="running") == 0
    assert kit.app.jobs.delete_many(all=True) == 1
    assert snapshot(kit) == [(running.id, "running")]


def test_delete_many_takes_only_what_matches_and_needs_a_filter(kit):
    kit.app.enqueue_many([kit.work.bind(), kit.flaky.bind(), kit.work.using(queue="b").bind()])
    drain(kit.app)
    kit.app.enqueue_many([kit.later(), kit.work.bind(), kit.work.using(queue="b").bind()])
    delete_many = kit.app.jobs.delete_many
    for vague in {}, {"all": False}, {"all": "no"}, {"task": ""}, {"state": ""}:
        with pytest.raises(InvalidArgument):
            delete_many(**vague)

    assert delete_many(state="succeeded", queue="b") == 1
    assert delete_many(state="ready", task=kit.work) == 2
    assert delete_many(task="flaky") == 1
    assert [job.state for job in kit.app.jobs.list()] == ["scheduled", "succeeded"]


def test_no_path_deletes_a_job_without_passing_its_hook(kit, make_kit):
    with kit.app.batch() as batch:
        member = batch.add(kit.work.bind())
    drain(kit.app)
    age(kit, 8)

    def veto(tx, request, call_next):
        raise PermissionError

    for name, action in [
        ("delete", lambda app: app.jobs.delete(member.id)),
        ("delete", lambda app: app.batches.delete(batch.id)),
        ("delete_many", lambda app: app.jobs.delete_many(all=True)),
        ("delete_before", lambda app: app.maintain()),
    ]:
        for hooks in hook(**{name: veto}), hook(on_deleted=lambda tx, jobs: veto(tx, jobs, None)):
            with pytest.raises(PermissionError):
                action(make_kit(hooks=[hooks]).app)
            assert kit.leftovers() == {"history": 1, "batches": 1}


def test_command_line_deletes_through_the_hook(project):
    shop = project.write("""
        class Watcher(Hooks):
            def delete(self, tx, request, call_next):
                note(request.job_id)
                return call_next()
        app = App(URL, hooks=[Watcher()])
        @app.task
        def work(): pass
    """)
    job = shop.work.enqueue()
    assert project.start("-m", "onward", "delete", job.id, "--app", "shop:app").wait(60) == 0
    assert (project.notes(), shop.app.jobs.count()) == ([[job.id]], 0)


def test_on_deleted_is_given_each_job_once_by_every_path(make_kit):
    def on_deleted(tx, jobs):
        for job in jobs:
            write(tx, f"{job.args['n']} {job.state} {job.batch_id}")

    kit = make_kit(hooks=[hook(on_deleted=on_deleted)])
    create_audit(kit.url)
    with kit.app.batch() as batch:
        batch.add([kit.work.bind(1), kit.later(2)])
    kit.work.enqueue(3)
    drain(kit.app)
    batch.delete()
    kit.app.jobs.delete(kit.work.enqueue(4).id)
    kit.work.enqueue(5)
    kit.app.jobs.delete_many(state="ready")
    age(kit, 8)
    kit.app.maintain()

    assert audit(kit.url) == [
        f"1 succeeded {batch.id}",
        f"2 cancelled {batch.id}",
        "3 succeeded None",
        "4 cancelled None",
        "5 cancelled None",
    ]
    assert kit.leftovers() == {}


def three_ends(kit):
    kit.app.jobs.cancel(kit.work.enqueue().id)
    kit.app.enqueue_many([kit.work.bind(), kit.flaky.bind(), kit.later()])
    drain(kit.app)


def states_after(kit, days):
    age(kit, days)
    kit.app.maintain()
    return sorted(job.state for job in kit.app.jobs.list())


def test_by_default_failed_jobs_stay_and_other_finished_ones_go_after_a_week(kit):
    three_ends(kit)
    assert states_after(kit, 6.9) == ["cancelled", "failed", "scheduled", "succeeded"]
    assert states_after(kit, 0.2) == states_after(kit, 3650) == ["failed", "scheduled"]


def test_retention_is_set_by_state_and_may_be_for_ever(make_kit):
    kit = make_kit(retention=Retention(succeeded=None, cancelled=60, failed=timedelta(days=2)))
    three_ends(kit)
    assert states_after(kit, 1) == ["failed", "scheduled", "succeeded"]
    assert states_after(kit, 3650) == ["scheduled", "succeeded"]


@pytest.mark.parametrize("value", [-1, "7d", True, float("nan")])
def test_retention_refuses_what_is_no_duration(value):
    with pytest.raises(InvalidArgument, match=r"Retention\(failed=\)"):
        Retention(failed=value)


def test_members_are_kept_until_their_batch_its_parent_and_its_callback_are_done(kit):
    parent = kit.app.batches.open(on_finish=kit.flaky.bind())
    with kit.app.batch(parent=parent) as child:
        child.add(kit.work.bind())
    drain(kit.app)
    assert states_after(kit, 8) == ["succeeded"]
    parent.seal()
    assert states_after(kit, 8) == ["ready", "succeeded"]
    drain(kit.app)
    assert states_after(kit, 8) == ["failed", "succeeded"]
    assert len(kit.app.batches.list()) == 2

    kit.broken = False
    kit.app.jobs.retry(kit.app.jobs.list(state="failed")[0].id)
    drain(kit.app)
    assert states_after(kit, 8) == []
    kit.app.maintain()
    assert kit.leftovers() == {}


def test_parents_are_kept_while_a_dependant_may_still_run(make_kit):
    kit = make_kit(retention=Retention(failed=timedelta(days=30)))
    failed, done = kit.flaky.enqueue(), kit.work.enqueue()
    with kit.app.batch() as batch:
        member = batch.add(kit.work.bind())
    blocked = kit.work.using(after=failed).enqueue()
    retriable = kit.flaky.using(after=[done, batch]).enqueue()
    drain(kit.app)

    assert len(states_after(kit, 8)) == 5
    assert states(done, member, retriable) == ["succeeded", "succeeded", "failed"]
    age(kit, 30)
    kit.app.maintain()
    kit.app.maintain()
    assert kit.app.jobs.list() == [blocked, failed]
    assert kit.app.batches.list() == []


def test_cleaner_gets_past_more_needed_jobs_than_it_takes_at_once(kit):
    batch = kit.app.batches.open()
    seed_old_jobs(kit.url, 22_000)
    sql(kit.url, f"UPDATE onward_history SET batch_id = {batch.id} WHERE id % 2 = 0")
    kit.app.maintain()
    assert kit.app.jobs.count() == kit.app.jobs.count(batch=batch) == 11_000


def test_cleaner_takes_long_and_short_runs_of_ids_and_nothing_between_them(kit):
    seed_old_jobs(kit.url, 3000)
    recent = sorted(random.Random(6).sample(range(1_000_001, 1_003_001), 14))
    sql(kit.url, f"UPDATE onward_history SET finished_at = 4e9 WHERE id IN {tuple(recent)}")
    kit.app.maintain()
    assert sorted(job.id for job in kit.app.jobs.list()) == recent


def test_workers_clean_by_themselves(make_kit):
    kit = make_kit(retention=Retention(succeeded=0))
    with kit.app.worker():
        with kit.app.batch(**kit.callbacks) as batch:
            batch.add(kit.work.bind(n) for n in range(20))
        wait_until(lambda: len(kit.told) == 2 and not kit.leftovers())
