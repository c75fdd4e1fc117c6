"""The `onward` command."""

import atexit
import gc
import sys
from typing import NoReturn


def main(arguments: list[str] | None = None, prog_name: str = "onward") -> NoReturn:
    """Exits with 0, with 1 if the command failed, or with 2 if it was misused."""
    if arguments is None:
        # This process is the command. Most of a short one is importing and exiting, and searching
        # the modules for garbage would add a fifth to that.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    from onward.cli import commands

    sys.exit(commands.execute(sys.argv[1:] if arguments is None else arguments, prog_name))
