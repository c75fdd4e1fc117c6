"""From an annotation to its converter. What msgspec reads correctly is left to msgspec."""

import numbers
import os
import typing
from collections import Counter, OrderedDict, abc, defaultdict, deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from decimal import Decimal
from enum import Enum
from functools import cache, partial
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, Literal, Optional, TypeVar, Union, get_args, get_origin

import msgspec

from onward.tasks import annotations
from onward.tasks.codec import classes, pydantic_types, secret
from onward.tasks.codec.encoding import (
    Converter,
    Placeholder,
    as_stored,
    is_stored_as_text,
    msgspec_reads,
    placeholder,
    refusing,
    to_json,
)
from onward.tasks.codec.unions import AmbiguousUnion, Member, members_of, name_of
from onward.tasks.codec.values import is_numpy_scalar, is_secret

#: The containers that may be given for an abstract one, each of which comes back as itself.
_CONCRETE: dict[Any, tuple[type, ...]] = {
    abc.Iterable: (list, tuple, set, deque),
    abc.Collection: (list, tuple, set, deque),
    abc.Container: (list, tuple, set, deque),
    abc.Reversible: (list, tuple, deque),
    abc.Sequence: (list, tuple, deque),
    abc.MutableSequence: (list, deque),
    abc.Set: (set,),
    abc.MutableSet: (set,),
    abc.Mapping: (dict,),
    abc.MutableMapping: (dict,),
}
_READ_AS: dict[Any, Any] = {
    None: NoneType,
    typing.LiteralString: str,
    os.PathLike: Path,
    numbers.Integral: int,
    numbers.Real: int | float,
    numbers.Number: int | float | Decimal,
}
_CONTAINERS = (list, tuple, set, frozenset, deque, dict)
#: These say nothing that helps to read a value, so they take plain JSON.
_VAGUE = (Any, object, abc.Hashable, abc.Sized, typing.NoReturn, typing.Never, typing.Self)
_QUALIFIERS = ("Final", "Required", "NotRequired", "ReadOnly")


class Converters:
    """Makes the converters of one annotation and of the types inside it."""

    def __init__(self) -> None:
        #: Why some of those types cannot be read.
        self.unusable: list[str] = []
        self._named: dict[Any, Converter] = {}

    def get(self, kind: Any) -> Converter:
        origin, parts = get_origin(kind) or kind, get_args(kind)
        if origin is Annotated:
            return self._annotated(kind)
        if len(members := members_of(kind)) > 1:
            return self._union(kind, {name_of(member): member for member in members})
        if isinstance(kind, TypeVar):
            allowed = kind.__constraints__ or (kind.__bound__ or Any,)
            return self.get(annotations.resolve_in(kind.__module__, Union[allowed]))  # noqa: UP007
        if isinstance(kind, typing.NewType):
            return self.get(kind.__supertype__)
        if parts and getattr(origin, "_name", None) in _QUALIFIERS:
            return self.get(parts[0])
        if origin in _READ_AS:
            return self.get(_READ_AS[origin])
        if origin is Literal or (isinstance(kind, type) and issubclass(kind, Enum)):
            choices = partial(_read_choice, parts or list(kind))
            return Converter(kind if msgspec_reads(kind) else placeholder(choices))
        if origin in _CONCRETE:
            return self._abstract(origin, parts)
        if origin in _VAGUE or getattr(origin, "_is_protocol", False):
            return Converter(Any)
        if annotations.is_alias(origin):
            return self._once(kind, lambda: self.get(annotations.alias_value(kind)))
        if not isinstance(origin, type):
            return self._unusable(kind)
        if issubclass(origin, secret.Secret):
            return self._secret(origin, parts[0] if parts else Any)
        if (required := classes.required_by_field(origin)) is not None:
            return self._once(kind, lambda: self._class(kind, required))
        return self._container(kind) if issubclass(origin, _CONTAINERS) else self._single(kind)

    def _once(self, kind: Any, make: Callable[[], Converter]) -> Converter:
        """A class or an alias may mention itself, and then finds a converter that looks it up."""
        key = (get_origin(kind) or kind, str(kind))
        if key not in self._named:
            self._named[key] = Converter(
                placeholder(lambda plain: read(plain)), lambda value: made.written(value)
            )
            made = self._named[key] = make()
            read = reader(made.kind)
        return self._named[key]

    def _unusable(self, kind: Any) -> Converter:
        self.unusable.append(f"{name_of(kind)} has no JSON form")
        return Converter(refusing(self.unusable[-1]))

    def _single(self, kind: Any) -> Converter:
        cls = get_origin(kind) or kind
        if pydantic_types.is_known(cls):
            return Converter(placeholder(partial(pydantic_types.read, kind)))
        if is_stored_as_text(cls) or is_numpy_scalar(cls):
            return Converter(placeholder(cls))
        if not isinstance(msgspec.inspect.type_info(kind), msgspec.inspect.CustomType):
            return Converter(kind)
        for base in int, float, str, bytes, Decimal:
            if issubclass(cls, base):
                return _then(Converter(base), cls)
        return self._unusable(kind)

    def _secret(self, cls: type[Any], kind: Any) -> Converter:
        inner = self.get(kind)
        read_inner = reader(inner.kind)

        def write(value: Any) -> Any:
            if not is_secret(value):
                return value
            return secret.open_form(value, to_json(inner.written(secret.content(value))))

        def read(plain: Any) -> Any:
            # It is in the clear if it was stored before its parameter became a secret.
            is_open = secret.is_open_form(plain)
            if is_open and kind is Any:
                return cls(secret.restored(plain))
            with suppress(Exception):
                value = read_inner(secret.read_open_form(plain)[2] if is_open else plain)
                return secret.note(cls(secret.restored(value)))
            # Not the reader's own message, which may quote the value.
            raise ValueError(f"Expected `Secret[{name_of(kind)}]`")

        return Converter(placeholder(read), write)

    def _annotated(self, kind: Any) -> Converter:
        base, *notes = get_args(kind)
        converter = self.get(base)
        if metas := [note for note in notes if isinstance(note, msgspec.Meta)]:
            if not isinstance(converter.kind, Placeholder):
                converter = converter._replace(kind=Annotated[converter.kind, *metas])
            else:
                converter = _checked(converter, partial(_check_length, metas))
        if check := pydantic_types.constraint_check(kind):
            return _checked(converter, check)
        return converter

    def _union(self, kind: Any, members: dict[str, Any]) -> Converter:
        converters = {name: self.get(member) for name, member in members.items()}
        others = [it for it in converters.values() if it.kind is not NoneType]
        if len(others) == 1:
            return Converter(Optional[others[0].kind], others[0].write)  # noqa: UP045
        if _unchanged(members.values(), converters.values()) and msgspec_reads(kind):
            return Converter(kind)
        return AmbiguousUnion(
            [Member(name, it, decoder(it.kind)) for name, it in converters.items()]
        ).converter

    def _abstract(self, origin: Any, parts: tuple[Any, ...]) -> Converter:
        choices: dict[str, Any] = {
            cls.__name__: cls[(*parts, ...) if cls is tuple else parts] if parts else cls  # type: ignore[index]
            for cls in _CONCRETE[origin]
        }
        if len(choices) == 1:
            return self.get(*choices.values())
        union = self._union(Union[tuple(choices.values())], choices)  # noqa: UP007
        usual = self.get(choices["list"])
        read_list = reader(usual.kind)
        # A list needs no trial of the other members.
        return Converter(
            placeholder(lambda it: read_list(it) if type(it) is list else union.kind.read(it)),
            lambda it: (usual if type(it) is list else union).written(it),
        )

    def _container(self, kind: Any) -> Converter:
        cls, parts = get_origin(kind) or kind, get_args(kind)
        if pydantic_types.is_known(cls):
            return self._single(kind)
        base: Any = next(it for it in _CONTAINERS if issubclass(cls, it))
        stored_as = list if base is deque else base
        parts = (*parts, int) if cls is Counter and parts else parts
        inner = [Converter(part) if part is ... else self.get(part) for part in parts]
        if cls is stored_as and _unchanged(parts, inner):
            return Converter(kind)
        if base is dict and inner and isinstance(inner[0].kind, Placeholder):
            inner[0] = Converter(placeholder(partial(_read_key, inner[0].kind.read)))
        has_writer = issubclass(cls, OrderedDict) or any(it.write for it in inner)
        converter = Converter(
            stored_as[tuple(it.kind for it in inner)] if inner else stored_as,
            partial(_write_items, base, inner or [Converter(Any)]) if has_writer else None,
        )
        if cls is defaultdict:
            factory = (get_origin(parts[1]) or parts[1]) if parts else None
            return _then(converter, partial(cls, factory if callable(factory) else None))
        return converter if cls is stored_as else _then(converter, cls)

    def _class(self, kind: Any, required: dict[str, bool]) -> Converter:
        cls, kinds = get_origin(kind) or kind, annotations.field_types(kind, required)
        fields = {name: self.get(it) for name, it in kinds.items()}
        unchanged = _unchanged(kinds.values(), fields.values())
        if unchanged and classes.msgspec_keeps(cls) and msgspec_reads(kind):
            return Converter(kind)
        # With quoted annotations, a TypedDict itself does not know which keys are required.
        for name, it in kinds.items():
            if get_origin(it) in (typing.Required, typing.NotRequired):
                required[name] = get_origin(it) is typing.Required
        return classes.converter(cls, fields, required, reader)


def decoder(kind: Any) -> Callable[[str | bytes], Any]:
    return msgspec.json.Decoder(kind, dec_hook=_read_custom).decode


def reader(kind: Any) -> Callable[[Any], Any]:
    decode = decoder(kind)
    return lambda plain: decode(to_json(plain))


def _read_custom(kind: Any, plain: Any) -> Any:
    if isinstance(kind, Placeholder):
        return kind.read(plain)
    return _field_reader(kind)(plain)


@cache
def _field_reader(kind: Any) -> Callable[[Any], Any]:
    """For the fields of a msgspec.Struct, whose annotations msgspec reads itself."""
    return reader(Converters().get(kind).kind)


def _unchanged(kinds: Iterable[Any], converters: Iterable[Converter]) -> bool:
    return all(it == (kind, None) for kind, it in zip(kinds, converters, strict=True))


def _then(converter: Converter, convert: Callable[[Any], Any]) -> Converter:
    read = reader(converter.kind)
    return Converter(placeholder(lambda plain: convert(read(plain))), converter.write)


def _checked(converter: Converter, check: Callable[[Any], object]) -> Converter:
    def passed(value: Any) -> Any:
        check(value)
        return value

    return _then(converter, passed)


def _check_length(metas: list[msgspec.Meta], value: Any) -> None:
    if isinstance(value, abc.Collection):
        msgspec.convert(list(value), Annotated[list, *metas])


def _write_items(base: Any, items: list[Converter], value: Any) -> Any:
    if base is dict and isinstance(value, Mapping):
        return {key: items[-1].written(item) for key, item in value.items()}
    if base is dict or not isinstance(value, abc.Set if base in (set, frozenset) else base):
        return value
    if base is tuple and items[-1].kind is not ...:
        pairs = zip(items, value, strict=False)
        return [it.written(item) for it, item in pairs] if len(items) == len(value) else value
    return [items[0].written(item) for item in value]


def _read_key(read: Callable[[Any], Any], text: str) -> Any:
    """The keys of a JSON object are text, also where they stand for numbers."""
    try:
        return read(text)
    except msgspec.ValidationError:
        if not text.lstrip("-")[:1].isdecimal():
            raise
    return read(msgspec.json.decode(text))


def _read_choice(choices: Iterable[Any], plain: Any) -> Any:
    for choice in choices:
        stored = as_stored(choice)
        if stored == plain and type(stored) is type(plain):
            return choice
    raise ValueError(f"Invalid enum value {plain!r}")
