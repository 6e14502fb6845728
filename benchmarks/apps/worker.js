// The jobs of work.py, and a process of BENCH_SLOTS node-resque workers to run them.

const fs = require("node:fs");
const { setTimeout: sleep } = require("node:timers/promises");
const Redis = require("ioredis");
const { Worker } = require("node-resque");

const ledger = fs.openSync(process.env.BENCH_LEDGER, "a");
const entry = new Float64Array(2);

function noop({ n }) {
  entry[0] = n;
  entry[1] = Number(process.hrtime.bigint()) / 1e9;
  fs.writeSync(ledger, entry);
}

async function wait(args) {
  await sleep(10);
  noop(args);
}

function cpuMicroseconds() {
  const { user, system } = process.cpuUsage();
  return user + system;
}

function burn(args) {
  const end = cpuMicroseconds() + 1000;
  while (cpuMicroseconds() < end);
  noop(args);
}

async function main() {
  const slots = Number(process.env.BENCH_SLOTS ?? 1);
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
    (_, slot) => new Worker({ ...options, name: `bench:${process.pid}+${slot}` }, { noop, wait, burn }),
  );
  for (const worker of workers) await worker.connect();
  await Promise.all(workers.map((worker) => worker.start()));
}

main();
