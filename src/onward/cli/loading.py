"""Finds the app that a command names."""

import importlib
import os
import sys

from onward.app import App
from onward.errors import ConfigurationError


def load_app(target: str) -> App:
    """The app at `module:name`. The module may be a path, and a sole app needs no name."""
    module_name, _, attribute = target.strip().partition(":")
    module_name = os.path.normpath(module_name).removesuffix(".py")
    if os.path.isabs(module_name) or module_name.startswith(".."):
        folder, module_name = os.path.split(os.path.abspath(module_name))
        sys.path.insert(0, folder)
    module_name = module_name.replace(os.sep, ".")
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    if not module_name.strip("."):
        raise ConfigurationError(f"{target!r} names no module; write it like shop:app")
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        # A module that the app itself fails to import deserves its traceback.
        if not f"{module_name}.".startswith(f"{error.name}."):
            raise
        raise ConfigurationError(
            f"cannot import {module_name!r} from {os.getcwd()}; name the app like shop:app"
        ) from None

    apps = {name: value for name, value in vars(module).items() if isinstance(value, App)}
    app: object = module
    for name in attribute.split("."):
        app = getattr(app, name, None)
    if not attribute and len(set(apps.values())) == 1:
        [app] = set(apps.values())
    if not isinstance(app, App):
        found = ", ".join(f"{module_name}:{name}" for name in apps) or "none"
        raise ConfigurationError(
            f"{target!r} does not name one onward.App; the module has: {found}"
        )
    app._client.imports.append(module_name)
    return app
