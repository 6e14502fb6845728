// Pressing a button: asking first, and doing it once however often it is clicked.

import { refresh } from "./live.js";
import { notify } from "./notices.js";
import { showSelection } from "./selection.js";

const DOUBLE_CLICK = 700; // as long as .settling lasts

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

async function post(address) {
  try {
    const response = await fetch(address, { method: "POST", headers: { Accept: "application/json" } });
    if (response.status === 401) return { error: "Your login has ended. Reload to log in." };
    return await response.json();
  } catch {
    return { error: "No answer came, so this may or may not have happened. Reload to see." };
  }
}

function setDisabled(row, isDisabled) {
  for (const control of row.querySelectorAll("button, input")) {
    control.disabled = isDisabled;
    control.checked = false;
  }
  showSelection();
}

// The row keeps its place. If it went, another job's button would slide under the pointer.
async function actOnRow(row, form) {
  row.ariaBusy = "true";
  setDisabled(row, true);
  const doubleClickIsOver = pause(DOUBLE_CLICK);
  const { message, error } = await post(form.action);
  notify(message ?? error, { isTrouble: !message });
  const isGone = Boolean(message) && !row.closest("[data-live]");
  row.classList.toggle("gone", isGone);
  await doubleClickIsOver;
  row.ariaBusy = null;
  setDisabled(row, isGone);
  row.dataset.actedOn = "";
  await refresh();
}

let isLeaving = false;

document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  if (form.method !== "post") return;
  const question = submitter?.dataset.ask;
  if (isLeaving || (question && !confirm(question))) return event.preventDefault();
  const row = form.closest("tr");
  if (row) {
    event.preventDefault();
    actOnRow(row, form);
  } else {
    isLeaving = true;
  }
});

// Back can revive a page as it was left, with ticks and buttons for jobs that have gone.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
