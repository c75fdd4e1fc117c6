"""`onward dashboard` and `onward metrics`."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from onward import App, ConfigurationError
from onward.cli import output
from onward.cli.parsing import Argument, Misuse, Option
from onward.cli.target import Target

LOOPBACK = "127.0.0.1"
AppName = Annotated[str | None, Argument(metavar="APP", help="The app, as module:name.")]


@contextmanager
def extra(name: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise ConfigurationError(f"{error}: pip install 'onward[{name}]'") from None


def dashboard(
    target: Target,
    name: AppName = None,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but loopback needs a password.")
    ] = LOOPBACK,
    port: Annotated[int, Option(metavar="N", help="0 picks one.")] = 8200,
    password: Annotated[
        str | None,
        Option(
            metavar="TEXT", help="Better in ONWARD_DASHBOARD_PASSWORD, out of the process list."
        ),
    ] = None,
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="A host name to answer to.")
    ] = None,
    prefix: Annotated[
        str, Option(metavar="PATH", help="The path that a proxy in front strips.")
    ] = "",
    read_only: Annotated[bool, Option("--read-only", help="Refuse all changes.")] = False,
) -> None:
    """Serve the web dashboard."""
    import socket

    with extra("dashboard"):
        import uvicorn

        from onward.dashboard import Dashboard, guards, loopback_only

    password = os.environ.get("ONWARD_DASHBOARD_PASSWORD") if password is None else password
    if password is None and (allow_host or prefix or not guards.is_loopback(host)):
        raise Misuse(
            "a dashboard that other machines can reach needs a password: "
            "set ONWARD_DASHBOARD_PASSWORD"
        )
    target.app_name = name or target.app_name
    # As for a worker, the database that an app names is the right one even if it is new.
    app = target.load() if target.app_name and not target.url else target.open()
    app.migrate()
    served = Dashboard(
        app,
        password=password,
        authorize=loopback_only if password is None else None,
        read_only=read_only,
        allowed_hosts=[host, *(allow_host or [])],
    )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise ConfigurationError(f"cannot listen on {host}, port {port}: {error}") from None
    address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    target.say(f"The dashboard of {app.database} is at {address}", {"url": address})
    sys.stdout.flush()
    if not read_only:
        target.warn_of_hooks()
    logging.basicConfig()
    root = f"/{prefix.strip('/')}".rstrip("/")
    config = uvicorn.Config(served, log_level="warning", root_path=root, server_header=False)
    uvicorn.Server(config).run([listener])


def metrics(target: Target) -> None:
    """Print the queue's gauges for Prometheus."""
    with extra("prometheus"):
        from prometheus_client import CollectorRegistry, generate_latest

        from onward.integrations.prometheus import QueueCollector

    if target.as_json:
        raise Misuse("metrics are in Prometheus's format; `onward status --json` has the same")
    registry = CollectorRegistry()
    registry.register(QueueCollector(target.open()))
    output.line(generate_latest(registry).decode())


def serve_metrics(app: App, host: str, ports: range) -> None:
    """On the first free port, so that each of several processes gets its own."""
    with extra("prometheus"):
        from prometheus_client import start_http_server

        from onward.integrations.prometheus import instrument

    instrument(app)
    for port in ports:
        try:
            server, _ = start_http_server(port, host)
        except (OSError, OverflowError) as error:
            reason = str(error)
        else:
            log = logging.getLogger("onward.worker")
            return log.info("serving metrics on %s, port %d", host, server.server_port)
    raise ConfigurationError(f"cannot serve metrics on {host}, port {ports[0]}: {reason}")
