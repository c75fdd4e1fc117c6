"""The options that every command shares: which queue, and whether to print JSON."""

import functools
import inspect
import logging
import os
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Annotated, Any

import typer

from onward import App, ConfigurationError, OnwardError
from onward.cli import output
from onward.cli.loading import load_app

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]

_SHARED = {
    "app": Annotated[
        str | None,
        typer.Option(
            "--app", metavar="APP", help="The app, as module:name. Changes then pass its hooks."
        ),
    ],
    "url": Annotated[str | None, typer.Option("--url", metavar="URL", help="The database.")],
    "schema": Annotated[
        str | None, typer.Option("--schema", metavar="NAME", help="The PostgreSQL schema.")
    ],
    "as_json": Annotated[bool, typer.Option("--json", help="Print JSON.")],
}


class Misuse(typer.TyperException):
    exit_code = 2


class Target:
    def __init__(self, context: typer.Context) -> None:
        self.context = context
        self.as_json = bool(self._option("as_json"))
        #: The app's `module:name`, if one was given.
        self.app_name: str | None = self._option("app") or os.environ.get("ONWARD_APP") or None
        self.url: str | None = self._option("url")
        #: Whether the app has been imported. A fault before that deserves its traceback.
        self.loaded = False

    def _option(self, name: str) -> Any:
        """Given after the command, or anywhere before it."""
        context: Any = self.context
        while context.params.get(name) in (None, False) and context.parent is not None:
            context = context.parent
        value = context.params.get(name)
        if value == "":
            # Most likely an unset variable, and falling back might pick another database.
            raise Misuse(f"--{name} is empty")
        return value

    def load(self) -> App:
        """The app, whose first use creates the tables."""
        schema = self._option("schema")
        url = self.url or os.environ.get("ONWARD_URL")
        if self.app_name:
            with redirect_stdout(sys.stderr):
                app = load_app(self.app_name)
            if self.url:
                app.configure(self.url, schema=schema)
            elif schema:
                raise Misuse("--schema goes with --url; the app has chosen its own")
        elif url:
            app = App(url, schema=schema or "public")
        else:
            raise Misuse("name the queue with --app or --url, or set ONWARD_APP or ONWARD_URL")
        self.loaded = True
        self.context.call_on_close(app.close)
        return app

    def open(self) -> App:
        """The app, if its queue exists. A mistyped path must not become an empty queue."""
        app = self.load()
        if not app.stored_format():
            raise ConfigurationError(
                f"there is no queue at {app.database}; check the URL, "
                "or create the tables with `onward migrate`"
            )
        return app

    def say(self, message: str, data: object) -> None:
        if self.as_json:
            output.json(data)
        else:
            output.line(message)


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Gives a command the shared options, and passes them to it as its first argument."""

    @functools.wraps(function)
    def run(context: typer.Context, **options: Any) -> None:
        # The error that ends the retries says all that they would log.
        logging.getLogger("onward.database").addHandler(logging.NullHandler())
        target = Target(context)
        try:
            function(target, **{k: v for k, v in options.items() if k not in _SHARED})
        except (OnwardError, typer.TyperException, typer.Exit, typer.Abort, BrokenPipeError):
            raise
        except Exception as error:
            if not target.loaded or os.environ.get("ONWARD_TRACEBACK"):
                raise
            hint = "(ONWARD_TRACEBACK=1 shows where)"
            raise OnwardError(f"{type(error).__name__}: {error} {hint}") from error

    keyword = inspect.Parameter.KEYWORD_ONLY
    _, *own = inspect.signature(function).parameters.values()
    parameters = [
        inspect.Parameter("context", keyword, annotation=typer.Context),
        *(parameter.replace(kind=keyword) for parameter in own),
        *(
            inspect.Parameter(name, keyword, annotation=kind, default=None)
            for name, kind in _SHARED.items()
        ),
    ]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def confirm(question: str, yes: bool) -> None:
    if yes:
        return
    print(f"{output.clean(question)} [y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline()
    if not sys.stdin.isatty() or not answer:
        print(file=sys.stderr)
    if not answer:
        raise OnwardError("nothing was changed, since nobody answered; pass --yes")
    if answer.strip().lower() not in ("y", "yes"):
        raise typer.Abort
