"""`onward dashboard`."""

import logging
import os
import sys
from typing import Any

from click import UsageError, argument, option

from onward import ConfigurationError
from onward.cli import output
from onward.cli.parsing import command
from onward.cli.target import HOOKS, Target, needs_extra


@command
@argument("name", metavar="[APP]", required=False)
@option("--host", default="127.0.0.1", metavar="ADDRESS", help="Any but loopback needs a password.")
@option("--port", default=8200, metavar="N", help="0 picks one.")
@option("--password", help="Better in ONWARD_DASHBOARD_PASSWORD, out of the process list.")
@option("--allow-host", multiple=True, metavar="NAME", help="A host name to answer to.")
@option("--prefix", default="", metavar="PATH", help="The path that a proxy in front strips.")
@option("--read-only", is_flag=True, help="Refuse all changes.")
def dashboard(
    target: Target,
    name: str | None,
    host: str,
    port: int,
    password: str | None,
    allow_host: tuple[str, ...],
    prefix: str,
    read_only: bool,
) -> None:
    """Serve the web dashboard. APP is written as module:name."""
    import secrets
    import socket

    from onward.cli import accounts

    with needs_extra("dashboard"):
        import uvicorn

        from onward.dashboard import Dashboard, is_loopback, loopback_only

    password = os.environ.get("ONWARD_DASHBOARD_PASSWORD") if password is None else password
    if password is None and (allow_host or prefix or not is_loopback(host)):
        raise UsageError(
            "a dashboard that other machines can reach needs a password: "
            "set ONWARD_DASHBOARD_PASSWORD"
        )
    # Where one account cannot be told from another, only a password keeps the others out.
    if password is None and not accounts.is_supported():
        password = secrets.token_urlsafe(16)
        output.note(f"Sign in with any user name, and the password {password}")
    target.app_name = name or target.app_name
    # As for a worker, the database that an app names is the right one even if it is new.
    app = target.load() if target.app_name and not (target.url or read_only) else target.open()
    if not read_only:
        app.status()  # Creates the tables. Unlike `migrate`, it refuses if they were dropped.

    def would_skip_hooks() -> bool:
        if refusal := target.refusal(*HOOKS):
            output.note(f"The dashboard makes no changes: {refusal}")
        return bool(refusal)

    def is_own_account(request: Any) -> bool:
        if accounts.owner_of(request.client, request.scope["server"]) in (0, os.geteuid()):
            return True
        output.note("Refused another account. To let others in, set ONWARD_DASHBOARD_PASSWORD.")
        return False

    def authorize(request: Any) -> bool:
        if password is None and not (loopback_only(request) and is_own_account(request)):
            return False
        # Asked again, since the app may have gained its hooks after the dashboard started.
        return read_only or request.method != "POST" or not would_skip_hooks()

    read_only = read_only or would_skip_hooks()
    hosts = [host, *allow_host]
    served = Dashboard(
        app, password=password, authorize=authorize, read_only=read_only, allowed_hosts=hosts
    )
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise ConfigurationError(f"cannot listen on {host}, port {port}: {error}") from None
    address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    target.say(f"The dashboard of {app.database} is at {address}", {"url": address})
    sys.stdout.flush()
    logging.basicConfig()
    root = f"/{prefix.strip('/')}".rstrip("/")
    config = uvicorn.Config(served, log_level="warning", root_path=root, server_header=False)
    uvicorn.Server(config).run([listener])
