"""Onward as a backend for `django.tasks`.

INSTALLED_APPS = [..., "onward.integrations.django"]
TASKS = {"default": {"BACKEND": "onward.integrations.django.OnwardBackend"}}
"""

from onward.integrations.django.backend import OnwardBackend, bind, get_app
from onward.integrations.django.options import options

__all__ = ["OnwardBackend", "bind", "get_app", "options"]
