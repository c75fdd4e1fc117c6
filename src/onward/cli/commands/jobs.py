"""`onward jobs` and `failures`."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from click import option

import onward
from onward import State, formatting
from onward.cli import as_json, output, parsing
from onward.cli.output import Tag
from onward.cli.parsing import command
from onward.cli.target import Target


@command
@parsing.state_option()
@parsing.task_option
@parsing.queue_option
@parsing.batch_option
@option("--search", metavar="TEXT", help="In the task, the arguments or the errors.")
@option("--meta", multiple=True, metavar="KEY=VALUE", help="VALUE is JSON, or else a string.")
@parsing.before_option
@parsing.limit_option
@option("--thorough", is_flag=True, help="Search to the oldest job, however long it takes.")
def jobs(
    target: Target, search: str | None, before: int | None, limit: int, thorough: bool, **only: Any
) -> None:
    """List jobs, newest first."""
    only["meta"] = {k: v for it in only["meta"] for k, v in formatting.read_meta(it).items()}
    only["nested"] = True
    app = target.open_to_read()
    page = app.jobs.search(search, before=before, limit=limit, **only)
    found = page.jobs
    if thorough:
        with output.progress("Searching") as report:
            while page.before is not None and len(found) < limit:
                report(len(found), limit)
                page = app.jobs.search(search, before=page.before, limit=limit - len(found), **only)
                found += page.jobs
    count = len(found)
    if target.wants_json:
        output.json_list(_whole(found))
    elif not found:
        output.line("No jobs found.")
    else:
        header = ["id", "state", "task", "queue", "attempt", "when", "arguments, or last error"]
        if app.shards:
            header.insert(1, "shard")
        output.table(header, [_row(job) for job in found])
    before = page.before
    if before is not None and count < limit:
        output.note(f"Searched back to job {before}. Go on with --before {before}, or --thorough.")
    elif before is not None and not target.wants_json:
        output.note(f"There are more: --before {before}")


def _whole(jobs: "list[onward.Job[Any]]") -> Iterator[object]:
    """Empties the list, so that only one job's large values are in memory at a time."""
    jobs.reverse()
    while jobs:
        with suppress(onward.JobNotFound):  # It was deleted after it was listed.
            yield as_json.encode(jobs.pop())


def _row(job: "onward.Job[Any]") -> list[object]:
    error = job.last_error if job.state in (State.FAILED, State.SCHEDULED) else None
    detail = error or formatting.arguments(job.short_args, 100)
    moment = job.finished_at or (job.started_at if job.state is State.RUNNING else job.run_at)
    names = [job.id, job.shard] if job.shard else [job.id]
    return [*names, Tag(job.state), job.task, job.queue, job.attempt, output.ago(moment), detail]


@command
@parsing.before_option
@option("--limit", "-n", default=1000, metavar="N", help="At most so many groups.")
def failures(target: Target, before: int | None, limit: int) -> None:
    """Group the failed jobs by task and error."""
    found = target.open_to_read().jobs.failures(before=before, limit=limit)
    if target.wants_json or not found.groups:
        target.say("No failed jobs.", found.groups)
    else:
        rows = [
            [
                it.count,
                it.task,
                it.job_ids[0],
                *map(output.ago, (it.first_at, it.last_at)),
                it.example,
            ]
            for it in found.groups
        ]
        output.table(["jobs", "task", "newest", "first", "last", "error"], rows)
    if found.omitted:
        output.note(f"There are {found.omitted:,} smaller groups: raise --limit")
    if found.before is not None:
        output.note(f"Older failed jobs are not grouped yet: --before {found.before}")
