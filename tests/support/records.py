"""What Redis holds, spelt out here so that no test takes it from the code under test."""

import json

OWN = "resque:pyresque:1:"
DIRTY = "Resque_Job_DirtyExitException"


def failure_record(job_id, name="Mark", queue="q", failed_at="2026-12-31T04:21:29+00:00", **fields):
    payload = {"class": name, "args": [{"value": job_id}], "id": job_id}
    return json.dumps(
        {
            "failed_at": failed_at,
            "payload": payload,
            "exception": "E",
            "error": "no",
            "queue": queue,
        }
        | fields
    )
