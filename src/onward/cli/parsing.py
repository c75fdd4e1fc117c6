"""Makes an argparse parser of a function's annotated parameters.

The standard library's parser, since every command and every worker pays for what is imported here.
"""

import argparse
import inspect
from collections.abc import Callable
from typing import Any, NoReturn, get_args, get_origin

from onward import OnwardError

Command = Callable[..., int | None]


class Misuse(OnwardError):
    """The command line makes no sense, which is exit status 2."""


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Misuse(f"{message}; see `{self.prog} --help`")


class Option:
    """In `Annotated`. It is named after its parameter, unless flags are given."""

    def __init__(self, *flags: str, metavar: str | None = None, help: str = "") -> None:
        self.flags, self.metavar, self.help = flags, metavar, help


class Argument(Option):
    """A positional parameter. It may be left out if it has a default, and repeated if a list."""


def parameters(command: Command) -> list[inspect.Parameter]:
    """All but the first, which is the target."""
    return list(inspect.signature(command).parameters.values())[1:]


def add_parameters(parser: argparse.ArgumentParser, command: Command) -> None:
    for parameter in parameters(command):
        name, default = parameter.name, parameter.default
        kind, option = get_args(parameter.annotation)
        if default is None:
            kind = get_args(kind)[0]
        is_list = get_origin(kind) is list
        settings: dict[str, Any] = {"help": option.help}
        if kind is not bool:
            settings |= {"type": get_args(kind)[0] if is_list else kind, "metavar": option.metavar}
        if isinstance(option, Argument):
            settings["nargs"] = "*" if is_list else "?" if default is None else None
            parser.add_argument(name, **settings)
            continue
        if default:
            settings["help"] += f" Default: {default}."
        settings["action"] = "store_true" if kind is bool else "append" if is_list else "store"
        flags = option.flags or [f"--{name.replace('_', '-')}"]
        # No default here, where it would overwrite what was given before the subcommand.
        parser.add_argument(*flags, dest=name, default=argparse.SUPPRESS, **settings)


def parse(parser: Parser, arguments: list[str]) -> dict[str, Any]:
    namespace, rest = parser.parse_known_args(arguments)
    given = vars(namespace)
    # argparse ends a repeated argument at the first option, as in `enqueue a=1 --wait b=2`.
    for parameter in parameters(given["command"]):
        kind, option = get_args(parameter.annotation)
        if isinstance(option, Argument) and isinstance(given.get(parameter.name), list):
            [convert] = get_args(get_args(kind)[0])
            while rest and not rest[0].startswith("-") and (convert is str or rest[0].isdecimal()):
                given[parameter.name].append(convert(rest.pop(0)))
    if rest:
        given["parser"].error(f"unexpected arguments: {' '.join(rest)}")
    return given
