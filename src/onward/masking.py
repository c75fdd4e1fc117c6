"""Keeps the text of secrets out of errors and log lines, whoever has put it there.

A text is masked for as long as something holds its `Texts`: the run of a job that has read or
stored the secret, or the `Secret` that has been revealed.
"""

import json
import logging
import re
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property
from typing import TYPE_CHECKING
from weakref import WeakSet

if TYPE_CHECKING:
    from onward.workflows.run import Run

MASK = "***"
#: A shorter text would be found everywhere, so it is masked only as a word, and in its own job.
SHORT = 6
#: In its own job, this much of a secret is masked too, since messages often cut values short.
PART = 10
#: Of a longer secret, only this much of each end is looked for in parts.
LONGEST = 10_000

STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime", "taskName"}
LOGGERS = ["onward", "onward.worker", "onward.job", "onward.database", "onward.maintenance"]


class Texts:
    """One secret's strings and numbers."""

    def __init__(self, values: frozenset[str | bytes]) -> None:
        self.values = values
        _filter_own_loggers()
        with _lock:
            _live.add(self)

    @cached_property
    def spellings(self) -> set[str]:
        """Each value as it is, and as `repr`, JSON and URLs write it."""
        return {spelling for value in self.values for spelling in _spellings(value) if spelling}

    @cached_property
    def parts(self) -> set[str]:
        ends = (it[:LONGEST] + it[LONGEST:][-LONGEST:] for it in self.spellings)
        return {part for text in ends for part in _parts(text)}


_live: WeakSet[Texts] = WeakSet()
_lock = threading.RLock()


def current_run() -> "Run | None":
    # Not imported, since a supervisor logs too, and would load the whole library for it.
    current = getattr(sys.modules.get("onward.workflows.run"), "current", None)
    return current.get(None) if current else None


def remember(values: Iterable[str | bytes]) -> Texts:
    texts = Texts(frozenset(values))
    if run := current_run():
        if run.secrets is None:
            run.secrets = {}
        run.secrets[texts.values] = texts
    return texts


def masked(text: str) -> str:
    """The text without the secrets that this process has in use."""
    if not _live:
        return text
    with _lock:
        live = list(_live)
    own = _own()
    text = _without_whole(_without_parts(text, own) if own else text, live)
    for short in {it for texts in own for it in texts.spellings if len(it) < SHORT}:
        text = re.sub(rf"(?<![^\W_]){re.escape(short)}(?![^\W_])", MASK, text)
    return text


def masked_json(text: str) -> str:
    """For data, in whose strings only whole secrets of the running job are masked."""
    own = _own()

    def mask(string: re.Match[str]) -> str:
        value = json.loads(string[0])
        return string[0] if (safe := _without_whole(value, own)) == value else json.dumps(safe)

    return re.sub(r'"(?:[^"\\]|\\.)*+"', mask, text) if own else text


def mask_record(record: logging.LogRecord) -> bool:
    """A logging filter. A traceback that shows a secret is handed on as text alone."""
    if not _live:
        return True
    with suppress(Exception):
        if (safe := masked(message := record.getMessage())) != message:
            record.msg, record.args = safe, ()
    if record.exc_info:
        traceback = logging.Formatter().formatException(record.exc_info)
        if (safe := masked(traceback)) != traceback:
            record.exc_info, record.exc_text = None, safe
    for name in vars(record).keys() - STANDARD_FIELDS - {"job_id", "attempt"}:
        with suppress(Exception):
            if (safe := masked(extra := str(getattr(record, name)))) != extra:
                setattr(record, name, safe)
    return True


@cache
def _filter_own_loggers() -> None:
    """So that Onward's own lines are masked in the application's handlers too."""
    for name in LOGGERS:
        logging.getLogger(name).addFilter(mask_record)


def _spellings(value: str | bytes) -> Iterator[str]:
    from urllib.parse import quote, quote_plus

    data = value if isinstance(value, bytes) else value.encode(errors="surrogatepass")
    text = value if isinstance(value, str) else value.decode(errors="replace")
    yield from (text, text.strip(), repr(text)[1:-1], repr(data)[2:-1], json.dumps(text)[1:-1])
    yield from (quote(data), quote(data, safe=""), quote_plus(data))


def _own() -> list[Texts]:
    run = current_run()
    return list(run.secrets.values()) if run and run.secrets else []


def _without_whole(text: str, secrets: list[Texts]) -> str:
    found = {it for texts in secrets for it in texts.spellings if len(it) >= SHORT and it in text}
    for spelling in sorted(found, key=len, reverse=True):
        text = text.replace(spelling, MASK)
    return text


def _without_parts(text: str, secrets: list[Texts]) -> str:
    parts = _parts(text)
    distinct = set(parts)
    if not (found := {it for texts in secrets for it in texts.parts & distinct}):
        return text
    pieces, end = [], -1
    for start, part in enumerate(parts):
        if part in found:
            if start > end:
                pieces += [text[max(end, 0) : start], MASK]
            end = start + PART
    return "".join(pieces) + text[end:]


def _parts(text: str) -> list[str]:
    return [text[start : start + PART] for start in range(len(text) - PART + 1)]
