"""What each form changes. Those that cannot be undone, or touch many jobs, are planned first."""

import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from starlette.responses import Response

from onward import Change, ChangeNotFound, DatabaseError, InvalidArgument, OnwardError
from onward.dashboard.context import RequestContext
from onward.dashboard.pages.changes import origin
from onward.dashboard.pages.job import send_message
from onward.dashboard.pages.jobs import chosen_filters

log = logging.getLogger("onward.dashboard")


def perform(action: Callable[[RequestContext], Response], context: RequestContext) -> Response:
    try:
        return action(context)
    except OnwardError as error:
        codes = {LookupError: 404, InvalidArgument: 400, DatabaseError: 503}
        code = next((code for kind, code in codes.items() if isinstance(error, kind)), 409)
        return context.error(code, "That did not work", str(error))
    except Exception as error:
        # Most likely a hook of the app, whose reason the operator should see.
        log.exception("a change from the dashboard failed")
        return context.error(500, "That did not work", f"{type(error).__name__}: {error}")


def plan_jobs(action: str, context: RequestContext) -> Response:
    filters = chosen_filters(context)
    if not filters.get("state"):
        raise InvalidArgument("this needs a state")
    return _ask(context, context.app.changes.plan(action, **filters))


def plan_cancel_waiting(context: RequestContext) -> Response:
    filters = chosen_filters(context)
    filters["state"] = "waiting"
    return _ask(context, context.app.changes.plan("cancel", **filters))


def plan_job(action: str, context: RequestContext) -> Response:
    return _ask(context, context.app.changes.plan(action, ids=[context.id]))


def plan_batch(action: str, context: RequestContext) -> Response:
    return _ask(context, context.app.changes.plan_batch(action, context.id))


def _ask(context: RequestContext, change: Change) -> Response:
    return context.redirect("", f"/changes/{change.id}", **context.pick("from"))


def apply_change(context: RequestContext) -> Response:
    return _report(context, context.app.changes.apply(context.request.path_params["key"]))


def _report(context: RequestContext, change: Change) -> Response:
    path, query = origin(context, change)
    if change.action == "delete" and change.result:
        if change.job_id and change.result.changed:
            path = "/jobs"
        elif change.result.batch_outcome in ("is deleted", "had been deleted"):
            path = "/batches"
    return context.redirect(change.summary, path, **query)


def retry_job(context: RequestContext) -> Response:
    """No confirmation. A job that has run since its page was drawn is left alone."""
    app, job = context.app, context.app.jobs.get(context.id)
    # Only the job's shard, since looking a key up in all fails while any is down.
    changes = (app.shards.only(job.shard) if app.shards and job.shard else app).changes
    key = None
    if drawn := context.params.get("drawn"):
        key = f"retry {job.id} {drawn}"
        with suppress(ChangeNotFound):
            return _report(context, changes.apply(key))
        moment = job.finished_at or job.started_at
        if moment and moment.timestamp() > _number(drawn):
            notice = f"Job {job.id} has changed since its page was drawn, so it was not retried."
            return context.redirect(notice, f"/jobs/{job.id}")
    return _report(context, changes.apply(changes.plan("retry", ids=[job], key=key)))


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InvalidArgument(f"{text!r} is not a number") from None


def run_schedule(context: RequestContext) -> Response:
    name = context.params.get("name", "")
    job = context.app.schedules.run(name, **context.pick("key"))
    done = "already has the unfinished" if job.duplicate else "has enqueued"
    return context.redirect(f"The schedule {name} {done} job {job.id}.", "/schedules")


def set_queue_paused(pause: bool, context: RequestContext) -> Response:
    name, queues = context.params.get("name", ""), context.app.queues
    (queues.pause if pause else queues.resume)(name)
    return context.redirect(f"The queue {name} is {'paused' if pause else 'resumed'}.", "/queues")


def set_schedule_paused(pause: bool, context: RequestContext) -> Response:
    name, schedules = context.params.get("name", ""), context.app.schedules
    (schedules.pause if pause else schedules.resume)(name)
    return context.redirect(
        f"The schedule {name} is {'paused' if pause else 'resumed'}.", "/schedules"
    )


ROUTES: dict[str, Callable[[RequestContext], Response]] = {
    "/changes/{key}": apply_change,
    "/jobs/retry": partial(plan_jobs, "retry"),
    "/jobs/cancel": partial(plan_jobs, "cancel"),
    "/jobs/cancel-waiting": plan_cancel_waiting,
    "/jobs/delete": partial(plan_jobs, "delete"),
    "/jobs/{id:int}/retry": retry_job,
    "/jobs/{id:int}/cancel": partial(plan_job, "cancel"),
    "/jobs/{id:int}/delete": partial(plan_job, "delete"),
    "/jobs/{id:int}/send": send_message,
    "/queues/pause": partial(set_queue_paused, True),
    "/queues/resume": partial(set_queue_paused, False),
    "/schedules/pause": partial(set_schedule_paused, True),
    "/schedules/resume": partial(set_schedule_paused, False),
    "/schedules/run": run_schedule,
    "/batches/{id:int}/seal": partial(plan_batch, "seal"),
    "/batches/{id:int}/cancel": partial(plan_batch, "cancel"),
    "/batches/{id:int}/delete": partial(plan_batch, "delete"),
}
