"""`onward show`."""

from collections.abc import Sequence
from typing import Any

from click import argument

import onward
from onward import State, formatting
from onward.cli import as_json, output
from onward.cli.output import Tag
from onward.cli.parsing import an_id, command
from onward.cli.target import Target

#: `app.explain()` cuts its lists at this length.
MOST_RELATED = 50

Related = Sequence["onward.Job[Any] | onward.Batch"]


@command
@argument("job_id", type=an_id, metavar="ID")
def show(target: Target, job_id: int) -> None:
    """Show a job: its errors, steps and children, and why it waits."""
    report = target.open().explain(job_id)
    if target.wants_json:
        data = {name: value for name, value in vars(report).items() if name not in ("job", "at")}
        data["parent"] = report.parent and as_json.related(report.parent)
        for name in "parents", "dependants", "children":
            data[name] = [as_json.related(item) for item in data[name]]
        return output.json(as_json.encode(report.job) | data)
    job = report.job
    output.line(f"Job {job.id}: {job.task}", style="bold")
    output.table([], [fact for fact in _facts(report).items() if fact[1] is not None], indent=2)
    _section("Why it waits", [reason.message for reason in report.reasons])
    _section("Parked for", [_wait(wait) for wait in report.waits])
    unread = [f"{it.topic}: {output.compact(it.value)}" for it in report.messages]
    _section(f"Unread messages ({sum(report.unread.values()):,})", unread)
    _section("Arguments", _pairs(job.raw_args))
    _section("Result", [] if job.raw_result is None else [output.compact(job.raw_result)])
    _section("Meta", _pairs(job.meta))
    _section("Steps", [_saved(point) for point in report.steps])
    _section("Cursors", [_saved(point) for point in report.cursors])
    print_related("Children", report.children)
    print_related("Comes after", report.parents)
    print_related("Followed by", report.dependants)
    for error in job.errors:
        output.heading(f"Attempt {error.attempt} failed at {output.stamp(error.at)}")
        output.line(error.traceback, indent=2)
        if error.message.rpartition(": ")[2] not in error.traceback:
            output.line(error.message, indent=2)
    if job.state is State.FAILED:
        output.line(f"\nTo run it again: onward retry {job.id}")


def _facts(report: "onward.JobReport") -> dict[str, object]:
    job, worker = report.job, report.worker
    owner = job.worker_id and str(job.worker_id)
    if worker is not None:
        owner = f"{owner} ({worker.info.instance_id}, pid {worker.info.pid} on {worker.info.host})"
    progress = job.progress and " of ".join(
        formatting.number(n) for n in job.progress if n is not None
    )
    moments = job.created_at, job.run_at, job.started_at, job.finished_at
    stamps = [moment and output.stamp(moment) for moment in moments]
    return {
        "state": Tag(job.state),
        "shard": job.shard,
        "queue": job.queue,
        "priority": job.priority,
        "attempt": job.attempt,
        "progress": progress,
        "worker": owner,
        "batch": job.batch_id,
        "callback of batch": job.reports_on,
        "child of job": report.parent and report.parent.id,
        "published": report.published or None,
        "unique key": job.unique_key,
        "fair key": report.fair_key,
        "ordered key": report.ordered_key,
        **dict(zip(["created", "due", "started", "finished"], stamps, strict=True)),
    }


def _wait(wait: "onward.Waiting") -> str:
    what = f"{wait.kind} {wait.name!r} since {output.stamp(wait.since)}"
    return f"{what}, until {output.stamp(wait.deadline)}" if wait.deadline else what


def _saved(point: "onward.Saved") -> str:
    if point.failed:
        return f"{point.name} raised {point.error}"
    if not point.done:
        return f"{point.name} has started, and not finished"
    return f"{point.name} = {output.compact(point.value)}"


def _pairs(values: dict[str, Any]) -> list[str]:
    return [f"{name} = {output.compact(value)}" for name, value in values.items()]


def _section(title: str, lines: list[str]) -> None:
    if lines:
        output.heading(title)
        output.line("\n".join(lines), indent=2)


def print_related(title: str, items: Related) -> None:
    if items:
        output.heading(f"{title} (the first {len(items)})" if len(items) >= MOST_RELATED else title)
        rows = [
            [f"batch {item.id}", Tag(item.outcome or item.state), item.name or ""]
            if isinstance(item, onward.Batch)
            else [f"job {item.id}", Tag(item.state), item.task]
            for item in items
        ]
        output.table([], rows, indent=2)
