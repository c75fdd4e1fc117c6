"""The options that every command shares: which queue, and whether to print JSON."""

import os
import sys
from contextlib import redirect_stdout
from typing import Annotated, Any

from onward import App, ConfigurationError, OnwardError
from onward.cli import output
from onward.cli.loading import load_app
from onward.cli.parsing import Misuse, Option

Yes = Annotated[bool, Option("--yes", "-y", help="Do not ask.")]


def shared_options(
    target: "Target",
    app: Annotated[
        str | None, Option(metavar="APP", help="The app, as module:name. Changes pass its hooks.")
    ] = None,
    url: Annotated[str | None, Option(metavar="URL", help="The database.")] = None,
    schema: Annotated[str | None, Option(metavar="NAME", help="The PostgreSQL schema.")] = None,
    json: Annotated[bool, Option(help="Print JSON.")] = False,
) -> None:
    """They may stand before or after the command."""


class Target:
    def __init__(self, given: dict[str, Any]) -> None:
        for name in "app", "url", "schema":
            # Most likely an unset variable, and falling back might pick another database.
            if given.get(name) == "":
                raise Misuse(f"--{name} is empty")
        self.given = given
        self.as_json: bool = given.get("json", False)
        #: The app's `module:name`, if one was given.
        self.app_name: str | None = given.get("app") or os.environ.get("ONWARD_APP")
        self.url: str | None = given.get("url")
        self.loaded: App | None = None

    def find(self) -> App:
        schema = self.given.get("schema")
        if not self.app_name:
            if url := self.url or os.environ.get("ONWARD_URL"):
                return App(url, schema=schema or "public")
            raise Misuse("name the queue with --app or --url, or set ONWARD_APP or ONWARD_URL")
        if "://" in self.app_name:
            raise Misuse("the app is written like shop:app; give a database's URL with --url")
        app = load_app(self.app_name)
        if self.url:
            app.configure(self.url, schema=schema)
        elif schema:
            raise Misuse("--schema goes with --url; the app has chosen its own")
        return app

    def load(self) -> App:
        """The app, whose first use creates the tables."""
        # What a module prints as it is imported is no part of the answer.
        with redirect_stdout(sys.stderr):
            self.loaded = self.find()
        return self.loaded

    def open(self) -> App:
        """The app, if its queue exists. A mistyped path must not become an empty queue."""
        app = self.load()
        if not app.stored_format():
            raise ConfigurationError(
                f"there is no queue at {app.database}; check the URL, "
                "or create the tables with `onward migrate`"
            )
        return app

    def warn_of_hooks(self) -> None:
        if not self.app_name:
            output.note("note: without --app, any hooks that the application has do not run")

    def say(self, message: str, data: object) -> None:
        if self.as_json:
            output.json(data)
        else:
            output.line(message)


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
        raise OnwardError("nothing was changed")
