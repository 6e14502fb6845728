// The jobs of work.py, for the Node contestants.

const fs = require("node:fs");
const { setTimeout: sleep } = require("node:timers/promises");

const ledger = fs.openSync(process.env.BENCH_LEDGER, "a");
const entry = new Float64Array(2);

const now = () => Number(process.hrtime.bigint()) / 1e9;

function noop({ n }) {
  entry[0] = n;
  entry[1] = now();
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

function answer(args) {
  noop(args);
  return "x".repeat(Number(args.size));
}

module.exports = { jobs: { noop, wait, burn, answer }, now, slots: Number(process.env.BENCH_SLOTS ?? 1) };
