"""Checking the filters by which callers pick jobs."""

from dataclasses import replace
from typing import Any

from onward.client.batch import Batch
from onward.client.client import Client
from onward.client.task import Task
from onward.engine.changes.targets import UNFINISHED, WAITING
from onward.engine.lifecycle.retry import RETRIABLE
from onward.engine.store.queries import Filter
from onward.errors import InvalidArgument
from onward.monitoring.query import Query
from onward.records import State
from onward.tasks import checks, codec

TaskName = str | Task[..., Any, Any]

_CHANGEABLE = {
    "retry": (RETRIABLE, "only failed, cancelled and scheduled jobs can be retried"),
    "cancel": (UNFINISHED, "only unfinished jobs can be cancelled"),
    "delete": (tuple(it for it in State if it is not State.RUNNING), ""),
}


def checked_states(action: str, state: str | None) -> tuple[State, ...]:
    """The states of the jobs that a change may touch. "waiting" means those in `WAITING`."""
    if action not in _CHANGEABLE:
        raise InvalidArgument(f"a change of jobs is retry, cancel or delete, not {action!r}")
    possible, refusal = _CHANGEABLE[action]
    if state is None:
        return possible
    states = WAITING if str(state).strip().lower() == "waiting" else (State.parse(state),)
    if refusal and not set(states) <= set(possible):
        raise InvalidArgument(f"{refusal}, not {state} ones")
    return states


def checked_meta(meta: dict[str, Any] | None) -> dict[str, Any]:
    values = codec.codec_for(dict[str, Any])
    return {} if meta is None else dict(values.decode(values.dump(meta, "meta=")))


def checked_query(
    matching: Filter, text: str | None, meta: dict[str, Any] | None, error: str | None, nested: bool
) -> Query:
    if error is not None:
        if matching.state not in (None, State.FAILED) or not isinstance(error, str) or not error:
            raise InvalidArgument("error= takes the text of an error, and picks among failed jobs")
        matching = replace(matching, state=State.FAILED)
    if text is not None:
        # What is copied from a page may span lines.
        line = " ".join(text.split()) if isinstance(text, str) else text
        text = checks.name(line, "the text to search for")
    return Query(matching, text, checked_meta(meta), error, bool(nested))


def checked_filter(
    client: Client,
    state: str | None,
    task: TaskName | None,
    queue: str | None,
    batch: int | Batch | None = None,
    before: int | None = None,
) -> Filter:
    task = task.name if isinstance(task, Task) else task
    batch, token = batch._reference_in(client) if isinstance(batch, Batch) else (batch, None)
    return Filter(
        None if state is None else State.parse(state),
        None if task is None else checks.name(task, "task"),
        None if queue is None else checks.name(queue, "queue"),
        None if batch is None else checks.identifier(batch, "batch"),
        None if before is None else checks.identifier(before, "before"),
        token,
    )
