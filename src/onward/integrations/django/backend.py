"""The backend that Django's TASKS setting names."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from typing import Any

from django.core.checks import CheckMessage
from django.db import DEFAULT_DB_ALIAS
from django.tasks import DEFAULT_TASK_BACKEND_ALIAS, Task, TaskResult, task_backends
from django.tasks.backends.base import BaseTaskBackend
from django.tasks.exceptions import InvalidTask, InvalidTaskBackend, TaskResultDoesNotExist
from django.tasks.signals import task_enqueued
from django.utils import timezone

from onward import App, Call, JobNotFound, Sender
from onward.integrations.django import checks, results
from onward.integrations.django.app import DjangoApp
from onward.integrations.django.arguments import META_KEY, as_json
from onward.integrations.django.options import OnwardTask

#: Django makes a backend for each thread and each async context, and they share one app. An alias
#: has several apps only where tests override the setting.
_apps: dict[str, list[DjangoApp]] = {}
_apps_lock = threading.RLock()


class OnwardBackend(BaseTaskBackend):
    task_class = OnwardTask
    supports_defer = True
    supports_async_task = True
    supports_get_result = True
    supports_priority = True

    def __init__(self, alias: str, params: dict[str, Any]) -> None:
        super().__init__(alias, params)
        database = self.options.get("database", DEFAULT_DB_ALIAS)
        shards = self.options.get("shards")
        #: The entry of DATABASES for each shard that has one.
        self.shards: dict[str, str] = {}
        if shards == "citus":
            self.shards = {"coordinator": database}
        elif isinstance(shards, Mapping):
            self.shards = {name: alias for name, alias in shards.items() if alias != "retired"}
        elif isinstance(shards, list | tuple):
            self.shards = {alias: alias for alias in shards}
        self.databases: list[str] = list(self.shards.values()) or [database]
        self.database = self.databases[0]

    @cached_property
    def app(self) -> DjangoApp:
        with _apps_lock:
            known = _apps.setdefault(self.alias, [])
            for app in known:
                if app.options == self.options:
                    return app
            known.append(DjangoApp(self))
            return known[-1]

    def validate_task(self, task: Task) -> None:
        super().validate_task(task)
        self.app.register(task)

    def prepare(
        self, task: Task, args: Any, kwargs: dict[str, Any]
    ) -> tuple[Sender[..., Any], list[Any], dict[str, Any]]:
        """What makes the task's job, and the arguments as Django says that they come back."""
        super().validate_task(task)
        what = f"an argument of {task.module_path}()"
        args = [as_json(value, what) for value in args]
        kwargs = {name: as_json(value, what) for name, value in kwargs.items()}
        notes: dict[str, Any] = {"positional": len(args)} if kwargs else {}
        run_at = task.run_after
        if run_at is not None:
            notes["run_after"] = run_at.isoformat()
            if timezone.is_naive(run_at):
                run_at = timezone.make_aware(run_at, timezone.get_default_timezone())
        registered = self.app.register(task)
        usual = self.app.django_tasks[registered.name]
        if not notes and (task.queue_name, task.priority) == (usual.queue_name, usual.priority):
            return registered, args, kwargs
        sender = registered.using(
            queue=task.queue_name,
            priority=int(task.priority),
            run_at=run_at,
            meta={META_KEY: notes} if notes else None,
        )
        return sender, args, kwargs

    def enqueue(self, task: Task, args: Any, kwargs: dict[str, Any]) -> TaskResult:
        """Store a job. Inside `transaction.atomic()` it commits or rolls back with the block."""
        sender, args, kwargs = self.prepare(task, args, kwargs)
        job = sender.enqueue(*args, **kwargs)
        if job.duplicate:
            result = results.result_of(job, task)
        else:
            result = results.result_of_new(job, task, args, kwargs)
        task_enqueued.send(type(self), task_result=result)
        return result

    def get_result(self, result_id: str) -> TaskResult:
        app = self.app
        with suppress(JobNotFound):
            if job_id := results.job_id_in(result_id):
                job = app.jobs.get(job_id)
                if job.task not in app.tasks and not app.has_discovered:
                    app.discover()
                if results.result_id(job) == result_id and job.task in app.django_tasks:
                    return results.result_of(job, app.django_tasks[job.task])
        raise TaskResultDoesNotExist(result_id)

    async def aenqueue(self, task: Task, args: Any, kwargs: dict[str, Any]) -> TaskResult:
        return await self.app.django_framework.run_sync(partial(self.enqueue, task, args, kwargs))

    async def aget_result(self, result_id: str) -> TaskResult:
        return await self.app.django_framework.run_sync(partial(self.get_result, result_id))

    def check(self, **kwargs: Any) -> list[CheckMessage]:
        return list(checks.check_backend(self))


def onward_backends() -> Iterator[OnwardBackend]:
    return (backend for backend in task_backends.all() if isinstance(backend, OnwardBackend))


def backend_named(alias: str) -> OnwardBackend:
    backend = task_backends[alias]
    if not isinstance(backend, OnwardBackend):
        raise InvalidTaskBackend(
            f"TASKS[{alias!r}] uses {type(backend).__name__}; "
            "set its BACKEND to 'onward.integrations.django.OnwardBackend'"
        )
    return backend


def get_app(backend: str = DEFAULT_TASK_BACKEND_ALIAS) -> App:
    """The App behind an entry of TASKS: for schedules, batches, events and managing jobs."""
    return backend_named(backend).app


def bind(task: Task, /, *args: Any, **kwargs: Any) -> Call:
    """A Call of a Django task, for `enqueue_many`, a batch or a schedule."""
    if not isinstance(task, Task):
        raise InvalidTask(f"bind() takes a task made by django.tasks.task, not {task!r}")
    sender, listed, named = backend_named(task.backend).prepare(task, args, kwargs)
    return sender.bind(*listed, **named)
