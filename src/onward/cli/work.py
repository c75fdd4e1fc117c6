"""`onward worker`."""

import logging
import os
from typing import Annotated

import typer

from onward.cli.loading import load_app
from onward.cli.serve import LOOPBACK, serve_metrics
from onward.cli.target import Misuse
from onward.worker import settings


def worker(
    context: typer.Context,
    app: Annotated[
        str | None,
        typer.Argument(help="The app, as module:name. Default: ONWARD_APP.", metavar="APP"),
    ] = None,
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
    reload: Annotated[
        bool, typer.Option("--reload", help="Restart when a Python file changes. For development.")
    ] = False,
    metrics_port: Annotated[
        int | None,
        typer.Option(help="Serve Prometheus metrics here; further processes on the next ports."),
    ] = None,
    metrics_host: Annotated[str, typer.Option(help="The address for those metrics.")] = LOOPBACK,
) -> None:
    """Run jobs."""
    from onward.worker import logs, program, supervisor

    shared = context.find_root().params
    name = app or shared.get("app") or os.environ.get("ONWARD_APP")
    if not name:
        raise Misuse("name the app, as in `onward worker shop:app`, or set ONWARD_APP")
    if shared.get("url") or shared.get("schema"):
        raise Misuse("a worker uses its app's database; with App(), that is ONWARD_URL")
    level = logging.getLevelNamesMapping().get(log_level.strip().upper())
    if level is None:
        raise Misuse(f"--log-level is debug, info, warning or error, not {log_level!r}")
    if reload:
        from onward.cli import reload as reloading

        if reloading.RELOADED not in os.environ:
            logs.configure(level, log_json)
            raise typer.Exit(reloading.run())
    loaded = load_app(name)
    logs.configure(level, log_json)
    chosen = loaded.worker(
        queues=queues or None,
        concurrency=concurrency,
        instance_id=instance_id,
        grace=grace,
        burst=burst,
        lease=lease,
    )
    if metrics_port is not None and (processes is None or supervisor.SUPERVISION in os.environ):
        serve_metrics(loaded, metrics_host, range(metrics_port, metrics_port + (processes or 1)))
    raise typer.Exit(program.run(chosen, processes))
