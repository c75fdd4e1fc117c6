"""A job's attempts, steps, waits, messages and children, in the order in which they began."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from onward import JobError, JobReport, Saved, State, formatting

MOST_STEPS = 200
_KEPT_ERRORS = 20
_KINDS = {
    "step": "Step",
    "sleep": "Sleep",
    "receive": "Receive",
    "call": "Call",
    "gather": "Gather",
    "start": "Start",
}
_ENDS = {
    State.SUCCEEDED: "Succeeded",
    State.FAILED: "Failed, until someone retries it",
    State.CANCELLED: "Cancelled",
}


@dataclass(frozen=True)
class Entry:
    #: The same at each refresh.
    key: object
    #: The class that gives it its colour.
    tone: str
    title: str
    start: datetime
    #: None if it is a moment, or its length is not known.
    end: datetime | None = None
    name: str | None = None
    note: str | None = None
    value: str | None = None
    deadline: datetime | None = None
    error: JobError | None = None
    job_id: int | None = None
    #: Whether it is a part of an attempt.
    inner: bool = False


@dataclass(frozen=True)
class Timeline:
    entries: list[Entry]
    start: datetime
    seconds: float
    steps_left_out: int

    def bar(self, entry: Entry) -> tuple[float, float]:
        """Its left edge and its width, from 0 to 100."""
        left, right = (
            100 * (moment - self.start).total_seconds() / (self.seconds or 1)
            for moment in (entry.start, entry.end or entry.start)
        )
        width = max(right - left, 0.8)
        return round(min(left, 100 - width), 2), round(width, 2)


def of_job(report: JobReport) -> Timeline:
    job = report.job
    steps = (_step(step, report) for step in report.steps[-MOST_STEPS:])
    middle = [*_attempts(report), *steps, *_children(report), *_unread(report)]
    entries = [
        Entry("enqueued", "", "Enqueued", job.created_at),
        *sorted(middle, key=lambda entry: entry.start),
        *_last(report),
    ]
    start = min(entry.start for entry in entries)
    end = max(entry.end or entry.start for entry in entries)
    left_out = max(len(report.steps) - MOST_STEPS, 0)
    return Timeline(entries, start, (end - start).total_seconds(), left_out)


def _attempts(report: JobReport) -> Iterator[Entry]:
    job, errors = report.job, report.job.errors
    after = job.created_at

    def began(last_run: datetime) -> datetime:
        """A workflow's attempt may have several runs, of which only the last start is stored."""
        starts = (step.started_at for step in report.steps if step.started_at)
        return min([last_run, *(start for start in starts if start > after)])

    for place, error in enumerate(errors):
        key, note = (error.attempt, error.started_at or error.at), _on_worker(error.worker_id)
        if dropped := _dropped_before(errors, place):
            title = f"{formatting.counted(dropped, 'error is', 'errors are')} not kept"
            why = f"a job keeps its first and its last {_KEPT_ERRORS - 1}"
            yield Entry("dropped", "warning", title, errors[0].at, note=why)
            after = error.started_at or error.at
        if error.started_at:
            title, start = f"Attempt {error.attempt} failed", began(error.started_at)
            yield Entry(key, "failed", title, start, error.at, note=note, error=error)
            after = error.at
        else:
            title = f"Error in attempt {error.attempt}" if error.attempt else "Error"
            yield Entry(key, "failed", title, error.at, note=note, error=error)

    titles = {
        State.RUNNING: f"Attempt {job.attempt} is running",
        State.SUCCEEDED: f"Attempt {job.attempt} succeeded",
        State.CANCELLED: "Started, and later cancelled",
    }
    # A parked job's `attempt` does not count the one that it is in.
    current = f"Attempt {job.attempt + 1} is parked" if report.waits else titles.get(job.state)
    if current and job.started_at and job.started_at >= after:
        start, end = began(job.started_at), job.finished_at or report.at
        yield Entry("current", job.state, current, start, end, note=_on_worker(job.worker_id))


def _dropped_before(errors: list[JobError], place: int) -> int:
    if place != 1 or len(errors) < _KEPT_ERRORS:
        return 0
    # Format 1 did not count them.
    return errors[1].dropped or max(errors[1].attempt - errors[0].attempt - 1, 0)


def _on_worker(worker_id: int | None) -> str | None:
    return f"on worker #{worker_id}" if worker_id else None


def _step(step: Saved, report: JobReport) -> Entry:
    wait = next((wait for wait in report.waits if wait.name == step.name), None)
    title, value = _KINDS[step.kind], step.error
    notes = [f"on the topic {step.topic}"] if step.topic not in (None, step.name) else []
    if step.failures:
        notes.append(f"raised {formatting.counted(step.failures, 'time')}")
    end: datetime | None = step.saved_at if step.started_at else None
    if step.failed:
        tone = "failed"
    elif step.done:
        tone = "saved" if step.kind == "step" else "waited"
        value = None if step.value is None else formatting.as_json(step.value)
    elif wait:
        tone, title, end = "blocked", f"Parked in {wait.kind}", report.at
        if wait.pending:
            notes.append(formatting.counted(wait.pending, "child to go", "children to go"))
    elif report.job.state is State.RUNNING:
        tone, end = "running", report.at
    else:
        tone, end = "failed" if step.error else "", None
        notes.append("not finished")
    return Entry(
        ("step", step.name),
        tone,
        title,
        step.started_at or step.saved_at,
        end,
        name=step.name,
        note=", ".join(notes),
        value=value,
        deadline=wait.deadline if wait else None,
        inner=True,
    )


def _children(report: JobReport) -> Iterator[Entry]:
    for child in report.children:
        yield Entry(
            ("child", child.id),
            child.state,
            "Child",
            child.created_at,
            child.finished_at or report.at,
            name=child.task,
            note=child.state,
            job_id=child.id,
            inner=True,
        )


def _unread(report: JobReport) -> Iterator[Entry]:
    for place, message in enumerate(report.messages):
        value = formatting.as_json(message.value)
        key, topic = ("message", place), message.topic
        yield Entry(key, "ready", "Unread message", message.sent_at, name=topic, value=value)


def _last(report: JobReport) -> Iterator[Entry]:
    job = report.job
    if job.finished_at:
        yield Entry("last", job.state, _ENDS[job.state], job.finished_at)
    elif job.state is not State.RUNNING and not report.waits:
        since = max([job.created_at, *(it.at for it in job.errors), *_step_ends(report)])
        due = job.run_at if job.state is State.SCHEDULED else None
        yield Entry("last", job.state, "Waiting to run", since, report.at, deadline=due)


def _step_ends(report: JobReport) -> Iterator[datetime]:
    return (step.saved_at for step in (*report.steps, *report.cursors))
