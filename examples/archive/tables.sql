CREATE TABLE export_files (
    job_id bigint PRIMARY KEY,
    path text NOT NULL
);

CREATE TABLE job_archive (
    job_id bigint PRIMARY KEY,
    task text NOT NULL,
    state text NOT NULL,
    args text NOT NULL,
    result text NOT NULL
);
