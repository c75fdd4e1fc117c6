"""A task's parameters: from a call to stored JSON, and back."""

import inspect
import typing
from collections.abc import Callable
from functools import cached_property
from inspect import Parameter
from types import SimpleNamespace
from typing import Any

import msgspec
from msgspec.structs import asdict

from onward.errors import InvalidArgument
from onward.tasks import codec
from onward.tasks.codec import Codec

_BY_NAME = (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY)
_VARIADIC = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)


class Signature:
    """Annotations are resolved on first use, so they may name classes defined further down."""

    def __init__(self, function: Callable[..., Any], task: str) -> None:
        self._function = function
        self._task = task
        self._signature = inspect.signature(function)
        self.parameters = parameters = self._signature.parameters
        self._all_by_name = all(p.kind in _BY_NAME for p in parameters.values())
        self._required = {
            name
            for name, p in parameters.items()
            if p.default is p.empty and p.kind not in _VARIADIC
        }
        self._positional = tuple(
            name for name, p in parameters.items() if p.kind is p.POSITIONAL_OR_KEYWORD
        )
        self._has_optional = len(self._required) < len(parameters)
        self._names = set(parameters)
        self._what = f"the arguments of {task}()"

    def bind(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """The given arguments by parameter name."""
        # Signature.bind costs more than all the rest of an enqueue in bulk.
        given = dict(zip(self._positional, args))  # noqa: B905
        if kwargs:
            given.update(kwargs)
        if (
            self._all_by_name
            and len(given) == len(args) + len(kwargs)
            and (given.keys() == self._names or self._required <= given.keys() <= self._names)
        ):
            return given
        try:
            return self._signature.bind(*args, **kwargs).arguments
        except TypeError as error:
            unknown = [name for name in kwargs if name not in self._names]
            takes_any = any(p.kind is p.VAR_KEYWORD for p in self.parameters.values())
            fault = (
                f"got an unexpected argument {unknown[0]!r}"
                if unknown and not takes_any
                else f"was called wrongly: {error}"
            )
            takes = ", ".join(self.parameters) or "nothing"
            raise InvalidArgument(f"{self._task}() {fault}; it takes: {takes}") from None

    def with_defaults(self, given: dict[str, Any]) -> dict[str, Any]:
        defaults = {n: p.default for n, p in self.parameters.items() if p.default is not p.empty}
        return defaults | given

    def dump(self, given: dict[str, Any]) -> str:
        codecs = self._codecs
        stored = given
        for name, value in given.items():
            if type(value) not in codecs[name].exact:
                text = codecs[name].dump(value, f"argument {name!r} of {self._task}()")
                stored = {**stored, name: msgspec.Raw(text)}
        return codec.encode(stored, self._what)

    def load(self, payload: str) -> dict[str, Any]:
        given = asdict(self._decode(payload))
        if self._has_optional:
            return {name: value for name, value in given.items() if value is not msgspec.UNSET}
        return given

    def call(self, given: dict[str, Any]) -> Any:
        if self._all_by_name:
            return self._function(**given)
        bound = inspect.BoundArguments(self._signature, given)
        bound.apply_defaults()
        return self._function(*bound.args, **bound.kwargs)

    @cached_property
    def result(self) -> Codec:
        what = f"the result of {self._task}()"
        return Codec(resolve(self._function, self._signature.return_annotation, what), what)

    @cached_property
    def _types(self) -> dict[str, Any]:
        types = {}
        for name, parameter in self.parameters.items():
            what = f"argument {name!r} of {self._task}()"
            kind = resolve(self._function, parameter.annotation, what)
            if parameter.kind is parameter.VAR_POSITIONAL:
                kind = tuple[kind, ...]  # type: ignore[valid-type]
            elif parameter.kind is parameter.VAR_KEYWORD:
                kind = dict[str, kind]  # type: ignore[valid-type]
            types[name] = kind
        return types

    @cached_property
    def _codecs(self) -> dict[str, Codec]:
        return {
            name: Codec(kind, f"argument {name!r} of {self._task}()")
            for name, kind in self._types.items()
        }

    @cached_property
    def _decode(self) -> Callable[[str], Any]:
        fields: list[Any] = [
            (name, kind) if name in self._required else (name, kind, msgspec.UNSET)
            for name, kind in self._types.items()
        ]
        shape = msgspec.defstruct("Arguments", fields, kw_only=True, forbid_unknown_fields=True)
        return codec.decoder(shape).decode


def resolve(function: Callable[..., Any], annotation: Any, what: str) -> Any:
    """One annotation of a function as a type. Each alone, so that an error names the culprit."""
    if annotation is Parameter.empty:
        return Any
    holder = SimpleNamespace(__annotations__={"it": annotation})
    names = getattr(inspect.unwrap(function), "__globals__", {})
    try:
        return typing.get_type_hints(holder, names, include_extras=True)["it"]
    except NameError as error:
        raise InvalidArgument(
            f"the type of {what} cannot be resolved: {error}; "
            "import it at the top of the module, outside TYPE_CHECKING"
        ) from None
