import orders
import work
from huey import RedisHuey
from redis import Redis

# Greenlets that share a connection must not block on it.
huey = RedisHuey(url=work.URL, blocking=work.SLOTS == 1, results=work.TRACK, store_none=work.TRACK)
# One connection, as redis-py's pool checks its socket before each command.
huey.storage.conn = Redis.from_url(work.URL, single_connection_client=True)
tasks = {name: huey.task()(function) for name, function in work.JOBS.items()}

if __name__ == "__main__":
    orders.serve(lambda name, args: tasks[name](**args))
