"""`Secret`, and its open form: the JSON for it before it is encrypted and after it is decrypted.

That is {"$secret": "open:5b22..."}, with the hex of `[class name, holds bytes, content]`. It is as
secret as the content, and must never be stored or shown.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, Generic, TypeVar, get_args, get_type_hints

import msgspec

from onward import masking
from onward.tasks import annotations
from onward.tasks.codec.values import field_names, fields_of, is_secret, parts_of, shape_of

T = TypeVar("T", covariant=True)

#: A secret is an object with this one field. JSON without the text MARK has none.
FIELD = "$secret"
MARK = f'"{FIELD}"'
#: One character of MARK. Hot paths look for it first, which is quicker.
SIGN = "$"
# The fixed digits are the hex of `["Secret`, with which each class name begins.
OPEN = re.compile(r'\{"\$secret":"open:(5b22536563726574(?:[0-9a-f]{2})+)"\}')
#: An open form as an error may quote it, whole or with its middle left out.
_QUOTED = re.compile(r"open:[0-9a-f][0-9a-f.]*")


class Secret(Generic[T]):
    """A value that is stored encrypted, and never shown.

    connect.enqueue(7, Secret(token))
    """

    __slots__ = ("_texts", "_value")

    def __init__(self, value: T) -> None:
        self._value: T = content(value) if is_secret(value) else value

    def reveal(self) -> T:
        self._texts = masking.remember(_texts(self._value))
        return self._value

    def __repr__(self) -> str:
        return f"Secret({masking.MASK})"

    def __str__(self) -> str:
        return masking.MASK

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Secret):
            return False
        from hmac import compare_digest

        # Text and bytes in constant time, since a task may check a guess against its secret.
        match self._value, other._value:
            case str(mine), str(theirs):
                return compare_digest(*(it.encode(errors="surrogatepass") for it in (mine, theirs)))
            case bytes(mine), bytes(theirs):
                return compare_digest(mine, theirs)
        return bool(self._value == other._value)

    def __hash__(self) -> int:
        return hash(self._value)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._value,)

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema

        def validate(value: Any, inner: Callable[[Any], Any]) -> Any:
            return cls(inner(content(value) if is_secret(value) else value))

        return core_schema.no_info_wrap_validator_function(
            validate,
            handler.generate_schema(next(iter(get_args(source)), Any)),
            serialization=core_schema.plain_serializer_function_ser_schema(
                lambda value, info: masking.MASK if info.mode_is_json() else value, info_arg=True
            ),
        )


def content(secret: Any) -> Any:
    return secret._value if isinstance(secret, Secret) else secret.get_secret_value()


def note(secret: Any) -> Any:
    """Mask it for the rest of the running job, if there is one."""
    if masking.current_run():
        masking.remember(_texts(secret))
    return secret


def _texts(value: Any) -> Iterator[str | bytes]:
    if is_secret(value):
        yield from _texts(content(value))
    elif isinstance(value, str | bytes):
        yield value
    elif (parts := value.values() if isinstance(value, Mapping) else parts_of(value)) is not None:
        for part in parts:
            yield from _texts(part)
    elif value is not None and not isinstance(value, bool):
        yield str(value)


def open_form(secret: Any, json: bytes) -> dict[str, str]:
    """With enough of its class for a reader that has no annotation."""
    has_bytes = isinstance(content(note(secret)), bytes)
    classes = {kind.__name__ for kind in type(secret).__mro__}
    name = next((it for it in ("SecretStr", "SecretBytes") if it in classes), "Secret")
    data = msgspec.json.encode((name, has_bytes, msgspec.Raw(json)))
    return {FIELD: f"open:{data.hex()}"}


def is_open_form(plain: Any) -> bool:
    is_alone = type(plain) is dict and plain.keys() == {FIELD}
    return is_alone and bool(OPEN.fullmatch(msgspec.json.encode(plain).decode()))


def read_open_form(plain: dict[str, str]) -> tuple[str, bool, Any]:
    """The name of its class, whether it holds bytes, and its content as plain JSON."""
    data = bytes.fromhex(plain[FIELD].removeprefix("open:"))
    return msgspec.json.decode(data, type=tuple[str, bool, Any])


def decoded(decode: Callable[[str], Any], text: str) -> Any:
    """Decode JSON that has open forms. A type that refuses one must not quote it in its error."""
    try:
        return restored(decode(text))
    except Exception as error:
        message, quoted = _QUOTED.subn(masking.MASK, str(error))
        if not quoted:
            raise
    # Outside the handler, or the original would stay attached as its context.
    raise msgspec.ValidationError(message)


def restored(value: Any, *, wrap: bool = True) -> Any:
    """With a secret for each open form that no annotation has claimed, or else its content."""
    if is_open_form(value):
        name, has_bytes, plain = read_open_form(value)
        inner = note(msgspec.convert(plain, bytes) if has_bytes else restored(plain, wrap=wrap))
        if wrap and name != "Secret":
            with suppress(ImportError):
                return getattr(__import__("pydantic"), name)(inner)
        return Secret(inner) if wrap else inner
    if type(value) in (list, tuple):
        return type(value)(restored(it, wrap=wrap) for it in value)
    if isinstance(value, dict):
        value = value.copy()
        value.update([(key, restored(it, wrap=wrap)) for key, it in value.items()])
    elif shape_of(type(value)) == "fields":
        is_struct = isinstance(value, msgspec.Struct)
        set_field: Any = msgspec.structs.force_setattr if is_struct else object.__setattr__
        for name, field in (fields_of(value) or {}).items():
            set_field(value, name, restored(field))
    return value


def is_in(kind: Any, seen: tuple[Any, ...] = ()) -> bool:
    """Whether an annotation mentions a secret, at any depth."""
    cls = getattr(kind, "__origin__", kind)
    if any(kind is it for it in seen):
        return False
    shape = shape_of(cls) if isinstance(cls, type) else None
    inner = [*get_args(kind), getattr(kind, "__supertype__", None)]
    # Names that cannot be resolved are for the converters to report.
    with suppress(Exception):
        if annotations.is_alias(cls) and cls not in seen:
            inner.append(annotations.alias_value(kind))
        elif shape == "model":
            inner += [field.annotation for field in cls.model_fields.values()]
        elif shape == "fields" and cls not in seen:
            inner += annotations.field_types(kind, field_names(cls)).values()
        elif shape in ("sequence", "mapping"):
            inner += get_type_hints(cls).values()
    return shape == "secret" or any(is_in(it, (*seen, kind, cls)) for it in inner if it is not None)
