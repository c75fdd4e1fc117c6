"""`onward secret-keys`."""

from click import UsageError

from onward import formatting
from onward.cli import output
from onward.cli.parsing import command
from onward.cli.target import Target


@command
def secret_keys(target: Target) -> None:
    """Show what still needs each secret key. It reads every job."""
    keys = target.open().secret_keys()
    if not keys:
        raise UsageError("there are no keys; name the app with --app, or set ONWARD_SECRET_KEYS")
    if target.wants_json:
        return output.json([vars(key) | {"in_use": key.in_use} for key in keys])
    rows = [
        [
            str(position),
            key.id,
            "encrypts" if key.current else "still needed" if key.in_use else "may go",
            *map(
                formatting.number,
                (key.unfinished_jobs, key.finished_jobs, key.schedules, key.batches),
            ),
        ]
        for position, key in enumerate(keys, 1)
    ]
    output.table(["key", "id", "state", "unfinished", "finished", "schedules", "batches"], rows)
