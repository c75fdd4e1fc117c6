"""examples/archive."""

import runpy
from pathlib import Path

import pytest

from onward import DatabaseError
from tests.support import drain, sql

FOLDER = Path(__file__).parents[2] / "examples" / "archive"


@pytest.fixture
def example(url):
    for statement in (FOLDER / "tables.sql").read_text().split(";")[:-1]:
        sql(url, statement)
    names = runpy.run_path(str(FOLDER / "exports.py"))
    names["app"].configure(url)
    yield names["app"], names["export"]
    names["app"].close()


def test_every_way_of_deleting_archives_the_job_and_removes_its_rows(url, example):
    app, export = example
    by_hand, in_bulk, by_age, kept = (export.using(queue=q).enqueue(7) for q in "abcd")
    with app.batch() as batch:
        member = batch.add(export.bind(7))
    drain(app)
    sql(url, f"UPDATE onward_history SET finished_at = 1 WHERE id = {by_age.id}")

    app.jobs.delete(by_hand.id)
    app.jobs.delete_many(queue="b")
    batch.delete()
    app.maintain()

    assert sql(url, "SELECT * FROM job_archive ORDER BY job_id") == [
        (job.id, "export", "succeeded", '{"customer_id": 7}', f'"exports/{job.id}.csv"')
        for job in (by_hand, in_bulk, by_age, member)
    ]
    assert sql(url, "SELECT job_id FROM export_files") == [(kept.id,)]


def test_job_stays_if_its_rows_cannot_be_removed(url, example):
    app, export = example
    job = export.enqueue(7)
    sql(url, "ALTER TABLE export_files RENAME TO elsewhere")

    with pytest.raises(DatabaseError, match="export_files"):
        app.jobs.delete(job.id)
    assert job.refresh().state == "ready"
    assert sql(url, "SELECT * FROM job_archive") == []
