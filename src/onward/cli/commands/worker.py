"""`onward worker`."""

import logging
import os
import sys
from contextlib import ExitStack
from typing import Any

from click import UsageError, argument, option

import onward
from onward.cli import reloader
from onward.cli.commands.metrics import serve_metrics
from onward.cli.parsing import command, completing
from onward.cli.target import Target


@command
@argument("name", metavar="[APP]", required=False)
@option("--queues", multiple=True, metavar="A,B", help="The queues to serve, if not all.")
@option("--concurrency", default=16, metavar="N", help="Jobs at once in each process.")
@option("--processes", default=1, metavar="N", help="Processes. One that dies is replaced.")
@option("--max-jobs", type=int, metavar="N", help="Replace a process after so many jobs.")
@option("--max-memory", metavar="SIZE", help="Replace a process that is larger, such as 500MB.")
@option("--instance-id", metavar="ID", help="If not ONWARD_INSTANCE_ID, DYNO or the host name.")
@option("--grace", default=25.0, metavar="SECONDS", help="What running jobs get at shutdown.")
@option("--burst", is_flag=True, help="Exit when nothing is left to run now.")
@option("--lease", default=60.0, metavar="SECONDS", help="The silence that counts as dead.")
@option(
    "--log-level",
    default="info",
    metavar="LEVEL",
    help="debug, info, warning or error.",
    shell_complete=completing(["debug", "info", "warning", "error"]),
)
@option("--log-json", is_flag=True, help="Log one JSON object a line.")
@option("--reload", is_flag=True, help="Restart when a Python file changes. For development.")
@option("--metrics-port", type=int, metavar="N", help="Serve metrics, a port a process from N.")
@option("--metrics-host", default="127.0.0.1", metavar="ADDRESS", help="Where to serve them.")
def worker(
    target: Target,
    name: str | None,
    queues: tuple[str, ...],
    processes: int,
    log_level: str,
    log_json: bool,
    reload: bool,
    metrics_port: int | None,
    metrics_host: str,
    **settings: Any,
) -> int:
    """Run jobs. APP is written as module:name."""
    target.app_name = name or target.app_name
    if not target.app_name:
        raise UsageError("name the app, as in `onward worker shop:app`, or set ONWARD_APP")
    level = logging.getLevelNamesMapping().get(log_level.strip().upper())
    if level is None:
        raise UsageError(f"--log-level is debug, info, warning or error, not {log_level!r}")
    log_json = log_json or target.wants_json
    if reload and reloader.RELOADED not in os.environ:
        onward.configure_logging(level, log_json)
        return reloader.watch()
    if reload:
        reloader.stop_with_parent()
        settings["grace"] = min(settings["grace"], reloader.GRACE)

    ports = ExitStack()

    def make_worker() -> Any:
        app = target.find()
        if metrics_port is not None:
            choice = range(metrics_port, metrics_port + processes)
            ports.callback(serve_metrics(app, metrics_host, choice))
        return app.worker(queues=queues or None, **settings)

    # A supervisor starts this program again with its arguments. If the command was called from
    # code, as by Django's `call_command`, that would repeat the whole program.
    supervised = processes if "worker" in sys.argv else None
    code = onward.run_worker(
        make_worker,
        processes=supervised,
        log_level=level,
        log_json=log_json,
        before_overlap=ports.close,
    )
    if reload and code:
        logging.getLogger("onward.worker").warning("the worker starts again when a file changes")
    return code
