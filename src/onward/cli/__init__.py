"""The `onward` command."""

import sys
from typing import NoReturn

import typer

from onward import OnwardError, wording
from onward.cli import batches, changes, jobs, queues, serve, show, status, work
from onward.cli.target import Target, command

# Plain help, since loading Rich would double the time that it takes.
cli = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@cli.callback(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@command
def describe(target: Target) -> None:
    """Background jobs that live in your application's own database.

    Name the app with --app or ONWARD_APP, or its database with --url or ONWARD_URL.
    """
    if target.context.invoked_subcommand is None:
        typer.echo(target.context.get_help())


cli.command()(work.worker)
for function in (
    serve.dashboard,
    status.status,
    status.doctor,
    jobs.jobs,
    jobs.failures,
    show.show,
    changes.enqueue,
    changes.retry,
    changes.cancel,
    changes.delete,
    status.workers,
    serve.metrics,
    status.migrate,
):
    cli.command()(function)
cli.add_typer(queues.queues, name="queues")
cli.add_typer(batches.batches, name="batches")
cli.add_typer(queues.schedules, name="schedules")


def main(arguments: list[str] | None = None, prog_name: str = "onward") -> NoReturn:
    """Exits with 0, with 1 if the command failed, or with 2 if it was misused."""
    try:
        sys.exit(cli(arguments, prog_name=prog_name, standalone_mode=False) or 0)
    except OnwardError as error:
        _fail(str(error), 1)
    except typer.TyperException as error:
        _fail(error.format_message(), error.exit_code)
    except typer.Abort:
        _fail("nothing was changed", 1)


def _fail(message: str, code: int) -> NoReturn:
    print(f"error: {wording.one_line(message, 2_000)}", file=sys.stderr)
    sys.exit(code)
