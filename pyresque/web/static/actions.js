// Pressing a button: asking first, and doing it once however often it is clicked.

import { refresh } from "./live.js";
import { notify, notifyOnNextPage } from "./notices.js";
import { post } from "./requests.js";
import { showSelection } from "./selection.js";

const DOUBLE_CLICK = 700; // as long as .settling lasts

const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

// An action on many jobs goes in steps, so that it outlasts no timeout, and progress shows.
// The server may refuse with a question, such as whether to start a second run.
async function act(address, body) {
  let [reply, soFar] = [{ cursor: "" }, ""];
  while (reply.cursor !== undefined) {
    reply = await post(`${address}${address.includes("?") ? "&" : "?"}cursor=${encodeURIComponent(reply.cursor)}`, body);
    if (reply.question && confirm(`${reply.error} ${reply.question}`)) {
      [address, reply] = [`${address}&force=1`, { cursor: "" }];
    } else if (reply.cursor) {
      soFar = reply.count ? `${reply.message} ` : "";
      notify(`${soFar}${Math.floor(reply.share_done * 100)}% searched. Keep this page open.`);
    }
  }
  return { text: reply.message ?? soFar + reply.error, isTrouble: !reply.message };
}

function setDisabled(row, isDisabled) {
  for (const control of row.querySelectorAll("button, input")) {
    control.disabled = isDisabled;
    control.checked = false;
  }
  showSelection();
}

// The row keeps its place. If it went, another job's button would slide under the pointer.
async function actOnRow(row, address) {
  row.ariaBusy = "true";
  setDisabled(row, true);
  const doubleClickIsOver = sleep(DOUBLE_CLICK);
  const { text, isTrouble } = await act(address);
  notify(text, isTrouble);
  // A live table learns the row's new state by itself. In a list of jobs, every button takes the job away.
  const isGone = !isTrouble && !row.closest("[data-live]");
  row.classList.toggle("gone", isGone);
  await doubleClickIsOver;
  row.ariaBusy = null;
  setDisabled(row, isGone);
  row.dataset.actedOn = "";
  await refresh();
}

async function actOnPage(form, address) {
  document.querySelector("main").inert = true;
  const { text, isTrouble } = await act(address, new URLSearchParams(new FormData(form)));
  notifyOnNextPage(text, isTrouble);
  if (form.dataset.acts) location.assign(form.dataset.acts);
  else location.reload();
}

// The second click of a double-click presses no button, whatever has come under it by then.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.matches("form[method=post] button")) event.preventDefault();
});

document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  if (!("acts" in form.dataset)) return;
  event.preventDefault();
  if (submitter.dataset.ask && !confirm(submitter.dataset.ask)) return;
  const address = submitter.hasAttribute("formaction") ? submitter.formAction : form.action;
  const row = form.closest("tr");
  if (row) actOnRow(row, address);
  else actOnPage(form, address);
});

// Back can revive a page as it was left, with ticks and buttons for jobs that have gone.
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());

// Makes this entry of the history a plain GET, so that Reload and Back hide the secrets again.
if (document.querySelector("[data-revealed]")) history.replaceState(null, "", location.href);
