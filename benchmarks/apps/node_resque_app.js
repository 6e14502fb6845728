// A process of BENCH_SLOTS node-resque workers.

const Redis = require("ioredis");
const { Worker } = require("node-resque");
const { jobs, slots } = require("./work.js");

async function main() {
  // Many workers share one connection, so that their commands travel together.
  const redis = new Redis(`redis://${process.env.REDIS_BACKEND}`, {
    enableAutoPipelining: slots > 1,
  });
  redis.setMaxListeners(0);
  const options = {
    connection: { redis },
    queues: process.env.QUEUE.split(","),
    timeout: Number(process.env.BENCH_POLL_MS ?? 5000),
  };
  // Not MultiWorker, which adds one worker at a time and drops them while its loop is busy.
  const workers = Array.from(
    { length: slots },
    (_, slot) => new Worker({ ...options, name: `bench:${process.pid}+${slot}` }, jobs),
  );
  for (const worker of workers) await worker.connect();
  await Promise.all(workers.map((worker) => worker.start()));
}

main();
