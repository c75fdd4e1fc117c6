"""The Jinja environment, with the filters that the templates use."""

import hashlib

import jinja2
from markupsafe import Markup

from onward import Batch, State, formatting

MAX_VALUE_LENGTH = 100_000


def _as_json(value: object, indent: int | None = 2) -> str:
    text = formatting.as_json(value, indent)
    left_out = len(text) - MAX_VALUE_LENGTH
    return (
        f"{text[:MAX_VALUE_LENGTH]}\n… and {left_out:,} more characters" if left_out > 0 else text
    )


def _digest(name: object) -> str:
    """For the id of an element, which a name may not be fit for."""
    return hashlib.blake2s(ascii(name).encode(), digest_size=8).hexdigest()


def _percent(share: float) -> str:
    """Only none is 0%, and only all is 100%."""
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{round(share * 100, 1):g}%"


def _rate(a_second: float) -> str:
    units = {"s": 1, "min": 60, "h": 3_600, "day": 86_400}
    unit = next((name for name, seconds in units.items() if a_second * seconds >= 1), "day")
    rate = a_second * units[unit]
    return f"{rate:,.0f}/{unit}" if rate >= 10 else f"{rate:.2g}/{unit}"


def _finalize(value: object) -> object:
    """Every value passes here, and then through autoescaping."""
    is_text = isinstance(value, str) and not isinstance(value, Markup)
    return formatting.visible(str(value)) if is_text else value


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("onward.dashboard"),
    autoescape=True,
    finalize=_finalize,
    undefined=jinja2.StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
TEMPLATES.globals["STATES"] = list(State)
TEMPLATES.tests["batch"] = lambda value: isinstance(value, Batch)
TEMPLATES.filters.update(
    json=_as_json,
    digest=_digest,
    span=formatting.span,
    exact_span=formatting.exact_span,
    in_zone=formatting.in_zone,
    relative=formatting.relative,
    counted=formatting.counted,
    one_line=formatting.one_line,
    arguments=formatting.arguments,
    number=formatting.number,
    percent=_percent,
    rate=_rate,
)
