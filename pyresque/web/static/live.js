// Keeps a page current by fetching it again and swapping its [data-live] parts.
// All markup thus comes from the server's templates, and is escaped in one place.

import { Chart, WINDOW } from "./chart.js";

const INTERVAL = 2000;
const PATIENCE = 15000;

const toggle = document.getElementById("live");
const stale = document.getElementById("stale");
const charts = [...document.querySelectorAll(".chart")].map((figure) => new Chart(figure));

// Kept for the tab, so that the charts survive a look at another page.
const storageKey = `pyresque.samples ${document.querySelector(".brand").pathname}`;
let samples = JSON.parse(sessionStorage.getItem(storageKey) ?? "[]");

function record(page) {
  const sample = JSON.parse(page.getElementById("totals").dataset.sample);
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
  for (const chart of charts) chart.show(points);
}

// Swapping would take away the focus, the selection, or the button about to be clicked.
function isInUse(part) {
  const selection = getSelection();
  const isSelected = !selection.isCollapsed && selection.containsNode(part, true);
  return isSelected || part.querySelector(":focus-visible, :active, button:hover");
}

async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE) });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (response.status === 401) throw new Error("The session has ended. Reload to log in.");
  if (!response.ok) throw new Error(page.getElementById("problem")?.textContent ?? response.status);
  record(page);
  for (const { id } of document.querySelectorAll("details[open]")) {
    page.getElementById(id)?.setAttribute("open", "");
  }
  for (const part of document.querySelectorAll("[data-live]")) {
    if (!isInUse(part)) part.replaceWith(page.getElementById(part.id));
  }
}

async function poll() {
  if (toggle.ariaPressed === "true" && !document.hidden) {
    try {
      await refresh();
      stale.hidden = true;
    } catch (error) {
      const text = `These figures are out of date. ${error.message}`;
      if (stale.textContent !== text) stale.textContent = text; // or it is read aloud again
      stale.hidden = false;
    }
  }
  setTimeout(poll, INTERVAL);
}

record(document);
if (toggle) {
  toggle.addEventListener("click", () => {
    const isLive = toggle.ariaPressed !== "true";
    toggle.ariaPressed = String(isLive);
    toggle.textContent = isLive ? "Live" : "Paused";
  });
  setTimeout(poll, INTERVAL / 2);
}
