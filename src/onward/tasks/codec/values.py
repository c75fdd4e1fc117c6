"""What a value is made of, whichever library its class comes from."""

import dataclasses
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Set
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache
from types import NoneType
from typing import Any, Literal, TypeVar

import msgspec

T = TypeVar("T")
Shape = Literal["scalar", "secret", "sequence", "set", "mapping", "model", "fields"]

#: Types whose values always survive.
EXACT = frozenset({int, str, bool, NoneType})
#: JSON's scalars. A float does not always survive, since it may be NaN or infinite.
FLAT = EXACT | {float}
_SECRETS = {"onward.tasks.codec.secret.Secret"} | {
    f"pydantic.types.{name}" for name in ("Secret", "SecretStr", "SecretBytes")
}
_TO_BASE: dict[type, Any] = {
    str: str.__str__,
    int: int.__int__,
    float: float.__float__,
    bytes: lambda it: bytes(memoryview(it)),
    Decimal: Decimal,
    datetime: lambda it: datetime.combine(datetime.date(it), datetime.timetz(it)),
    date: lambda it: date(it.year, it.month, it.day),
}


def base_value(value: Any) -> Any:
    """The built-in scalar that a subclass, a numpy scalar or lazy text stands for; or the value."""
    kind = type(value)
    if kind in FLAT or kind in _TO_BASE:
        return value
    if is_numpy_scalar(kind):
        return value.item()
    for base, convert in _TO_BASE.items():
        if issubclass(kind, base):
            return convert(value)
    return str(value) if hasattr(kind, "casefold") else value


def is_numpy_scalar(kind: type) -> bool:
    return kind.__module__ == "numpy" and any(it.__name__ == "generic" for it in kind.__mro__)


def is_model(value: Any) -> bool:
    return shape_of(type(value)) == "model"


def is_secret(value: Any) -> bool:
    return shape_of(type(value)) == "secret"


def fields_of(value: Any) -> dict[str, Any] | None:
    """The fields of a dataclass, an attrs class, a Struct or a pydantic model."""
    shape = shape_of(type(value))
    if shape == "model":
        # Not by iterating over it, which also gives what its cached properties hold.
        fields = {name: getattr(value, name) for name in field_names(type(value))}
        return fields | (value.__pydantic_extra__ or {})
    if shape == "fields":
        return {n: getattr(value, n) for n in field_names(type(value)) if hasattr(value, n)}
    return None


def parts_of(value: Any) -> Iterable[Any] | None:
    match shape_of(type(value)):
        case "scalar" | "secret":
            return None
        case "sequence" | "set":
            return value  # type: ignore[no-any-return]
        case "mapping":
            return [*value, *value.values()]
    return [*(fields_of(value) or {}).values(), getattr(value, "__pydantic_private__", None)]


def _per_class(function: Callable[[Any], T]) -> Callable[[Any], T]:
    """Cached, since it is asked about each value of each enqueue."""
    return lru_cache(maxsize=1024)(function)


@_per_class
def shape_of(kind: Any) -> Shape:
    if any(f"{it.__module__}.{it.__name__}" in _SECRETS for it in kind.__mro__):
        return "secret"
    if issubclass(kind, list | tuple | deque):
        return "sequence"
    if issubclass(kind, Set):
        return "set"
    if hasattr(kind, "model_dump_json"):
        return "model"
    if any(
        hasattr(kind, f"__{it}__") for it in ("dataclass_fields", "attrs_attrs", "struct_fields")
    ):
        return "fields"
    return "mapping" if issubclass(kind, Mapping) else "scalar"


@_per_class
def field_names(kind: Any) -> tuple[str, ...]:
    if hasattr(kind, "model_dump_json"):
        return tuple(kind.model_fields)
    if issubclass(kind, msgspec.Struct):
        return kind.__struct_fields__  # type: ignore[no-any-return]
    return tuple(field.name for field in declared_fields(kind))


def declared_fields(kind: Any) -> tuple[Any, ...]:
    return dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else kind.__attrs_attrs__


@_per_class
def post_init_of(kind: Any) -> Any:
    return getattr(kind, "__post_init__", None) or getattr(kind, "__attrs_post_init__", None)
