"""The tables of format 1, as release 0.1.0 made them."""

from onward.database.sql import Sql

_JOB_COLUMNS = """
    priority integer NOT NULL DEFAULT 0,
    attempt integer NOT NULL DEFAULT 0,
    created_at double precision NOT NULL,
    run_at double precision NOT NULL,
    started_at double precision,
    worker_id bigint,
    batch_id bigint,
    reports_on bigint,
    token bigint,
    state text NOT NULL,
    task text {bytewise} NOT NULL,
    queue text {bytewise} NOT NULL,
    once boolean NOT NULL DEFAULT false,
    watched boolean NOT NULL DEFAULT false,
    checkpointed boolean NOT NULL DEFAULT false,
    unique_key text {bytewise},
    gates text,
    progress text,
    meta text
"""

VERSION_1 = [
    # Unfinished jobs. Large values come last, so that SQLite need not step over them.
    Sql(f"""
        CREATE TABLE onward_jobs (
            id {{identity}},
            claim bigint NOT NULL DEFAULT 0,
            {_JOB_COLUMNS},
            failures integer NOT NULL DEFAULT 0,
            crashes integer NOT NULL DEFAULT 0,
            resumptions integer NOT NULL DEFAULT 0,
            blockers integer NOT NULL DEFAULT 0,
            light boolean NOT NULL DEFAULT false,
            cancelling boolean NOT NULL DEFAULT false,
            debounce_key text {{bytewise}},
            line text {{bytewise}},
            errors text,
            args text NOT NULL
        )
    """),
    Sql("""
        CREATE INDEX onward_jobs_ready ON onward_jobs (queue, (-priority), id)
        WHERE state = 'ready' AND line IS NULL
    """),
    Sql("CREATE INDEX onward_jobs_scheduled ON onward_jobs (run_at) WHERE state = 'scheduled'"),
    Sql("CREATE INDEX onward_jobs_running ON onward_jobs (worker_id) WHERE state = 'running'"),
    Sql("CREATE INDEX onward_jobs_blocked ON onward_jobs (id) WHERE state = 'blocked'"),
    Sql("CREATE INDEX onward_jobs_cancelling ON onward_jobs (id) WHERE cancelling"),
    Sql("""
        CREATE INDEX onward_jobs_line ON onward_jobs (line, (-priority), id) WHERE line IS NOT NULL
    """),
    Sql("""
        CREATE INDEX onward_jobs_holding ON onward_jobs (claim)
        WHERE claim <> 0 AND gates IS NOT NULL
    """),
    Sql("""
        CREATE UNIQUE INDEX onward_jobs_unique ON onward_jobs (unique_key)
        WHERE unique_key IS NOT NULL
    """),
    Sql("""
        CREATE UNIQUE INDEX onward_jobs_debounce ON onward_jobs (debounce_key)
        WHERE debounce_key IS NOT NULL
    """),
    Sql("CREATE INDEX onward_jobs_batch ON onward_jobs (batch_id, id) WHERE batch_id IS NOT NULL"),
    Sql("CREATE INDEX onward_jobs_report ON onward_jobs (reports_on) WHERE reports_on IS NOT NULL"),
    # Finished jobs.
    Sql(f"""
        CREATE TABLE onward_history (
            id {{key}},
            finished_at double precision NOT NULL,
            {_JOB_COLUMNS},
            errors text,
            result text,
            args text NOT NULL
        )
    """),
    Sql("""
        CREATE INDEX onward_history_succeeded ON onward_history (finished_at)
        WHERE state = 'succeeded'
    """),
    Sql("""
        CREATE INDEX onward_history_unsuccessful ON onward_history (state, finished_at)
        WHERE state <> 'succeeded'
    """),
    Sql(
        "CREATE INDEX onward_history_state ON onward_history (state, id) WHERE state <> 'succeeded'"
    ),
    Sql("""
        CREATE INDEX onward_history_batch ON onward_history (batch_id, id)
        WHERE batch_id IS NOT NULL
    """),
    Sql("""
        CREATE INDEX onward_history_report ON onward_history (reports_on)
        WHERE reports_on IS NOT NULL
    """),
    # Large arguments, of jobs in either table.
    Sql("CREATE TABLE onward_payloads (job_id {key}, payload text NOT NULL)"),
    # Steps and cursors. A step with no value has started but not finished.
    Sql("""
        CREATE TABLE onward_checkpoints (
            job_id bigint NOT NULL,
            kind text NOT NULL,
            name text {bytewise} NOT NULL,
            saved_at double precision NOT NULL,
            fingerprint text,
            value text,
            PRIMARY KEY (job_id, kind, name)
        )
    """),
    Sql("""
        CREATE TABLE onward_batches (
            id {identity},
            parent_id bigint,
            token bigint,
            total bigint NOT NULL DEFAULT 0,
            succeeded bigint NOT NULL DEFAULT 0,
            failed bigint NOT NULL DEFAULT 0,
            cancelled bigint NOT NULL DEFAULT 0,
            created_at double precision NOT NULL,
            touched_at double precision NOT NULL,
            finished_at double precision,
            state text NOT NULL,
            called_off boolean NOT NULL DEFAULT false,
            stall_reported boolean NOT NULL DEFAULT false,
            name text,
            on_success text,
            on_failure text,
            on_finish text
        )
    """),
    Sql("CREATE INDEX onward_batches_state ON onward_batches (state, id)"),
    Sql("""
        CREATE INDEX onward_batches_parent ON onward_batches (parent_id)
        WHERE parent_id IS NOT NULL
    """),
    # Who waits for whom: a job after a job ('job') or after a batch ('batch'), and a batch for
    # a job that was already there when the batch tried to add it ('guest').
    Sql("""
        CREATE TABLE onward_links (
            kind text NOT NULL,
            parent_id bigint NOT NULL,
            waiter_id bigint NOT NULL,
            met boolean NOT NULL DEFAULT false,
            PRIMARY KEY (parent_id, kind, waiter_id)
        )
    """),
    Sql("CREATE INDEX onward_links_waiter ON onward_links (waiter_id)"),
    # Room at a limit or a rate that opens at a given time, and has not been handed on yet.
    # A row with no gate has the places at many gates in `bundle`.
    Sql("""
        CREATE TABLE onward_openings (
            id {identity},
            opens_at double precision NOT NULL,
            places integer NOT NULL,
            gate text {bytewise} NOT NULL,
            bundle text
        )
    """),
    Sql("CREATE INDEX onward_openings_time ON onward_openings (opens_at)"),
    Sql("CREATE INDEX onward_openings_gate ON onward_openings (gate)"),
    Sql("""
        CREATE TABLE onward_workers (
            id {identity},
            started_at double precision NOT NULL,
            heartbeat_at double precision NOT NULL,
            lease double precision NOT NULL,
            pid integer NOT NULL,
            concurrency integer NOT NULL,
            has_lock boolean NOT NULL DEFAULT false,
            stopping boolean NOT NULL DEFAULT false,
            instance_id text NOT NULL,
            host text NOT NULL,
            ticket text,
            queues text,
            tasks text NOT NULL
        )
    """),
    Sql("""
        CREATE TABLE onward_leader (
            id integer PRIMARY KEY,
            term bigint NOT NULL,
            worker_id bigint,
            expires_at double precision NOT NULL
        )
    """),
    Sql("INSERT INTO onward_leader (id, term, expires_at) VALUES (1, 0, 0)"),
    Sql("""
        CREATE TABLE onward_pauses (
            queue text {bytewise} PRIMARY KEY,
            paused_at double precision NOT NULL
        )
    """),
    # `declared_at` is null for a schedule that was added at run time rather than in code.
    Sql("""
        CREATE TABLE onward_schedules (
            name text {bytewise} PRIMARY KEY,
            next_at double precision NOT NULL,
            last_at double precision,
            last_job_id bigint,
            declared_at double precision,
            paused boolean NOT NULL DEFAULT false,
            definition text NOT NULL
        )
    """),
]
