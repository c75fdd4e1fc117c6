"""`onward status`, `doctor` and `workers`."""

from click import option

import onward
from onward import State, formatting
from onward.cli import as_json, output
from onward.cli.output import Tag
from onward.cli.parsing import command
from onward.cli.target import Target


@command
def status(target: Target) -> None:
    """Count the jobs, by queue and state."""
    app = target.open_to_read()
    found = app.status()
    if target.wants_json:
        summary = {"database": app.database, "at": found.at, **as_json.counts(found.counts)}
        lists = "queues", "workers", "fair_keys", "held_keys"
        if app.shards:
            summary["shards"] = {
                name: as_json.counts(it.counts) for name, it in found.shards.items()
            }
            summary["missing_shards"] = found.missing_shards
        return output.json(summary | {name: getattr(found, name) for name in lists})
    alive = sum(worker.alive for worker in found.workers)
    output.line(f"{app.database}, with {formatting.counted(alive, 'worker')} running")
    output.line()
    print_queues(found)
    if app.shards:
        output.heading("Shards")
        rows: list[list[object]]
        rows = [[name, *it.counts.values(), ""] for name, it in found.shards.items()]
        rows += [[name, *[None] * len(State), Tag("missing")] for name in found.missing_shards]
        output.table(["shard", *State, ""], rows)
    if found.fair_keys:
        output.heading("Busiest fair keys")
        rows = [[it.queue, it.ready, it.running, it.key] for it in found.fair_keys]
        output.table(["queue", "ready", "running", "key"], rows)
    if found.held_keys:
        output.heading("Ordered keys that failed jobs hold")
        rows = [
            [it.job_id, it.task, output.ago(it.failed_at), it.waiting, it.key]
            for it in found.held_keys
        ]
        output.table(["job", "task", "failed", "waiting", "key"], rows)
        output.line("Retry, cancel or delete the job, and its key goes on.")


def print_queues(found: "onward.Status") -> None:
    rows: list[list[object]] = []
    for queue in found.queues:
        unserved = queue.counts[State.READY] and not queue.workers
        waited = None if queue.waited is None else formatting.span(queue.waited)
        remark = Tag("paused" if queue.paused else "unserved" if unserved else "")
        rows.append([queue.name, *queue.counts.values(), waited, remark])
    if len(rows) != 1:
        rows.append(["(all)", *found.counts.values(), "", ""])
    output.table(["queue", *State, "oldest", ""], rows)
    if any(isinstance(cell, onward.Count) and not cell.exact for row in rows for cell in row):
        output.line("\n~ marks an estimate from a sample, and + means at least.")


@command
@option("--max-wait", default=300.0, metavar="SECONDS", help="How long a ready job may wait.")
@option("--max-transaction", default=300.0, metavar="SECONDS", help="How long one may stay open.")
@option("--strict", is_flag=True, help="Fail on warnings too.")
def doctor(target: Target, max_wait: float, max_transaction: float, strict: bool) -> int:
    """Find what is wrong, and say what to do.

    Exits with 1 if there is a problem, so it can serve as a health check.
    """
    health = target.load().health(max_wait=max_wait, max_transaction=max_transaction)
    ok = all(finding.level == "ok" for finding in health.findings) if strict else health.ok
    if target.wants_json:
        output.json({"ok": ok, "findings": health.findings})
    else:
        for finding in health.findings:
            output.line(finding.level.ljust(9), style=output.COLOURS[finding.level], end="")
            output.line(finding.summary)
            if finding.advice:
                output.line(finding.advice, indent=9)
    return 0 if ok else 1


@command
def workers(target: Target) -> None:
    """List the worker processes."""
    found = target.open_to_read().workers.status()
    if target.wants_json or not found:
        hint = "No worker is running. Start one with `onward worker module:app`."
        return target.say(hint, found)
    rows = [
        [
            worker.info.id,
            Tag("dead" if not worker.alive else "stopping" if worker.info.stopping else "alive"),
            worker.info.instance_id + (" (leader)" if worker.leader else ""),
            f"{worker.info.pid} on {worker.info.host}",
            worker.running,
            worker.info.concurrency,
            formatting.relative(worker.info.silent_for),
            "all" if worker.info.queues is None else ",".join(worker.info.queues),
            *([",".join(worker.shards)] if worker.shards else []),
        ]
        for worker in found
    ]
    header = ["id", "state", "instance", "pid", "jobs", "slots", "heartbeat", "queues"]
    output.table([*header, "shards"] if found[0].shards else header, rows)
