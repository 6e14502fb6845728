// Pressing a button: asking first, and doing it once however often it is clicked.

import { refresh } from "./live.js";
import { notify, reloadAndNotify } from "./notices.js";
import { post } from "./requests.js";
import { showSelection } from "./selection.js";

const DOUBLE_CLICK = 700; // as long as .settling lasts

const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

// The server may refuse with a question, such as whether to start a second run.
const isAgreedTo = (reply) => reply.question && confirm(`${reply.error} ${reply.question}`);

async function act(address) {
  const reply = await post(address);
  return isAgreedTo(reply) ? post(`${address}&force=1`) : reply;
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
  const doubleClickIsOver = sleep(DOUBLE_CLICK);
  const { message, error } = await act(form.action);
  notify(message ?? error, { isTrouble: !message });
  // A live table learns the row's new state by itself. In a list of jobs, every button takes the job away.
  const isGone = Boolean(message) && !row.closest("[data-live]");
  row.classList.toggle("gone", isGone);
  await doubleClickIsOver;
  row.ariaBusy = null;
  setDisabled(row, isGone);
  row.dataset.actedOn = "";
  await refresh();
}

// Each request takes one step, so that a million jobs outlast no timeout, and progress shows.
async function actInSteps(form) {
  document.querySelector("main").inert = true;
  let reply = { cursor: "" };
  let [soFar, force] = ["", ""];
  while (reply.cursor !== undefined) {
    reply = await post(`${form.action}${force}&cursor=${encodeURIComponent(reply.cursor)}`);
    if (isAgreedTo(reply)) [reply, force] = [{ cursor: "" }, "&force=1"];
    else if (reply.cursor) notify(`${(soFar = reply.message)} ${Math.floor(reply.share_done * 100)}% searched. Keep this page open.`);
  }
  reloadAndNotify(reply.message ?? `${soFar} ${reply.error}`, { isTrouble: !reply.message });
}

// The second click of a double-click presses no button, whatever has come under it by then.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.matches("form[method=post] button")) event.preventDefault();
});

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
  } else if ("inSteps" in form.dataset) {
    event.preventDefault();
    actInSteps(form);
  } else {
    isLeaving = true;
    if (submitter) submitter.ariaDisabled = "true";
  }
});

// Back can revive a page as it was left, with ticks and buttons for jobs that have gone.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

// Makes this entry of the history a plain GET, so that Reload and Back hide the secrets again.
if (document.querySelector("[data-revealed]")) history.replaceState(null, "", location.href);
