"""Finding jobs: get, list and count."""

import pytest

from onward import InvalidArgument, JobNotFound, Retry
from tests.support import drain


@pytest.fixture
def jobs(app):
    """One job in each of six states, so that both the finished and the unfinished are found."""
    good = app.task(lambda: None, name="good")
    bad = app.task(lambda: 1 / 0, name="bad", queue="mail", retry=Retry(1))
    jobs = {"scheduled": good.using(delay=3600).enqueue(), "failed": bad.enqueue()}
    jobs["blocked"] = good.using(after=jobs["scheduled"]).enqueue()
    jobs["succeeded"] = good.enqueue()
    jobs["cancelled"] = app.jobs.cancel(bad.enqueue().id)
    drain(app)
    jobs["ready"] = good.using(queue="mail").enqueue()
    return jobs


def test_filters_combine_and_counts_agree_with_lists(app, jobs):
    for filters, states in [
        ({}, list(jobs)),
        *(({"state": state}, [state]) for state in jobs),
        ({"state": "running"}, []),
        ({"state": " Canceled"}, ["cancelled"]),
        ({"task": "bad"}, ["failed", "cancelled"]),
        ({"task": app.tasks["good"], "queue": "mail"}, ["ready"]),
        ({"queue": "mail", "state": "failed"}, ["failed"]),
        ({"queue": "m%' OR 1=1 --"}, []),
        ({"batch": 1}, []),
    ]:
        found = app.jobs.list(**filters)
        assert found == [jobs[state] for state in reversed(states)]
        assert [job.state for job in found] == states[::-1]
        assert app.jobs.count(**filters) == len(states)


def test_pages_run_from_the_newest_to_the_oldest(app, jobs):
    first = app.jobs.list(limit=4)
    second = app.jobs.list(limit=4, before=first[-1].id)
    assert first + second == list(jobs.values())[::-1]
    assert app.jobs.list(before=second[-1].id) == app.jobs.list(limit=0) == []
    app.enqueue_many([app.tasks["good"].bind()] * 100)
    assert len(app.jobs.list()) == 100


def test_an_id_is_found_also_as_text_and_a_wrong_one_is_told_apart(app):
    job = app.task(lambda: None).enqueue()
    assert app.jobs.get(str(job.id)) == job
    for missing in job.id + 1, -1, 2**64:
        with pytest.raises(JobNotFound):
            app.jobs.get(missing)
    for nonsense in "seven", None, 1.0:
        with pytest.raises(InvalidArgument, match="must be an integer"):
            app.jobs.get(nonsense)
    with pytest.raises(InvalidArgument, match="there are: scheduled, blocked"):
        app.jobs.count(state="done")
    with pytest.raises(InvalidArgument, match="limit"):
        app.jobs.list(limit=-1)


def test_the_id_of_a_deleted_job_is_not_used_again(app):
    task = app.task(lambda: None)
    deleted = app.jobs.delete(task.enqueue().id)
    assert task.enqueue().id > deleted.id
