"""Archives every deleted job, and removes the rows that it made, in the same transaction."""

import json
from datetime import timedelta

import onward


class Archive(onward.Hooks):
    def insert(self, tx, request, call_next):
        jobs = call_next()
        for job in jobs:
            if job.task == "export" and not job.duplicate:
                tx.execute(
                    "INSERT INTO export_files VALUES (:id, :path)",
                    {"id": job.id, "path": path_for(job.id)},
                )
        return jobs

    def on_deleted(self, tx, jobs):
        for job in jobs:
            tx.execute(
                "INSERT INTO job_archive VALUES (:id, :task, :state, :args, :result)",
                {
                    "id": job.id,
                    "task": job.task,
                    "state": job.state.value,
                    "args": json.dumps(job.raw_args),
                    "result": json.dumps(job.raw_result),
                },
            )
            tx.execute("DELETE FROM export_files WHERE job_id = :id", {"id": job.id})


app = onward.App(hooks=[Archive()], retention=onward.Retention(succeeded=timedelta(days=1)))


def path_for(job_id: int) -> str:
    return f"exports/{job_id}.csv"


@app.task(name="export")
def export(customer_id: int) -> str:
    return path_for(onward.current_job().id)
