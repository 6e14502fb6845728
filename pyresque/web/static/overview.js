// The overview's charts, made from the totals of each refresh.

import { Chart } from "./chart.js";

const WINDOW = 120; // seconds
const TICKS = ["2 min ago", "1 min ago", "now"];

const charts = [...document.querySelectorAll(".chart")].map((figure) => new Chart(figure, WINDOW, TICKS));

// Kept for the tab, so that the charts survive a look at another page.
const storageKey = `pyresque.samples ${document.querySelector(".brand").pathname}`;
let samples = JSON.parse(sessionStorage.getItem(storageKey) ?? "[]");

function record() {
  const sample = JSON.parse(document.getElementById("totals").dataset.sample);
  const isRecent = ({ time }) => time > sample.time - WINDOW && time < sample.time - 0.5;
  samples = [...samples.filter(isRecent), sample];
  sessionStorage.setItem(storageKey, JSON.stringify(samples));

  const points = samples.map((now, index) => {
    const before = samples[index - 1];
    // Someone may have reset a counter.
    const rate = (name) => before && Math.max(now[name] - before[name], 0) / (now.time - before.time);
    const { time, pending: queued, delayed } = now;
    return { time, queued, delayed, processed: rate("processed"), failed: rate("failed") };
  });
  for (const chart of charts) chart.show(points, { readsLatest: true });
}

record();
document.addEventListener("refreshed", record);
