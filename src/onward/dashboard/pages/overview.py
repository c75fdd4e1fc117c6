"""The pages that say how things stand: Overview, Queues and Tasks."""

from time import monotonic
from typing import Any
from weakref import WeakKeyDictionary

from starlette.responses import Response

from onward import App, InvalidArgument
from onward.dashboard import charts
from onward.dashboard.context import RequestContext

#: Sampling a large queue slows its workers, so all refreshes share one sample for this long.
SAMPLE_LASTS = 5.0
_sampled: WeakKeyDictionary[App, dict[str, tuple[float, dict[str, Any]]]] = WeakKeyDictionary()


def _chosen_range(context: RequestContext) -> str:
    chosen = context.params.get("range", charts.DEFAULT_RANGE)
    if chosen not in charts.RANGES:
        raise InvalidArgument(f"the range is one of {', '.join(charts.RANGES)}")
    return chosen


def overview(context: RequestContext) -> Response:
    app, chosen = context.app, _chosen_range(context)
    kept = _sampled.setdefault(app, {})
    until, shown = kept.get(chosen, (0.0, {}))
    if context.is_refresh and monotonic() < until:
        app.workers.list()  # The page is live only if the database still answers.
    else:
        shown = _read_overview(app, chosen)
        is_sampled = not all(count.exact for count in shown["status"].counts.values())
        kept[chosen] = (monotonic() + SAMPLE_LASTS if is_sampled else 0.0), shown
    return context.page("overview.html", ranges=charts.RANGES, chosen=chosen, **shown)


def _read_overview(app: App, chosen: str) -> dict[str, Any]:
    health = app.health()
    if health.status is None:
        # The first use of an app creates its tables; any other fault is raised here.
        app.status()
        health = app.health()
    periods = app.activity(every=charts.RANGES[chosen], periods=charts.BARS)
    status = health.status or app.status()
    findings = [finding for finding in health.findings if finding.level != "ok"]
    # The first findings are about missing shards, each of which has a banner already.
    del findings[: len(app.shards.absent if app.shards else ())]
    return {
        "now": status.at,
        "status": status,
        "findings": sorted(findings, key=lambda finding: finding.level),
        "charts": charts.draw(periods),
        "database": app.database,
    }


def queues(context: RequestContext) -> Response:
    status = context.app.status()
    return context.page("queues.html", now=status.at, status=status)


def tasks(context: RequestContext) -> Response:
    chosen = _chosen_range(context)
    stats = context.app.task_stats(over=charts.RANGES[chosen] * charts.BARS)
    return context.page(
        "tasks.html",
        # By name, so that no row changes its place.
        stats=sorted(stats, key=lambda it: it.task),
        sampled=not all(it.succeeded.exact and it.failed.exact for it in stats),
        idle=sorted(context.app.tasks.keys() - {it.task for it in stats}),
        ranges=charts.RANGES,
        chosen=chosen,
    )


ROUTES = {"/": overview, "/queues": queues, "/tasks": tasks}
