"""What format 2 adds to format 1."""

from onward.database.sql import Sql

VERSION_2 = [
    Sql("CREATE {marker}"),
    # The oldest format whose jobs the database may hold. Format 1 gave its keys no scope.
    Sql("ALTER TABLE onward_format ADD COLUMN oldest_jobs integer NOT NULL DEFAULT 2"),
    # A new database has no row here yet.
    Sql("UPDATE onward_format SET oldest_jobs = 1"),
    Sql("""
        CREATE INDEX onward_batches_children ON onward_batches (parent_id, id)
        WHERE parent_id IS NOT NULL
    """),
    Sql("CREATE INDEX onward_schedules_next ON onward_schedules (next_at) WHERE NOT paused"),
    # The names of an app's hooks, and of the tasks by which that app is recognised.
    Sql("CREATE TABLE onward_hooks (id {identity}, hooks text NOT NULL, tasks text NOT NULL)"),
    Sql("""
        CREATE TABLE onward_worker_deaths (
            worker_id {key},
            heartbeat_at double precision NOT NULL,
            found_at double precision NOT NULL,
            jobs integer NOT NULL,
            instance_id text NOT NULL,
            reason text NOT NULL
        )
    """),
    # The key for the digests of secrets, encrypted under each of an app's secret keys.
    Sql("CREATE TABLE onward_secret_keys (key_id text PRIMARY KEY, digest_key text NOT NULL)"),
    # A member of a batch that a call from outside has merged into.
    Sql("ALTER TABLE onward_jobs ADD COLUMN shared boolean NOT NULL DEFAULT false"),
    # A member that was cancelled because a job before it failed, and a batch's count of those.
    Sql("ALTER TABLE onward_history ADD COLUMN behind_failure boolean NOT NULL DEFAULT false"),
    Sql("ALTER TABLE onward_batches ADD COLUMN behind_failure bigint NOT NULL DEFAULT 0"),
    # A JSON list of names. `name` joins them, which is ambiguous. `fingerprint` is no longer used.
    Sql("ALTER TABLE onward_checkpoints ADD COLUMN path text"),
    # Waits, and steps that have raised. See Checkpoint.
    *(
        Sql(f"ALTER TABLE onward_checkpoints ADD COLUMN {column}")
        for column in (
            "started_at double precision",
            "turn integer NOT NULL DEFAULT 0",
            "wait text",
            "topic text",
            "deadline double precision",
            "error text",
            "failures integer NOT NULL DEFAULT 0",
            "passed boolean NOT NULL DEFAULT false",
        )
    ),
    # A JSON list of what a scheduled or blocked job is parked for.
    Sql("ALTER TABLE onward_jobs ADD COLUMN waits text"),
    # Parked jobs to look at again, because they were locked when a child of theirs ended.
    Sql("CREATE TABLE onward_wakeups (job_id bigint NOT NULL, due_at double precision NOT NULL)"),
    Sql("CREATE INDEX onward_wakeups_time ON onward_wakeups (due_at)"),
    # Unread messages, and the keys of all that a job has been sent.
    Sql("""
        CREATE TABLE onward_messages (
            job_id bigint NOT NULL,
            position bigint NOT NULL,
            sent_at double precision NOT NULL,
            topic text {bytewise} NOT NULL,
            value text NOT NULL,
            PRIMARY KEY (job_id, topic, position)
        )
    """),
    Sql("""
        CREATE TABLE onward_message_keys (
            job_id bigint NOT NULL,
            message_key text {bytewise} NOT NULL,
            PRIMARY KEY (job_id, message_key)
        )
    """),
    # The children of each step of a job, with their outcomes.
    Sql("""
        CREATE TABLE onward_children (
            parent_id bigint NOT NULL,
            child_id bigint NOT NULL,
            position integer NOT NULL,
            depth integer NOT NULL,
            owned boolean NOT NULL,
            name text {bytewise} NOT NULL,
            task text NOT NULL,
            state text,
            result text,
            PRIMARY KEY (parent_id, name, position)
        )
    """),
    Sql("CREATE INDEX onward_children_child ON onward_children (child_id)"),
    Sql("""
        CREATE INDEX onward_children_pending ON onward_children (parent_id, name, position)
        WHERE state IS NULL
    """),
    # What jobs publish. `place` and `digest` tell a replay what it has published before.
    Sql("""
        CREATE TABLE onward_streams (
            job_id bigint NOT NULL,
            position bigint NOT NULL,
            published_at double precision NOT NULL,
            place bigint,
            digest bigint NOT NULL,
            value text NOT NULL,
            PRIMARY KEY (job_id, position)
        )
    """),
    # Limits and rates: each key's permits in use, and its wait queues as JSON.
    Sql("""
        CREATE TABLE onward_limits (
            id {identity}, used integer NOT NULL, name text {bytewise} NOT NULL, waiting text
        )
    """),
    Sql("CREATE INDEX onward_limits_name ON onward_limits (name, id)"),
    # Permits that are given back at some time: a JSON object with a number for each key.
    Sql("""
        CREATE TABLE onward_releases (
            id {identity}, due_at double precision NOT NULL, permits text NOT NULL
        )
    """),
    Sql("CREATE INDEX onward_releases_time ON onward_releases (due_at)"),
    # See engine/format1_limits.py, which takes over the limits once this table has a row.
    Sql("ALTER TABLE onward_workers ADD COLUMN format integer NOT NULL DEFAULT 1"),
    Sql("ALTER TABLE onward_openings ADD COLUMN copied boolean NOT NULL DEFAULT false"),
    Sql("""
        INSERT INTO onward_openings (gate, places, opens_at)
        SELECT '-', 0, 1e10 FROM onward_format WHERE oldest_jobs = 1
    """),
    # Fair and ordered keys. A job that `skips` gives up its ordered key if it fails.
    *(
        Sql(f"ALTER TABLE {table} ADD COLUMN {column}")
        for table in ("onward_jobs", "onward_history")
        for column in (
            "fair_key text {bytewise} NOT NULL DEFAULT ''",
            "weight double precision",
            "ordered_key text {bytewise}",
            "skips boolean NOT NULL DEFAULT false",
            "holds_key boolean NOT NULL DEFAULT false",
        )
    ),
    Sql("ALTER TABLE onward_jobs ADD COLUMN woken_at double precision"),
    # The ids of the secret keys that a job needs, and of those that a worker has.
    *(
        Sql(f"ALTER TABLE {table} ADD COLUMN secret_keys text {{bytewise}} NOT NULL DEFAULT ''")
        for table in ("onward_jobs", "onward_history", "onward_workers")
    ),
    # With `0 - priority` for `-priority`, no planner takes these for the older indexes.
    Sql("""
        CREATE INDEX onward_jobs_by_task ON onward_jobs (queue, task, (0 - priority), id)
        WHERE state = 'ready' AND line IS NULL
    """),
    Sql("""
        CREATE INDEX onward_jobs_woken
        ON onward_jobs (queue, (task || secret_keys), (0 - priority), fair_key, id)
        WHERE state = 'ready' AND woken_at IS NOT NULL
    """),
    Sql("""
        CREATE INDEX onward_jobs_fair_line ON onward_jobs (line, (0 - priority), fair_key, id)
        WHERE line > '-' AND fair_key <> ''
    """),
    Sql("""
        CREATE INDEX onward_jobs_ordered ON onward_jobs (ordered_key, holds_key DESC, id)
        WHERE ordered_key IS NOT NULL
    """),
    Sql("CREATE INDEX onward_history_holding ON onward_history (ordered_key) WHERE holds_key"),
    # A job's own options as JSON; the seconds after `run_at` in which it must start, until it has;
    # and the time of the schedule's tick that stored it.
    *(
        Sql(f"ALTER TABLE {table} ADD COLUMN {column}")
        for table in ("onward_jobs", "onward_history")
        for column in ("options text", "expires double precision", "tick double precision")
    ),
    Sql("""
        CREATE INDEX onward_jobs_expiring ON onward_jobs ((run_at + expires))
        WHERE expires IS NOT NULL AND state <> 'blocked' AND state <> 'running'
    """),
    # Set when the first run has ended.
    Sql("ALTER TABLE onward_jobs ADD COLUMN first_started_at double precision"),
    # By the job's own retention, in place of the app's.
    Sql("ALTER TABLE onward_history ADD COLUMN keep_until double precision"),
    Sql("""
        CREATE INDEX onward_history_kept ON onward_history (keep_until) WHERE keep_until IS NOT NULL
    """),
    # A failed job's task and kind of error, as a number. See engine/failure_groups.py.
    Sql("ALTER TABLE onward_history ADD COLUMN error_group bigint"),
    Sql("""
        CREATE INDEX onward_history_errors ON onward_history (error_group, id, finished_at)
        WHERE state = 'failed'
    """),
    Sql("""
        CREATE INDEX onward_history_batch_state ON onward_history (batch_id, state, id)
        WHERE state <> 'succeeded' AND batch_id IS NOT NULL
    """),
    # How many of a batch's ended members were nested batches that have been removed.
    *(
        Sql(f"ALTER TABLE onward_batches ADD COLUMN removed_{state} bigint NOT NULL DEFAULT 0")
        for state in ("succeeded", "failed", "cancelled")
    ),
    # The ticks since a schedule's last run that stored no job, and the time of the last.
    Sql("ALTER TABLE onward_schedules ADD COLUMN skipped bigint NOT NULL DEFAULT 0"),
    Sql("ALTER TABLE onward_schedules ADD COLUMN skipped_at double precision"),
    # What operators are asked to confirm, and the jobs that each change has yet to reach.
    Sql("""
        CREATE TABLE onward_changes (
            id text {bytewise} PRIMARY KEY,
            created_at double precision NOT NULL,
            definition text NOT NULL,
            result text
        )
    """),
    Sql("""
        CREATE TABLE onward_change_targets (
            list_id bigint NOT NULL,
            position bigint NOT NULL,
            created_at double precision NOT NULL,
            jobs text NOT NULL,
            PRIMARY KEY (list_id, position)
        )
    """),
    # Which shard this queue is and, on the first, which others have been given jobs.
    Sql("""
        CREATE TABLE onward_shards (
            position integer PRIMARY KEY, name text NOT NULL, is_own boolean NOT NULL
        )
    """),
]
