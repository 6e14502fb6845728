// Keeps a page current by fetching it again and swapping its [data-live] parts.
// All markup thus comes from the server's templates, and is escaped in one place.

import { fetchPage } from "./requests.js";

const INTERVAL = 2000;
const LONGEST_INTERVAL = 15000;

const toggle = document.getElementById("live");
const stale = document.getElementById("stale");
const isProblemPage = Boolean(document.querySelector(".problem"));

let isPaused = false;
let isHolding = false;
let latestRequest = 0;
let pressed = null;
let underMouse = null;

// Not :hover and :active, which a touch screen leaves on after the finger has gone.
document.addEventListener("pointerover", ({ pointerType, target }) => {
  underMouse = pointerType === "mouse" ? target : null;
});
document.addEventListener("pointerout", () => (underMouse = null));
document.addEventListener("pointerdown", ({ target }) => (pressed = target));
for (const name of ["pointerup", "pointercancel"]) document.addEventListener(name, () => (pressed = null));

// Swapping would take away the focus, the selection, or the button about to be clicked.
function isInUse(part) {
  const selection = getSelection();
  return (
    (!selection.isCollapsed && selection.containsNode(part, true)) ||
    part.contains(pressed) ||
    part.contains(underMouse?.closest(".actions, button") ?? null) ||
    Boolean(part.querySelector(":focus-visible, [aria-busy]"))
  );
}

// A finger may be on its way to a button, so if the buttons have changed, they take no click yet.
function swap(part, fresh) {
  const actionsOf = (one) => [...one.querySelectorAll("form")].map((form) => form.getAttribute("action")).join();
  fresh.classList.toggle("settling", actionsOf(fresh) !== actionsOf(part));
  part.replaceWith(fresh);
}

// In a table that is holding still, the rows whose buttons were pressed show what came of it.
function swapActedOnRows(part, fresh) {
  for (const row of part.querySelectorAll("[data-acted-on]:not([aria-busy])")) {
    const freshRow = [...fresh.querySelectorAll("[data-key]")].find((one) => one.dataset.key === row.dataset.key);
    row.classList.toggle("gone", !freshRow);
    row.inert = !freshRow;
    if (freshRow && !row.contains(pressed)) row.replaceChildren(...freshRow.children);
  }
}

function show(page) {
  for (const { id } of document.querySelectorAll("details[open]")) {
    page.getElementById(id)?.setAttribute("open", "");
  }
  isHolding = false;
  for (const part of document.querySelectorAll("[data-live]")) {
    const fresh = page.getElementById(part.id);
    if (isInUse(part)) {
      swapActedOnRows(part, fresh);
      isHolding = true;
    } else {
      swap(part, fresh);
    }
  }
  document.dispatchEvent(new Event("refreshed"));
}

function state() {
  if (isPaused) return "Paused";
  if (isProblemPage || !stale.hidden) return "Offline";
  return isHolding ? "Holding" : "Live";
}

function showState() {
  if (!toggle) return;
  toggle.ariaPressed = String(!isPaused);
  toggle.textContent = toggle.dataset.state = state();
}

export async function refresh() {
  const request = ++latestRequest;
  try {
    const page = await fetchPage(location.href);
    if (request !== latestRequest) return;
    if (isProblemPage) return location.reload();
    show(page);
    stale.hidden = true;
  } catch (error) {
    const text = `These figures are out of date. ${error.message}`;
    if (stale.textContent !== text) stale.textContent = text; // or it is read aloud again
    stale.hidden = isProblemPage;
  }
  showState();
}

async function poll() {
  const start = performance.now();
  if (!isPaused && !document.hidden) await refresh();
  // A page that is costly, such as that of one job among a million, is fetched less often.
  setTimeout(poll, Math.min(Math.max(INTERVAL, 3 * (performance.now() - start)), LONGEST_INTERVAL));
}

if (toggle) {
  toggle.addEventListener("click", () => {
    isPaused = !isPaused;
    showState();
  });
  showState();
  setTimeout(poll, INTERVAL / 2);
}
