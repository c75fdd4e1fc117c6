"""`onward worker`."""

import logging
from typing import Annotated

import typer

from onward.cli.loading import load_app
from onward.errors import InvalidArgument
from onward.worker import settings


def worker(
    app: Annotated[str, typer.Argument(help="The app, as module:name.", metavar="APP")],
    queues: Annotated[
        list[str] | None, typer.Option(help="Queues to serve, with commas between. Default: all.")
    ] = None,
    concurrency: Annotated[
        int, typer.Option(help="Jobs at once in each process.")
    ] = settings.CONCURRENCY,
    processes: Annotated[
        int | None, typer.Option(help="Run this many processes, and replace any that dies.")
    ] = None,
    instance_id: Annotated[
        str | None, typer.Option(help="Default: ONWARD_INSTANCE_ID, DYNO, or the host name.")
    ] = None,
    grace: Annotated[
        float, typer.Option(help="Seconds that running jobs get at shutdown.")
    ] = settings.GRACE,
    burst: Annotated[
        bool, typer.Option("--burst", help="Exit when nothing is left to run now.")
    ] = False,
    lease: Annotated[
        float, typer.Option(help="Seconds without a heartbeat after which it counts as dead.")
    ] = settings.LEASE,
    log_level: Annotated[str, typer.Option(help="debug, info, warning or error.")] = "info",
    log_json: Annotated[
        bool, typer.Option("--log-json", help="Log one JSON object a line.")
    ] = False,
) -> None:
    """Run jobs."""
    from onward.worker import logs, program

    level = logging.getLevelNamesMapping().get(log_level.strip().upper())
    if level is None:
        raise InvalidArgument(f"--log-level is debug, info, warning or error, not {log_level!r}")
    loaded = load_app(app)
    logs.configure(level, log_json)
    chosen = loaded.worker(
        queues=queues or None,
        concurrency=concurrency,
        instance_id=instance_id,
        grace=grace,
        burst=burst,
        lease=lease,
    )
    raise typer.Exit(program.run(chosen, processes))
