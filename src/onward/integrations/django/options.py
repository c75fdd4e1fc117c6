"""Onward's options on a Django task."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypedDict, TypeVar, Unpack

from django.tasks import Task
from django.tasks.exceptions import InvalidTask

from onward.tasks.checks import Duration
from onward.tasks.policies import Debounce, Limit, Rate, Retry

F = TypeVar("F", bound=Callable[..., Any])


class Options(TypedDict, total=False):
    retry: Retry | None
    timeout: Duration | None
    isolated: bool | None
    on_crash: Literal["retry", "fail"]
    unique: bool | str | None
    debounce: Debounce | None
    limit: Limit | Sequence[Limit] | None
    rate: Rate | Sequence[Rate] | None
    max_resumptions: int | None
    yield_after: Duration | None


@dataclass(frozen=True, slots=True, kw_only=True)
class OnwardTask(Task):
    """What `@task(...)` makes. Django passes it further options from version 6.1."""

    retry: Retry | None = None
    timeout: Duration | None = None
    isolated: bool | None = None
    on_crash: Literal["retry", "fail"] | None = None
    unique: bool | str | None = None
    debounce: Debounce | None = None
    limit: Limit | Sequence[Limit] | None = None
    rate: Rate | Sequence[Rate] | None = None
    max_resumptions: int | None = None
    yield_after: Duration | None = None

    def __hash__(self) -> int:
        return hash(self.func)


def options(**chosen: Unpack[Options]) -> Callable[[F], F]:
    """Onward's options, on any version of Django. Other backends ignore them.

    @task
    @options(retry=Retry(attempts=5))
    def welcome(user_id): ...
    """
    for unknown in chosen.keys() - Options.__annotations__.keys():
        known = ", ".join(Options.__annotations__)
        raise InvalidTask(f"options() has no {unknown!r}; there are: {known}")

    def attach(function: F) -> F:
        if not callable(function):
            raise InvalidTask("@options(...) goes below @task, directly above the function")
        vars(function)["onward_options"] = chosen
        return function

    return attach


def options_of(task: Task) -> dict[str, Any]:
    passed = {name: getattr(task, name, None) for name in Options.__annotations__}
    given = vars(task.func).get("onward_options", {}) | {
        name: value for name, value in passed.items() if value is not None
    }
    # Django promises one attempt, so a task is retried only if it asks.
    return {**given, "retry": given.get("retry") or Retry(attempts=1)}
