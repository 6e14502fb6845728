import orders
import work
from celery import Celery

app = Celery(broker=work.URL, backend=work.URL if work.TRACK else None)
app.conf.update(
    task_ignore_result=not work.TRACK,
    worker_enable_remote_control=False,
    # No copy of each unacknowledged message, which would more than halve the rate.
    broker_transport_options={"ack_emulation": False},
    task_protocol=1,  # smaller messages
)
for name, function in work.JOBS.items():
    app.task(function, name=name)

if __name__ == "__main__":
    orders.serve(lambda name, args: app.tasks[name].apply_async(kwargs=args))
