"""Makes one report of those of the shards."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from onward.database.findings import Finding
from onward.engine.secret_keys import SecretKey
from onward.errors import ConfigurationError, ShardUnavailable
from onward.monitoring import keys, task_stats
from onward.monitoring.activity import Period
from onward.monitoring.failures import Failures
from onward.monitoring.health import Health
from onward.monitoring.sampling import Count
from onward.monitoring.status import QueueStatus, Status
from onward.monitoring.task_stats import TaskStats
from onward.monitoring.worker_status import WorkerStatus
from onward.records import State
from onward.shards import paging
from onward.shards.request import Request
from onward.shards.shard import Shard
from onward.tasks import checks

T = TypeVar("T")

#: Each shard is asked for so many groups of failures, since small ones may add up to a large one.
GROUPS_ASKED = 1_000


def status(request: Request) -> Status:
    found, absent = request.selection.read_some(request.on)
    if not found:
        raise ShardUnavailable(absent)
    return _status(found, absent)


def _status(found: Mapping[Shard, Status], absent: dict[str, str]) -> Status:
    parts = list(found.values())
    workers = merged_workers({shard: it.workers for shard, it in found.items()})

    def total(counts: list[dict[State, Count]]) -> dict[State, Count]:
        unknown = [Count(0, "at_least")] if absent else []
        return {state: Count.total([it[state] for it in counts] + unknown) for state in State}

    queues = [
        QueueStatus(
            same[0].name,
            any(it.paused for it in same),
            total([it.counts for it in same]),
            max((it.waited for it in same if it.waited is not None), default=None),
            sum(worker.serves(same[0].name) for worker in workers),
            sorted({task for it in same for task in it.unknown_tasks}),
        )
        for same in _grouped((it for part in parts for it in part.queues), lambda it: it.name)
    ]
    fair_keys = [
        replace(
            same[0],
            ready=Count.total([it.ready for it in same]),
            running=sum(it.running for it in same),
        )
        for same in _grouped(
            (it for part in parts for it in part.fair_keys), lambda it: (it.queue, it.key)
        )
    ]
    held_keys = sorted((it for part in parts for it in part.held_keys), key=lambda it: it.key)
    return Status(
        max(it.at for it in parts),
        total([it.counts for it in parts]),
        sorted(queues, key=lambda it: it.name),
        workers,
        keys.busiest(fair_keys),
        held_keys[: keys.MOST_HELD_KEYS],
        absent,
        {shard.shard: it for shard, it in found.items()},
    )


def merged_workers(found: Mapping[Shard, list[WorkerStatus]]) -> list[WorkerStatus]:
    """A worker has a row on each of its shards, and is listed once."""
    rows: dict[Hashable, dict[str, WorkerStatus]] = defaultdict(dict)
    for shard, workers in found.items():
        seen = Counter[Hashable]()
        for worker in workers:
            info = worker.info
            process = info.instance_id, info.host, info.pid, info.concurrency, str(info.queues)
            seen[process] += 1
            rows[process, seen[process]][shard.shard] = worker
    return [
        WorkerStatus(
            next(iter(its.values())).info,
            any(it.alive for it in its.values()),
            sum(it.running for it in its.values()),
            any(it.leader for it in its.values()),
            {name: it.info.id for name, it in its.items()},
        )
        for its in rows.values()
    ]


def health(request: Request) -> Health:
    found, absent = request.selection.read_some(lambda shard: _health_of(shard, request))
    advice = "Its jobs wait until it is back. Check its URL, and that the database is up."
    findings = [
        Finding("shards", "problem", f"The shard {name} is missing: {reason}.", advice)
        for name, reason in absent.items()
    ]
    # What kept a shard from being examined comes first, as it does for one queue.
    each = sorted(found.items(), key=lambda pair: pair[1].status is not None)
    named = ((shard.shard, finding) for shard, its in each for finding in its.findings)
    for same in _grouped(named, lambda pair: pair[1]):
        finding, names = same[0][1], [name for name, _ in same]
        if finding.level != "ok" or len(names) < len(found):
            where = ("Shards " if len(names) > 1 else "Shard ") + ", ".join(names)
            finding = replace(finding, summary=f"{where}: {finding.summary}")
        findings.append(finding)
    statuses = {shard: it.status for shard, it in found.items() if it.status}
    is_whole = statuses and len(statuses) == len(found)
    return Health(findings, _status(statuses, absent) if is_whole else None)


def _health_of(shard: Shard, request: Request) -> Health:
    try:
        found: Health = request.on(shard)
    except ConfigurationError as error:
        return Health([Finding("shards", "problem", f"{error}.")], None)
    return found


def activity(request: Request) -> list[Period]:
    """Clocks differ, so one shard may be a period ahead of another."""
    periods = []
    for same in _grouped((it for part in request.read() for it in part), lambda it: it.start):
        timed = [it for it in same if it.waited is not None]
        weights = [max(it.succeeded, 1) for it in timed]
        waited = sum(it.waited * weight for it, weight in zip(timed, weights, strict=True))
        periods.append(
            replace(
                same[0],
                succeeded=Count.total([it.succeeded for it in same]),
                failed=Count.total([it.failed for it in same]),
                waited=waited / sum(weights) if timed else None,
            )
        )
    return sorted(periods, key=lambda it: it.start)[-request.arguments["periods"] :]


def stats_by_task(request: Request) -> list[TaskStats]:
    """From the samples, since medians do not add up."""
    seconds = checks.seconds(request.arguments["over"], "over", positive=True)
    samples = request.selection.read(
        lambda shard: shard.read("read task statistics", lambda tx: task_stats.sample(tx, seconds))
    )
    return task_stats.summarize((job for it in samples.values() for job in it), seconds)


def secret_keys(request: Request) -> list[SecretKey]:
    counts = "unfinished_jobs", "finished_jobs", "schedules", "batches"
    return [
        replace(same[0], **{name: sum(getattr(it, name) for it in same) for name in counts})
        for same in zip(*request.read(), strict=True)
    ]


def failures(request: Request) -> Failures:
    limit = checks.integer(request.arguments["limit"], "limit", least=1)
    request.arguments["limit"] = max(limit, GROUPS_ASKED)
    answers = paging.ask(request, paging.JOBS)
    groups = []
    for same in _grouped(
        (group for it in answers.values() for group in it.groups), lambda it: (it.task, it.error)
    ):
        same.sort(key=lambda it: it.last_at, reverse=True)
        ids = [job_id for it in same for job_id in it.job_ids]
        count = Count.total([it.count for it in same])
        first_at = min(it.first_at for it in same)
        groups.append(replace(same[0], count=count, job_ids=ids, first_at=first_at))
    groups.sort(key=lambda it: (-it.count, it.first_at))
    omitted = len(groups[limit:]) + sum(it.omitted for it in answers.values())
    return Failures(groups[:limit], omitted, paging.packed(paging.bounds_of(answers)))


def _grouped(items: Iterable[T], key: Callable[[T], Any]) -> Iterable[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups.values()
