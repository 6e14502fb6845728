import dramatiq
import orders
import work
from dramatiq.brokers.redis import RedisBroker
from dramatiq.results import Results
from dramatiq.results.backends import RedisBackend
from redis import Redis

# Greenlets are faster on one connection than on a pool; real threads contend for its lock.
client = Redis.from_url(work.URL, single_connection_client=work.SLOTS > 1)
# Without the default middleware (retries, time limits, callbacks), which these jobs do not use.
broker = RedisBroker(client=client, middleware=[], maintenance_chance=0)
if work.TRACK:
    broker.add_middleware(Results(backend=RedisBackend(client=client), store_results=True))
dramatiq.set_broker(broker)
actors = {name: dramatiq.actor(function) for name, function in work.JOBS.items()}

if __name__ == "__main__":
    orders.serve(lambda name, args: actors[name].send(**args))
