"""Pydantic's models, types and constraints. Pydantic is imported only where one of them is used."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from importlib.util import find_spec
from typing import Any

import msgspec

from onward.tasks.codec import secret
from onward.tasks.codec.values import FLAT, field_names, fields_of, is_model, parts_of, shape_of

#: Lists the fields that were never set, for a model and each model inside it, in order.
_UNSET, _ROOT = "$unset", "$root"
_MARK, _SIGN = secret.MARK.encode(), ord(secret.SIGN)
_PACKAGES = ("pydantic", "annotated_types")


def is_known(kind: Any) -> bool:
    return hasattr(kind, "__get_pydantic_core_schema__")


def write(value: Any) -> Any:
    if not is_model(value):
        kind: Any = type(value)
        return msgspec.Raw(_adapter(kind).dump_json(value))
    text = value.model_dump_json(by_alias=False, round_trip=True)
    secrets: list[Any] = []
    unset = [
        [name for name in field_names(type(it)) if name not in it.model_fields_set]
        for it in _models(value, secrets)
    ]
    if secrets:
        plain = _with_secrets(value, msgspec.json.decode(text))
    elif not any(unset):
        return msgspec.Raw(text)
    elif value.model_config.get("extra") in ("forbid", "allow") and (
        brief := _without_unset(value, unset)
    ):
        return msgspec.Raw(brief)
    else:
        plain = msgspec.json.decode(text)
    if not any(unset):
        return plain
    # Unset fields are stored all the same, since a factory may have made their values.
    return (plain if isinstance(plain, dict) else {_ROOT: plain}) | {_UNSET: unset}


def _with_secrets(value: Any, plain: Any) -> Any:
    """Puts each secret in place of what pydantic wrote: stars, or with a serializer its text."""
    secrets: list[Any] = []
    list(_models(value, secrets))
    shape = shape_of(type(value))
    if not secrets or shape == "secret":
        return value if secrets else plain
    if getattr(value, "__pydantic_root_model__", False):
        return _with_secrets(value.root, plain)
    if (fields := fields_of(value)) is not None and isinstance(plain, dict):
        written = {name: _with_secrets(it, plain.get(name)) for name, it in fields.items()}
        known = {name: it for name, it in written.items() if name in plain or it is not None}
        if known.keys() >= plain.keys():
            return known
    elif isinstance(plain, dict if shape == "mapping" else list) and len(plain) == len(value):
        if isinstance(plain, list):
            return list(map(_with_secrets, value, plain))
        if not any(shape_of(type(key)) == "secret" for key in value):
            return dict(zip(plain, map(_with_secrets, value.values(), plain.values()), strict=True))
    raise TypeError(f"a {type(value).__name__} is not written part by part, and holds a secret")


def _without_unset(value: Any, unset: list[list[str]]) -> str | None:
    """JSON with no `$unset`, which a format-1 worker would take for an extra field, or None."""
    factories = {
        type(model).model_fields[name].default_factory
        for model, names in zip(_models(value, []), unset, strict=True)
        for name in names
    }
    text: str = value.model_dump_json(by_alias=False, round_trip=True, exclude_unset=True)
    with suppress(ValueError):
        if (
            factories <= {None, list, dict}
            and read(type(value), msgspec.json.decode(text)) == value
        ):
            return text
    return None


def read(kind: Any, plain: Any) -> Any:
    if not hasattr(kind, "model_validate_json"):
        value = _validate(kind, plain)
        # Text that has passed, as for an EmailStr, stays as it was written.
        return plain if type(value) is type(plain) is str else value
    unset = []
    if isinstance(plain, dict) and _UNSET in plain:
        plain = dict(plain)
        unset = plain.pop(_UNSET)
        plain = plain.get(_ROOT, plain)
    value = _validate(kind, plain)
    for names, model in zip(unset, _models(value, []), strict=False):
        model.model_fields_set.difference_update(names)
    return value


def _validate(kind: Any, plain: Any) -> Any:
    is_class = hasattr(kind, "model_validate_json")
    text = msgspec.json.encode(plain)
    # By name, since a field may be written under one alias and read under another.
    try:
        if _SIGN not in text or _MARK not in text:
            from_json = kind.model_validate_json if is_class else _adapter(kind).validate_json
            return from_json(text, by_alias=False, by_name=True)
        from_python = kind.model_validate if is_class else _adapter(kind).validate_python
        from_python = partial(from_python, strict=False, by_alias=False, by_name=True)
        with suppress(Exception):
            return from_python(secret.restored(plain))
        # A subclass of a secret, or a validator that comes before it, wants the bare value.
        return from_python(secret.restored(plain, wrap=False))
    except ValueError as error:
        if not hasattr(error, "errors") or not (_MARK in text or secret.is_in(kind)):
            raise
        faults = [f"{'.'.join(map(str, it['loc']))}: {_describe(it)}" for it in error.errors()]
    raise ValueError("; ".join(faults).removeprefix(": "))


def _describe(fault: dict[str, Any]) -> str:
    """Without the input, which pydantic's whole text quotes, and a validator's own message may."""
    is_own = fault["type"] in ("value_error", "assertion_error")
    return "refused by a validator" if is_own else str(fault["msg"])


def _models(value: Any, secrets: list[Any]) -> Iterator[Any]:
    """The models in a value. The secrets that are met on the way are added to the list."""
    shape = shape_of(type(value))
    if shape == "model":
        yield value
    elif shape == "secret":
        secrets.append(value)
    # A set has another order in each process.
    for part in sorted(value, key=repr) if shape == "set" else parts_of(value) or ():
        if type(part) not in FLAT:
            yield from _models(part, secrets)


def constraint_check(kind: Any) -> Callable[[Any], object] | None:
    """Raises for a value that breaks what pydantic would demand of this `Annotated`."""
    packages = {
        base.__module__.partition(".")[0] for it in kind.__metadata__ for base in type(it).__mro__
    }
    if packages.isdisjoint(_PACKAGES) or not find_spec("pydantic"):
        return None
    from pydantic import TypeAdapter

    # Inside a tuple, since a model or a dataclass at the top would refuse the config.
    adapter: Any = TypeAdapter(tuple[kind], config={"arbitrary_types_allowed": True})

    def check(value: Any) -> None:
        try:
            adapter.validate_python((value,))
        except ValueError as error:
            fault = error.errors()[0]  # type: ignore[attr-defined]
            raise ValueError(_describe(fault) if secret.is_in(kind) else fault["msg"]) from None

    return check


@lru_cache(maxsize=128)
def _adapter(kind: Any) -> Any:
    from pydantic import TypeAdapter

    return TypeAdapter(kind)
