"""The `onward` command."""

import sys

import typer

from onward.cli import work
from onward.errors import OnwardError

cli = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
cli.command()(work.worker)


@cli.callback()
def describe() -> None:
    """Background jobs that live in your application's own database."""


def main() -> None:
    try:
        cli(prog_name="onward")
    except OnwardError as error:
        sys.exit(f"error: {error}")
