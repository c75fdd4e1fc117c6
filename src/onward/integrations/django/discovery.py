"""Finds a project's tasks. A worker runs only those, and never imports what a job names."""

import pkgutil
import sys
from collections.abc import Iterable
from importlib import import_module
from types import ModuleType

from django.apps import apps
from django.conf import settings
from django.tasks import Task
from django.urls import get_resolver
from django.utils.module_loading import module_has_submodule


def find_tasks(imports: Iterable[str]) -> list[Task]:
    """The tasks in each app's `tasks`, in `imports`, and in whatever the URLs or apps import."""
    names = [
        f"{config.name}.tasks"
        for config in apps.get_app_configs()
        if module_has_submodule(config.module, "tasks")
    ]
    for name in [*names, *imports]:
        _import_all(name)
    if getattr(settings, "ROOT_URLCONF", None):
        get_resolver().url_patterns  # noqa: B018 - Reading them imports the views.
    # By type(), since isinstance() would evaluate Django's lazy objects.
    return [
        value
        for module in list(sys.modules.values())
        if type(module) is ModuleType
        for value in list(vars(module).values())
        if issubclass(type(value), Task)
    ]


def _import_all(name: str) -> None:
    for inner in pkgutil.iter_modules(getattr(import_module(name), "__path__", [])):
        if inner.name not in ("__main__", "tests", "conftest") and not inner.name.startswith(
            "test_"
        ):
            _import_all(f"{name}.{inner.name}")
