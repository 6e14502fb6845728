// Takes a search through its steps, and lets its times be entered in the reader's own zone.

import { notify } from "./notices.js";
import { fetchPage } from "./requests.js";
import { showSelection } from "./selection.js";

const form = document.getElementById("filters");
const timeFields = [...document.querySelectorAll("#filters [type=datetime-local]")];

// The address holds Unix times, so that a link means the same in every zone.
const unchanged = new Map(); // a field shows only minutes, and the same one twice when the clocks go back
for (const field of timeFields) {
  const seconds = field.getAttribute("value");
  if (!seconds) continue;
  field.valueAsNumber = (Math.floor(seconds / 60) - new Date(seconds * 1000).getTimezoneOffset()) * 60000;
  unchanged.set(field.name + field.value, seconds);
}
form?.addEventListener("formdata", ({ formData }) => {
  for (const { name, value } of timeFields) if (value) formData.set(name, unchanged.get(name + value) ?? (new Date(value) / 1000).toFixed(1));
  for (const [name, value] of [...formData]) if (!value) formData.delete(name);
});

function addStep(page) {
  const rows = document.querySelector("#matches tbody");
  if (rows) {
    const room = document.getElementById("results").dataset.limit - rows.children.length;
    rows.append(...[...page.querySelectorAll("#matches tbody tr")].slice(0, room));
  }
  // The buttons for all jobs come with the last step, and can push the rows down.
  document.getElementById("results").classList.toggle("settling", !page.getElementById("next-step"));
  for (const id of ["summary", "more", ...(rows ? [] : ["matches"])]) {
    document.getElementById(id).replaceWith(page.getElementById(id));
  }
}

async function takeSteps() {
  let link;
  while ((link = document.getElementById("next-step"))) {
    link.hidden = true;
    try {
      addStep(await fetchPage(link.href));
    } catch (error) {
      link.hidden = false;
      return notify(`The search has not finished. ${error.message}`, true);
    }
  }
  showSelection();
}

document.addEventListener("click", (event) => {
  if (event.target.id !== "next-step") return;
  event.preventDefault();
  takeSteps();
});
takeSteps();
