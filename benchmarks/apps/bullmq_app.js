// A BullMQ worker with BENCH_SLOTS slots, or with --produce the loop of orders.py.

const readline = require("node:readline");
const { Queue, Worker } = require("bullmq");
const Redis = require("ioredis");
const { jobs, now, slots } = require("./work.js");

const connection = new Redis(`redis://${process.env.REDIS_BACKEND}`, { maxRetriesPerRequest: null });

async function produce() {
  const queue = new Queue("bench", { connection });
  const opts = { removeOnComplete: !process.env.BENCH_TRACK };
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const [name, first, count, extra] = JSON.parse(line);
    const began = now();
    for (let at = 0; at < count; at += 500) {
      const length = Math.min(500, count - at);
      await queue.addBulk(Array.from({ length }, (_, i) => ({ name, data: { n: first + at + i, ...extra }, opts })));
    }
    console.log(began, now());
  }
}

if (process.argv.includes("--produce")) produce();
else new Worker("bench", async (job) => jobs[job.name](job.data), { connection, concurrency: slots });
