"""The app whose jobs are in the recordings."""

import time
from pathlib import Path

from pyresque import Retry, current_job, job


def work(name):
    with Path("marks").open("a") as marks:
        marks.write(f'["{name}", {current_job().attempt}]\n')
    if Path("recording").exists():
        if name in ("retrying", "failed"):
            raise ConnectionError(name)
        if name == "holding":
            raise Retry(after=3600, hold=True)
        while name.startswith("held"):
            time.sleep(1)
    return name


job("Plain")(work)
job("Holding")(work)
job("Fair", fair="{name}", retry=[0])(work)
job("Retried", retry=[3600])(work)
job("Locked", lock="account")(work)
job("Rated", rate="1/h")(work)
job("Recurring", queue="idle", cron="* * * * * *")(lambda: work("recurring"))
