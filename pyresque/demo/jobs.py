"""The demo's jobs, which are what a user's jobs.py might hold."""

import asyncio
import time

from pyresque import Job, current_job, job


@job("notification")
class Notification(Job):
    def perform(self) -> str:
        time.sleep(0.3)
        return f"notified user {self.args['user_id']}"


@job(r"App\Jobs\Thumbnail")
def thumbnail(path: str, width: int = 200) -> dict[str, object]:
    for percent in (25, 50, 75):
        current_job().progress({"percent": percent})
        time.sleep(0.2)
    return {"path": path, "width": width}


@job(r"App\Jobs\Webhook", retry=[0.5])
async def webhook(url: str) -> str:
    await asyncio.sleep(0.2)
    if current_job().attempt == 1:
        raise ConnectionError(f"{url} did not answer")
    return "delivered on the second attempt"


@job(r"App\Jobs\Invoice")
def invoice(total: float) -> None:
    raise ValueError(f"cannot bill {total:.2f}")
