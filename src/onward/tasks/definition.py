"""A task's definition: its function, name and options, checked once at import."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Unpack

from onward.errors import ConfigurationError, InvalidArgument
from onward.tasks import callables, checks, keys, weights
from onward.tasks.bulk import Bulk, ItemSignature
from onward.tasks.call import DEBOUNCE_LIMIT, ORDERED_LIMIT, RATE, Call, JobLimit, as_text
from onward.tasks.checks import Duration
from onward.tasks.codec.keyring import Keyring
from onward.tasks.job_options import JobOptions
from onward.tasks.options import TaskOptions
from onward.tasks.policies import Debounce, Fair, Limit, Ordered, Rate, Unique
from onward.tasks.retention import Retention
from onward.tasks.retry import Retry
from onward.tasks.signature import Signature

KeyMaker = Callable[[dict[str, Any]], str]
#: What its key begins with, how the rest is made, its count and its period.
LimitMaker = tuple[str, KeyMaker, int, float]


class Definition:
    def __init__(
        self,
        function: Callable[..., Any],
        keyring: Keyring,
        handler: Call | None,
        bulk: Bulk | None,
        /,
        **options: Unpack[TaskOptions],
    ) -> None:
        _check_function(function, named=options.get("name") is not None)
        for unknown in options.keys() - TaskOptions.__annotations__.keys():
            known = ", ".join(TaskOptions.__annotations__)
            raise ConfigurationError(f"a task has no option {unknown!r}; there are: {known}")
        self.function = function
        owner = function if hasattr(function, "__name__") else callables.source_of(function)
        #: The module's name in this process, and the one under which a worker imports it.
        self.loaded_as: str = getattr(owner, "__module__", None) or type(owner).__module__
        self.module = callables.importable_module(self.loaded_as, function)
        given_name = options.get("name")
        self.name = checks.name(
            f"{self.module}.{function.__name__}" if given_name is None else given_name,
            "a task's name",
        )
        self.bulk = bulk
        self.signature = (ItemSignature if bulk else Signature)(function, self.name, keyring)
        self.is_async = callables.is_async(function)
        self.queue = checks.queue_name(options.get("queue", "default"))
        self.priority = checks.integer(options.get("priority", 0), "priority")

        on_crash = options.get("on_crash", "retry")
        if on_crash not in ("retry", "fail"):
            raise ConfigurationError(f"on_crash is 'retry' or 'fail', not {on_crash!r}")
        self.once = on_crash == "fail"
        # A task that must never start twice is retried after an error only if it says so.
        retries = self._policies(options.get("retry"), Retry, "retry")
        self.retry: Retry = retries[0] if retries else Retry(attempts=1) if self.once else Retry()
        self.expires = _optional_seconds(options.get("expires"), "expires")
        kept = self._policies(options.get("retention"), Retention, "retention")
        self.options = JobOptions(on_failure=handler, retention=kept[0].given() if kept else {})

        self.timeout = _optional_seconds(options.get("timeout"), "timeout")
        self.yield_after = _optional_seconds(options.get("yield_after"), "yield_after")
        self.max_resumptions = options.get("max_resumptions")
        if self.max_resumptions is not None:
            checks.integer(self.max_resumptions, "max_resumptions", least=0)
        isolated = options.get("isolated")
        implied = self.timeout is not None and not self.is_async
        self.isolated = implied if isolated is None else bool(isolated)

        self.debounce: KeyMaker | None = None
        self.delay = 0.0
        for debounce in self._policies(options.get("debounce"), Debounce, "debounce"):
            self.debounce = self._scoped_key_maker(debounce, "the debounce key")
            self.delay = checks.seconds(debounce.wait, "Debounce(wait)")
        self.unique = self.unique_key_maker(options.get("unique"))
        self.limits = self.limit_makers(options.get("limit"))
        self._rates: list[LimitMaker] = []
        for rate in self._policies(options.get("rate"), Rate, "rate"):
            per = checks.seconds(rate.per, "Rate(per=)")
            maker = self._key_maker(rate.key, "the rate key")
            self._rates.append((f"{RATE}{per:g}s", maker, rate.count, per))

        self._fair: KeyMaker | None = None
        for fair in self._policies(options.get("fair"), Fair, "fair"):
            self._fair = self._key_maker(fair.key or "", "the fair key")
            self._weigh = weights.weigher(fair.weight, self.signature.parameters, self.name)
        self._ordered: KeyMaker | None = None
        self._skips = False
        for ordered in self._policies(options.get("ordered"), Ordered, "ordered"):
            self._ordered = self._key_maker(ordered.key or "", "the ordered key")
            self._skips = ordered.on_failure == "skip"
            if bulk and "{" not in ordered.key:
                raise ConfigurationError(
                    f"all jobs of the bulk task {self.name} would have the ordered key "
                    f"{ordered.key!r}, and run one at a time; make the key from the item"
                )
        if self._ordered and self.debounce:
            raise ConfigurationError(
                f"{self.name} cannot be both ordered and debounced: a newer call would take the "
                "place of an older one, ahead of the jobs between them"
            )
        self.per_shard = options.get("per_shard", False)
        if not isinstance(self.per_shard, bool):
            raise InvalidArgument(f"per_shard= takes True or False, not {self.per_shard!r}")
        self.has_keys = bool(self.debounce or self._rates or self._fair or self._ordered)

    def blank_call(self) -> Call:
        return Call(
            self.name,
            "",
            self.queue,
            self.priority,
            self.delay,
            once=self.once,
            skips=self._skips,
            expires=self.expires,
            options=self.options.text,
        )

    def limit_makers(self, limits: Limit | Sequence[Limit] | None) -> list[LimitMaker]:
        return [
            ("limit", self._key_maker(limit.key, "the limit key"), limit.count, 0.0)
            for limit in self._policies(limits, Limit, "limit")
        ]

    def unique_key_maker(self, unique: bool | str | Unique | None) -> KeyMaker | None:
        if unique is None or unique is False:
            return None
        if not isinstance(unique, Unique):
            unique = Unique(None if unique is True else unique)
        if self.debounce:
            raise ConfigurationError(
                f"{self.name} cannot be both unique and debounced: "
                "one drops the newer call and the other the older"
            )
        return self._scoped_key_maker(unique, "the unique key")

    def keys(
        self, given: dict[str, Any], unique: KeyMaker | None, limit_makers: list[LimitMaker]
    ) -> dict[str, Any]:
        """The fields of a Call that follow from its arguments."""
        arguments = self.signature.with_defaults(given)
        limits: dict[str, JobLimit] = {}
        ordered_key = self._ordered and ORDERED_LIMIT + self._ordered(arguments)
        if ordered_key:
            limits[ordered_key] = JobLimit(ordered_key, 0)
        for kind, maker, capacity, per in limit_makers + self._rates:
            key = f"{kind}:{maker(arguments)}"
            # Two templates may give one key, as in a transfer from an account to itself.
            if key not in limits or capacity < limits[key].capacity:
                limits[key] = JobLimit(key, capacity, per)
        debounce_key = self.debounce(arguments) if self.debounce else None
        if debounce_key is not None:
            # Keeps the next job with this key from starting while the last one runs.
            key = DEBOUNCE_LIMIT + debounce_key
            limits[key] = JobLimit(key, 1)
        return {
            "unique_key": unique(arguments) if unique else None,
            "debounce_key": debounce_key,
            "limits": as_text(list(limits.values())) if limits else None,
            "fair_key": self._fair(arguments) if self._fair else "",
            "weight": self._weigh(arguments) if self._fair else None,
            "ordered_key": ordered_key,
        }

    def _key_maker(self, template: str | None, what: str) -> KeyMaker:
        """With no template, the task is the key."""
        if template is None:
            return lambda arguments: keys.storable(f"{self.name}()")
        return keys.Template(template, self.signature.parameters, f"{what} of {self.name}").fill

    def _scoped_key_maker(self, policy: Unique | Debounce, what: str) -> KeyMaker:
        """With no template, the arguments are the key."""
        parameters, scope = self.signature.parameters, keys.scope(self.name, policy.group)
        if policy.key is not None:
            make = self._key_maker(policy.key, what)
        else:
            make = partial(keys.of_arguments, policy.group or self.name, parameters)
            if policy.group is None:
                return make  # Such a key begins with the task's name.
        return lambda arguments: make(arguments) + scope

    def _policies(self, given: Any, kind: type[Any], option: str) -> list[Any]:
        if kind in (Fair, Ordered) and isinstance(given, str):
            return [kind(given)]
        several = kind in (Limit, Rate) and isinstance(given, list | tuple)
        policies = list(given) if several else [] if given is None else [given]
        if not all(isinstance(policy, kind) for policy in policies):
            raise InvalidArgument(f"{option}= takes onward.{kind.__name__}(...), not {given!r}")
        return policies


def _optional_seconds(value: Duration | None, what: str) -> float | None:
    return None if value is None else checks.seconds(value, what, positive=True)


def _check_function(function: Any, *, named: bool) -> None:
    if isinstance(function, classmethod):
        raise ConfigurationError("register a class method after its class: app.task(Cls.name)")
    if not callable(function):
        raise ConfigurationError(
            f"a task must be a function, not {function!r}; options go by name, as in "
            "@app.task(name='...')"
        )
    if not named and not hasattr(function, "__name__"):
        raise ConfigurationError(f"{function!r} has no name of its own; give its task a name=")
    body = callables.body_of(function)
    if inspect.isgeneratorfunction(body) or inspect.isasyncgenfunction(body):
        raise ConfigurationError(f"{body.__name__} is a generator, whose body would never run")
