"""Log output for Onward's own programs. Inside an application, logging is the application's."""

import json
import logging
import re
from datetime import UTC, datetime

from onward.worker.run import current

#: What `configure` was last called with, for the processes that a worker starts.
chosen: tuple[int, bool] | None = None

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class JobFilter(logging.Filter):
    """Adds `job_id` and `task` to every record: None outside a job. Attach it to a handler."""

    def filter(self, record: logging.LogRecord) -> bool:
        run = current.get(None)
        vars(record).setdefault("job_id", run and run.job.id)
        vars(record).setdefault("task", run and run.job.task)
        return True


class _Plain(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        # An error's text may come from anyone, and must not steer the terminal.
        return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", super().format(record))


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            "job_id": vars(record)["job_id"],
            "task": vars(record)["task"],
            "traceback": record.exc_info and self.formatException(record.exc_info),
        }
        return json.dumps({key: value for key, value in line.items() if value}, default=str)


def configure(level: int, as_json: bool) -> None:
    """Log to standard error, unless the application has set up logging; JSON overrides that."""
    global chosen
    chosen = level, as_json
    handler = logging.StreamHandler()
    handler.addFilter(JobFilter())
    handler.setFormatter(_Json() if as_json else _Plain("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(level=level, handlers=[handler], force=as_json)
    if logging.getLogger("onward").level == logging.NOTSET:
        logging.getLogger("onward").setLevel(level)
