"""Lists that are newest first over all shards, though ids are in order only within each.

A page ends at another id on each shard. Where `before` is handed out, it holds all of those. Where
the caller passes the last id, they are remembered, or else found again from that job's time.
"""

import heapq
import math
import re
from collections.abc import Mapping
from functools import partial
from itertools import islice
from typing import Any
from weakref import WeakKeyDictionary

from onward.client.jobs import Found
from onward.database.sql import Sql
from onward.database.transaction import Transaction
from onward.shards.layout import Layout
from onward.shards.record import SPAN
from onward.shards.request import Request
from onward.shards.shard import Shard
from onward.tasks import checks

#: By position, the `before` of each shard that has more.
Bounds = dict[int, int]

JOBS, BATCHES = ("onward_jobs", "onward_history"), ("onward_batches",)
_CREATED = {
    table: Sql(f"SELECT id, created_at FROM {table} WHERE id >= :id ORDER BY id LIMIT 1")
    for table in JOBS + BATCHES
}
_NEWEST_BEFORE = {
    table: Sql(f"""
        SELECT id FROM {table} WHERE created_at < :at OR (created_at = :at AND id < :id)
        ORDER BY id DESC LIMIT 1
    """)
    for table in JOBS + BATCHES
}
#: Bounds are packed into one number: this mark, then 16 digits for each. No id is that long.
_MARK = "10000"
_PACKED = re.compile(_MARK + r"((?:[0-9]{16})+)")
MOST_REMEMBERED = 100
_remembered: WeakKeyDictionary[Layout, dict[object, Bounds]] = WeakKeyDictionary()


def newest(request: Request, tables: tuple[str, ...]) -> list[Any]:
    """`list`, of jobs or of batches."""
    if shard := request.confined():
        return list(request.on(shard))
    selection, given = request.selection, request.arguments
    filters = {name: value for name, value in given.items() if name not in ("before", "limit")}
    listing = tables, selection.names, tuple(selection.absent), repr(filters)
    remembered = _remembered.setdefault(selection.router.layout, {})
    pages = ask(request, tables, remembered.get((listing, str(given["before"]))))
    page, rest = _merge(pages, given["limit"])
    if page:
        ends = {_position(it[-1]): it[-1].id for it in pages.values() if it}
        remembered[listing, str(page[-1].id)] = ends | rest
        for old in list(remembered)[:-MOST_REMEMBERED]:
            remembered.pop(old, None)
    return page


def search(request: Request) -> Found:
    if shard := request.confined():
        found: Found = request.on(shard)
        return found
    answers = ask(request, JOBS)
    page, rest = _merge({it: one.jobs for it, one in answers.items()}, request.arguments["limit"])
    return Found(page, packed(bounds_of(answers) | rest))


def ask(request: Request, tables: tuple[str, ...], known: Bounds | None = None) -> dict[Shard, Any]:
    """The answers of the shards that have anything before the request's `before`."""
    before = request.arguments["before"]
    holder, at = None, math.inf
    if match := _PACKED.fullmatch(str(before).strip()):
        known = {int(it) // SPAN: int(it) for it in re.findall(".{16}", match[1])}
    elif known is None and before is not None:
        before = checks.identifier(before, "before")
        if holder := request.selection.router.holder(before):
            at = holder.read("list jobs", partial(_created_at, tables=tables, job_id=before))

    def answer(shard: Shard) -> Any:
        if known is not None:
            bound = known.get(shard.place.position)
            return request.on(shard, before=bound) if bound else None
        # Ids begin at 1, so nothing is before a smaller number on any shard.
        if before is None or before < 1 or shard is holder:
            return request.on(shard, before=before)
        find = partial(_bound, tables=tables, job_id=before, at=at)
        return request.on(shard, before=None if at == math.inf else shard.read("list jobs", find))

    return {shard: it for shard, it in request.selection.read(answer).items() if it is not None}


def bounds_of(answers: Mapping[Shard, Any]) -> Bounds:
    return {shard.place.position: it.before for shard, it in answers.items() if it.before}


def packed(bounds: Bounds) -> int | None:
    return int(_MARK + "".join(f"{it:016}" for it in bounds.values())) if bounds else None


def _merge(pages: Mapping[Shard, list[Any]], limit: int) -> tuple[list[Any], Bounds]:
    """The newest, and where to go on with the shards whose pages were not used up."""
    merged = heapq.merge(
        *pages.values(), key=lambda it: (it._stored.created_at, it.id), reverse=True
    )
    page = list(islice(merged, limit))
    rest: Bounds = {}
    for left in merged:
        rest.setdefault(_position(left), left.id + 1)
    return page, rest


def _position(item: Any) -> int:
    position: int = item.id // SPAN
    return position


def _created_at(tx: Transaction, tables: tuple[str, ...], job_id: int) -> float:
    """For a deleted job, the time of the next newer one, which may repeat jobs but skips none."""
    rows = [row for table in tables for row in tx.execute(_CREATED[table], {"id": job_id})]
    return float(min(rows)[1]) if rows else math.inf


def _bound(tx: Transaction, tables: tuple[str, ...], job_id: int, at: float) -> int:
    given = {"id": job_id, "at": at}
    return 1 + max((it for t in tables for it in tx.column(_NEWEST_BEFORE[t], given)), default=0)
