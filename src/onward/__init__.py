"""Background jobs that live in your application's own database."""

from onward.app import App
from onward.client.batch import Batch
from onward.client.hooks import (
    ClaimRequest,
    DeleteBeforeRequest,
    DeleteManyRequest,
    Hooks,
    HookTransaction,
    InsertRequest,
    JobRequest,
    JobsRequest,
)
from onward.client.job import Job, Progress
from onward.client.schedules import Schedule
from onward.client.task import Sender, Task
from onward.errors import (
    Abort,
    BatchFinished,
    BatchNotFound,
    ConfigurationError,
    DatabaseError,
    DatabaseUnavailable,
    HookError,
    Interrupted,
    InvalidArgument,
    InvalidConnection,
    InvalidState,
    JobCancelled,
    JobFailed,
    JobLost,
    JobNotFound,
    JobRunning,
    KeyHeld,
    NotStored,
    OnwardError,
    OutcomeUnknown,
    ScheduleNotFound,
    SchemaTooNew,
    Snooze,
    StepError,
    WaitTimeout,
)
from onward.events import BatchEvent, Event, JobEvent, StepEvent, WorkerEvent
from onward.jobs.records import JobError, State
from onward.jobs.workers import WorkerInfo
from onward.maintenance.retention import Retention
from onward.tasks.call import Call
from onward.tasks.policies import Debounce, Limit, Rate, Retry
from onward.worker.cursor import Cursor
from onward.worker.running_job import RunningJob, current_job
from onward.worker.steps import Step

__all__ = [
    "Abort",
    "App",
    "Batch",
    "BatchEvent",
    "BatchFinished",
    "BatchNotFound",
    "Call",
    "ClaimRequest",
    "ConfigurationError",
    "Cursor",
    "DatabaseError",
    "DatabaseUnavailable",
    "Debounce",
    "DeleteBeforeRequest",
    "DeleteManyRequest",
    "Event",
    "HookError",
    "HookTransaction",
    "Hooks",
    "InsertRequest",
    "Interrupted",
    "InvalidArgument",
    "InvalidConnection",
    "InvalidState",
    "Job",
    "JobCancelled",
    "JobError",
    "JobEvent",
    "JobFailed",
    "JobLost",
    "JobNotFound",
    "JobRequest",
    "JobRunning",
    "JobsRequest",
    "KeyHeld",
    "Limit",
    "NotStored",
    "OnwardError",
    "OutcomeUnknown",
    "Progress",
    "Rate",
    "Retention",
    "Retry",
    "RunningJob",
    "Schedule",
    "ScheduleNotFound",
    "SchemaTooNew",
    "Sender",
    "Snooze",
    "State",
    "Step",
    "StepError",
    "StepEvent",
    "Task",
    "WaitTimeout",
    "WorkerEvent",
    "WorkerInfo",
    "current_job",
]
