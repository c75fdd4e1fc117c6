"""`app.changes`: a change is planned on each shard that it touches, under one key."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import partial, reduce
from operator import add
from typing import Any

from onward.client.change import Change
from onward.client.changes import SAMPLE, Changes, new_key
from onward.client.job import Job
from onward.engine.changes.effects import Effects
from onward.engine.changes.result import moved_on
from onward.errors import ChangeNotFound, DatabaseUnavailable, ShardUnavailable
from onward.formatting import counted
from onward.records import State
from onward.shards.request import Request
from onward.shards.selection import Selection
from onward.shards.shard import Shard


def plan(request: Request) -> Change:
    selection, given = request.selection, request.arguments
    if earlier := _earlier(request):
        if earlier.batch_id:
            return earlier
        # As it was first asked for, in case some shard has yet to store its part.
        given.update(dict.fromkeys(given) | earlier.filters, action=earlier.action, key=earlier.id)
    elif given["key"] is None:
        given["key"] = new_key()
    ids = given["ids"]
    if not isinstance(ids, Iterable) or isinstance(ids, str):
        return _merged(request.read())
    ids = list(ids)
    holders = dict.fromkeys(map(selection.holder, ids or [0]))
    # Each shard is told of all the ids, so that any part of the change shows where the others are.
    return _merged([request.on(shard, ids=[_as_id(it) for it in ids]) for shard in holders])


def plan_batch(request: Request) -> Change:
    selection, given = request.selection, request.arguments
    if _earlier(request):
        return _merged(list(_parts(selection, given["key"]).values()))
    planned: Change = request.on(selection.holder(given["batch"]))
    return planned


def _earlier(request: Request) -> Change | None:
    """A part of the change that has this key already, to which no other change may be added."""
    if (key := request.arguments["key"]) is None:
        return None
    answers, _ = request.selection.read_some(partial(_part, key))
    return next((it for it in answers.values() if isinstance(it, Change)), None)


def get(request: Request) -> Change:
    return _merged(list(_parts(request.selection, request.subject).values()))


def apply(request: Request) -> Change:
    """Nothing is changed unless all the shards that it may touch answer."""
    applied: list[Change] = []
    for shard in _parts(request.selection, request.subject):
        try:
            applied.append(request.on(shard))
        except DatabaseUnavailable as error:
            jobs = counted(sum(it.result.changed for it in applied if it.result), "job")
            done = f"{jobs} had been changed on the others; apply it again for the rest"
            raise ShardUnavailable({shard.shard: str(error)}, done) from error
    return _merged(applied)


def _part(key: str | Change, shard: Shard) -> Change | ChangeNotFound:
    try:
        return Changes(shard).get(key)
    except ChangeNotFound as error:
        return error


def _parts(selection: Selection, key: str | Change) -> dict[Shard, Change]:
    answers, down = selection.read_some(partial(_part, key))
    parts = {shard: it for shard, it in answers.items() if isinstance(it, Change)}
    for some in parts.values():
        if "ids" in some.filters:
            needed = {selection.holder(it).shard for it in some.filters["ids"]}
            down = {name: why for name, why in down.items() if name in needed}
        elif some.batch_id or "batch" in some.filters:
            down = {}
    if down:
        raise ShardUnavailable(down)
    if not parts:
        raise next(it for it in answers.values() if isinstance(it, ChangeNotFound))
    return parts


def _as_id(given: Any) -> Any:
    """A shard refuses the handles of another, but takes any id."""
    if not isinstance(given, Job):
        return given
    return given.id if given.token is None else f"{given.id}-{given.token:016x}"


def _merged(parts: list[Change]) -> Change:
    if len(parts) == 1:
        return parts[0]
    states = sum((Counter(it.states) for it in parts), Counter[State]())
    left_out = sum((Counter(it.left_out) for it in parts), Counter[str]())
    # Each has counted the ids of the others as gone.
    left_out -= Counter({moved_on(None): len(parts[0].filters.get("ids", [])) * (len(parts) - 1)})
    sample = sorted((job for it in parts for job in it.sample), key=lambda job: job.created_at)
    results = [it.result for it in parts if it.result]
    effects: dict[str, Any] = {}
    for name in vars(Effects()):
        total = reduce(add, (getattr(it.effects, name) for it in parts))
        effects[name] = total[:SAMPLE] if isinstance(total, list) else total
    return replace(
        parts[0],
        states={state: states[state] for state in State if states[state]},
        sample=sample[::-1][:SAMPLE],
        related=[job for it in parts for job in it.related][:SAMPLE],
        left_out=dict(left_out),
        effects=Effects(**effects),
        result=reduce(add, results) if results else None,
        done=all(it.done for it in parts),
    )
