"""Classes with fields, where msgspec cannot read one of the fields or would change the object."""

import dataclasses
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NotRequired, Required, TypedDict

from onward.tasks.codec.encoding import Converter, placeholder
from onward.tasks.codec.values import declared_fields, post_init_of

#: Makes a field's default from the unfinished object.
Default = Callable[[Any], Any]


def required_by_field(cls: type[Any]) -> dict[str, bool] | None:
    """Each field's name, and whether stored JSON must have it. None for any other kind of class."""
    if dataclasses.is_dataclass(cls) or hasattr(cls, "__attrs_attrs__"):
        defaults = _defaults(cls)
        return {it.name: it.init and it.name not in defaults for it in declared_fields(cls)}
    if issubclass(cls, tuple) and hasattr(cls, "_field_defaults"):
        return {name: name not in cls._field_defaults for name in cls._fields}  # type: ignore[attr-defined]
    if issubclass(cls, dict) and hasattr(cls, "__required_keys__"):
        optional = dict.fromkeys(cls.__optional_keys__, False)  # type: ignore[attr-defined]
        return dict.fromkeys(cls.__required_keys__, True) | optional
    return None


def msgspec_keeps(cls: type[Any]) -> bool:
    """msgspec runs a post-init again, and leaves out the private fields of attrs."""
    return issubclass(cls, tuple | dict) or not (
        post_init_of(cls)
        or any(not field.init or field.name.startswith("_") for field in declared_fields(cls))
    )


def converter(
    cls: type[Any],
    fields: dict[str, Converter],
    required: dict[str, bool],
    reader: Callable[[Any], Callable[[Any], Any]],
) -> Converter:
    shape = {
        name: Required[field.kind] if required[name] else NotRequired[field.kind]
        for name, field in fields.items()
    }
    read_fields = reader(TypedDict("Fields", shape))  # type: ignore[operator]
    is_dict, is_tuple = issubclass(cls, dict), issubclass(cls, tuple)

    def write(value: Any) -> Any:
        if is_dict and isinstance(value, dict):
            return {k: fields[k].written(v) if k in fields else v for k, v in value.items()}
        if type(value) is not cls:
            return value
        plain = {n: it.written(getattr(value, n)) for n, it in fields.items() if hasattr(value, n)}
        return list(plain.values()) if is_tuple else plain

    def read_tuple(plain: Any) -> Any:
        if not isinstance(plain, list) or len(plain) > len(fields):
            raise TypeError(f"Expected `array` of up to {len(fields)} values")
        values = cls._field_defaults | read_fields(dict(zip(fields, plain, strict=False)))
        return cls._make(values[name] for name in fields)

    if is_dict or is_tuple:
        return Converter(placeholder(read_tuple if is_tuple else read_fields), write)
    return Converter(placeholder(partial(_restore, cls, _defaults(cls), read_fields)), write)


def _restore(
    cls: type[Any], defaults: dict[str, Default], read_fields: Callable[[Any], Any], plain: Any
) -> Any:
    """The object with its fields as they were stored, whatever its post-init would make of them."""
    stored = read_fields(plain)
    restored = _build(cls, defaults, stored)
    post_init = post_init_of(cls)
    if post_init and hasattr(restored, "__dict__"):
        # Attributes that are not stored come from running it on a copy. It may well reject
        # fields that it has already converted once.
        copy = _build(cls, defaults, read_fields(plain))
        with suppress(Exception):
            post_init(copy)
        vars(restored).update({k: v for k, v in vars(copy).items() if k not in stored})
    return restored


def _build(cls: type[Any], defaults: dict[str, Default], values: dict[str, Any]) -> Any:
    # Not the class's own __new__, which may want arguments.
    base: Any = next(it for it in cls.__mro__ if it.__module__ == "builtins")
    built = base.__new__(cls)
    for name, value in values.items():
        object.__setattr__(built, name, value)
    for name, default in defaults.items():
        if name not in values:
            object.__setattr__(built, name, default(built))
    return built


def _defaults(cls: type[Any]) -> dict[str, Default]:
    return {it.name: partial(_default, it) for it in declared_fields(cls) if _has_default(it)}


def _has_default(field: Any) -> bool:
    if isinstance(field, dataclasses.Field):
        return not (field.default is field.default_factory is dataclasses.MISSING)
    from attr import NOTHING

    return field.default is not NOTHING


def _default(field: Any, unfinished: Any) -> Any:
    default = field.default
    if isinstance(field, dataclasses.Field):
        return field.default_factory() if callable(field.default_factory) else default
    if hasattr(default, "takes_self"):
        return default.factory(unfinished) if default.takes_self else default.factory()
    return default
