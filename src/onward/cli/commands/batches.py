"""`onward batches`."""

from click import argument, option

import onward
from onward.cli import as_json, asking, output, parsing
from onward.cli.commands.show import Related, print_related
from onward.cli.output import Tag
from onward.cli.parsing import command, listing
from onward.cli.target import Target

COUNTS = ["total", "pending", "succeeded", "failed", "cancelled"]
id_argument = argument("batch_id", type=int, metavar="ID")


@command
@option("--after", type=int, metavar="ID", help="Only newer ones.")
@parsing.limit_option
def stalled(target: Target, after: int | None, limit: int) -> None:
    """List the batches that were left unsealed, oldest first."""
    found = target.open_to_read().batches.stalled(after=after, limit=limit)
    _print(target, found, {batch.id for batch in found}, "No batch is stalled.")
    if found and len(found) == limit and not target.wants_json:
        output.note(f"There may be more: --after {found[-1].id}")


@command
@id_argument
def show(target: Target, batch_id: int) -> None:
    """Show a batch, with what it waits for and what waits for it."""
    app = target.open()
    report = app.explain(app.batches.get(batch_id))
    related: dict[str, tuple[str, Related]] = {
        "children": ("Nested batches", report.children),
        "awaits": ("Waits for", report.awaits),
        "callback_jobs": ("Callback jobs", report.callback_jobs),
        "dependants": ("Followed by", report.dependants),
    }
    [totals] = app.batches.totals([batch_id])
    if target.wants_json:
        lists = {key: list(map(as_json.related, items)) for key, (_, items) in related.items()}
        rest = {"stalled": report.stalled, "callbacks": report.callbacks, "totals": totals}
        return output.json(as_json.encode(report.batch) | rest | lists)
    _print(target, [report.batch], {batch_id} if report.stalled else set(), "")
    if totals.nested:
        output.heading("Jobs, with those of nested batches")
        output.table(COUNTS, [[getattr(totals, name) for name in COUNTS]], indent=2)
    if report.callbacks:
        output.heading("Callbacks")
        output.table([], list(report.callbacks.items()), indent=2)
    for title, items in related.values():
        print_related(title, items)


@command
@id_argument
@parsing.yes_option
def seal(target: Target, batch_id: int, yes: bool) -> None:
    """Declare a batch fully filled, so that it can finish."""
    _change(target, "seal", batch_id, yes)


@command
@id_argument
@parsing.yes_option
def cancel(target: Target, batch_id: int, yes: bool) -> None:
    """Cancel a batch's unfinished jobs. It then runs on_failure."""
    _change(target, "cancel", batch_id, yes)


@command
@id_argument
@parsing.yes_option
def delete(target: Target, batch_id: int, yes: bool) -> None:
    """Delete a batch with its jobs. Its own callbacks do not run."""
    app = target.open("delete")
    data = as_json.encode(app.batches.get(batch_id))
    change = app.changes.plan_batch("delete", batch_id)
    if not yes:
        asking.ask(change)
    result, summary = asking.apply(target, change)
    if result.batch_outcome != "is deleted":
        raise onward.InvalidState(summary)
    target.say(summary, data)


def _change(target: Target, action: str, batch_id: int, yes: bool) -> None:
    app = target.open(action)
    change = app.changes.plan_batch(action, batch_id)
    if not yes and asking.is_interactive():
        asking.ask(change)
    _, summary = asking.apply(target, change)
    target.say(summary, app.batches.get(batch_id))


@listing(stalled, show, seal, cancel, delete)
@parsing.state_option(["open", "sealed", "finished"])
@parsing.before_option
@parsing.limit_option
def batches(target: Target, state: str | None, before: int | None, limit: int) -> None:
    """List, show, seal, cancel and delete batches."""
    app = target.open_to_read()
    found = app.batches.list(state=state, before=before, limit=limit)
    _print(target, found, {batch.id for batch in app.batches.stalled()}, "No batches found.")
    if found and len(found) == limit and not target.wants_json:
        output.note(f"There may be more: --before {found[-1].id}")


def _print(target: Target, found: "list[onward.Batch]", stalled: set[int], if_none: str) -> None:
    if target.wants_json or not found:
        data = [as_json.encode(batch) | {"stalled": batch.id in stalled} for batch in found]
        return target.say(if_none, data)
    rows = [
        [
            batch.id,
            Tag("stalled" if batch.id in stalled else batch.outcome or batch.state),
            *(getattr(batch, name) for name in COUNTS),
            output.ago(batch.touched_at),
            batch.name or "",
        ]
        for batch in found
    ]
    output.table(["id", "state", *COUNTS, "touched", "name"], rows)
