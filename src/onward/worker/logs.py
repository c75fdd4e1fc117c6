"""Log output for Onward's own programs. Inside an application, logging is the application's."""

import json
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any

from onward.formatting import visible, without_passwords
from onward.masking import LOGGERS, STANDARD_FIELDS, current_run, mask_record

#: What `configure_logging` was last called with, for the processes that a worker starts.
chosen: tuple[int, bool] | None = None


class JobFilter(logging.Filter):
    """For a handler: masks secrets, and adds `job_id`, `task`, `queue` and `attempt`.

    Those are None outside a job.
    """

    def filter(self, record: logging.LogRecord) -> bool:
        run = current_run()
        vars(record).setdefault("job_id", run and run.job.id)
        vars(record).setdefault("task", run and run.job.task)
        vars(record).setdefault("queue", run and run.queue)
        vars(record).setdefault("attempt", run and run.job.attempt)
        return mask_record(record)


class _Plain(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        run = current_run()
        # Onward's own lines name their job already.
        job = f"{run.label}: " if run and record.name.partition(".")[0] != "onward" else ""
        return f"{self.formatTime(record)} {record.levelname} {job}{record.message}"

    def format(self, record: logging.LogRecord) -> str:
        # An error's text may come from anyone, and must not steer the terminal.
        return visible(super().format(record))


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": without_passwords(record.getMessage()),
        }
        if (
            traceback := (record.exc_info and self.formatException(record.exc_info))
            or record.exc_text
        ):
            line["traceback"] = without_passwords(traceback)
        for name, value in vars(record).items():
            if name not in STANDARD_FIELDS and value is not None:
                line.setdefault(name, _as_json(value))
        return json.dumps(line, default=str)


def _as_json(value: object) -> Any:
    """A value from `extra=`. One that JSON cannot hold must not cost the whole line."""
    try:
        json.dumps(value, default=str, allow_nan=False)
    except (TypeError, ValueError):
        return repr(value)
    return value


class _Fallback(logging.StreamHandler[Any]):
    """Writes what no handler of the application does, whenever that handler was added."""

    def filter(self, record: logging.LogRecord) -> bool:
        logger: logging.Logger | None = logging.getLogger(record.name)
        while logger:
            if any(self._is_app_log(logger, handler, record) for handler in logger.handlers):
                return False
            logger = logger.parent if logger.propagate else None
        return bool(super().filter(record))

    def _is_app_log(
        self, logger: logging.Logger, handler: logging.Handler, record: logging.LogRecord
    ) -> bool:
        if isinstance(handler, _Fallback | logging.NullHandler):
            return False
        # A handler for errors alone sends alerts, and is not the application's log.
        if handler.level > logging.WARNING and not isinstance(handler, logging.StreamHandler):
            return False
        return logger.parent is None or (
            record.levelno >= handler.level and bool(handler.filter(record))
        )


class _AlwaysEnabled(logging.Logger):
    """By default `dictConfig` and `fileConfig` disable every logger that they do not name."""

    disabled = property(lambda self: False, lambda self, value: None)


def configure_logging(level: int = logging.INFO, as_json: bool = False) -> None:
    """Log to standard error, unless the application has set up logging; JSON overrides that."""
    global chosen
    chosen = level, as_json
    handler = _install(level, as_json)
    logging.basicConfig(level=level, handlers=[handler], force=as_json)
    if as_json:
        logging.captureWarnings(True)
    if not any(isinstance(it, _Fallback) for it in logging.root.handlers):
        logging.root.addHandler(handler)


@contextmanager
def around_import(level: int, as_json: bool) -> Iterator[None]:
    """Configure after the app's import, whose own `basicConfig` must find no handler."""
    _install(level, as_json)
    yield
    configure_logging(level, as_json)


def _install(level: int, as_json: bool) -> logging.Handler:
    # As the last resort, it also outlasts a later `dictConfig` that empties the root logger.
    logging.lastResort = handler = _Fallback()
    handler.addFilter(JobFilter())
    handler.setFormatter(_Json() if as_json else _Plain())
    for name in LOGGERS:
        logger = logging.getLogger(name)
        if type(logger) is logging.Logger:
            logger.__class__ = _AlwaysEnabled
    if logging.getLogger("onward").level == logging.NOTSET:
        logging.getLogger("onward").setLevel(level)
    return handler
