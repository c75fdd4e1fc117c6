"""STORE_DATABASE is the entry of DATABASES as JSON, and STORE_SETTINGS any further settings."""

import json
import os

SECRET_KEY = "for tests"
ROOT_URLCONF = "store.urls"
ALLOWED_HOSTS = ["testserver"]
LOGGING_CONFIG = None
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "onward.integrations.django",
    "store",
]
SESSION_ENGINE = "django.contrib.sessions.backends.signed_cookies"
MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
]
DATABASES = {"default": json.loads(os.environ.get("STORE_DATABASE", "{}"))}
TASKS = {
    "default": {
        "BACKEND": "onward.integrations.django.OnwardBackend",
        "QUEUES": ["default", "mail"],
        "OPTIONS": {"imports": ["store.elsewhere"]},
    },
    "immediate": {"BACKEND": "django.tasks.backends.immediate.ImmediateBackend"},
}
globals().update(json.loads(os.environ.get("STORE_SETTINGS", "{}")))
