"""What each page reads."""

from starlette.responses import Response

from onward import InvalidArgument
from onward.dashboard import charts
from onward.dashboard.visit import Visit

PAGE = 50
FILTERS = ("state", "task", "queue", "batch")


def overview(visit: Visit) -> Response:
    chosen = visit.given.get("range", charts.DEFAULT_RANGE)
    if chosen not in charts.RANGES:
        raise InvalidArgument(f"the range is one of {', '.join(charts.RANGES)}")
    health = visit.app.health()
    if health.status is None:
        # The first use of an app creates its tables; any other fault is raised here.
        visit.app.migrate()
        health = visit.app.health()
    periods = visit.app.activity(every=charts.RANGES[chosen])
    status = health.status or visit.app.status()
    findings = [finding for finding in health.findings if finding.level != "ok"]
    return visit.page(
        "overview.html",
        now=status.at,
        status=status,
        findings=sorted(findings, key=lambda finding: finding.level),
        charts=charts.draw(periods),
        ranges=charts.RANGES,
        chosen=chosen,
        database=visit.app.database,
    )


def queues(visit: Visit) -> Response:
    status = visit.app.status()
    return visit.page("queues.html", now=status.at, status=status)


def jobs(visit: Visit) -> Response:
    text, filters = visit.given.get("q"), visit.chosen(*FILTERS)
    found = visit.app.jobs.search(text, **filters, **visit.chosen("before"), limit=PAGE)
    same_id = int(text.lstrip("#")) if text and text.lstrip("#").isdecimal() else None
    return visit.page(
        "jobs.html",
        found=found,
        full=len(found.jobs) == PAGE,
        filters=filters,
        text=text,
        same_id=same_id,
        tasks=sorted(visit.app.tasks),
    )


def job(visit: Visit) -> Response:
    report = visit.app.explain(visit.id)
    return visit.page("job.html", now=report.at, report=report, job=report.job)


def failures(visit: Visit) -> Response:
    return visit.page("failures.html", found=visit.app.jobs.failures(**visit.chosen("before")))


def batches(visit: Visit) -> Response:
    stalled = visit.app.batches.stalled()
    only_stalled = visit.given.get("state") == "stalled"
    found = (
        stalled[:PAGE]
        if only_stalled
        else visit.app.batches.list(**visit.chosen("state", "parent", "before"), limit=PAGE)
    )
    return visit.page(
        "batches.html",
        batches=found,
        stalled={batch.id for batch in stalled},
        older=found[-1].id if len(found) == PAGE and not only_stalled else None,
    )


def batch(visit: Visit) -> Response:
    report = visit.app.explain(visit.app.batches.get(visit.id))
    members = visit.app.jobs.search(batch=visit.id, limit=10)
    return visit.page(
        "batch.html", now=report.at, report=report, batch=report.batch, members=members
    )


def workers(visit: Visit) -> Response:
    return visit.page("workers.html", workers=visit.app.workers.status())


def schedules(visit: Visit) -> Response:
    return visit.page("schedules.html", schedules=visit.app.schedules.list())


def not_found(visit: Visit) -> Response:
    return visit.error(404, "Not found", "There is no such page.")


ROUTES = {
    "/": overview,
    "/queues": queues,
    "/jobs": jobs,
    "/jobs/{id:int}": job,
    "/failures": failures,
    "/batches": batches,
    "/batches/{id:int}": batch,
    "/workers": workers,
    "/schedules": schedules,
}
