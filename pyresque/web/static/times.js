// Gives every time in the reader's own zone: on hover, on a tap, or in sight if it is `.exact`.

import { notify } from "./notices.js";

const local = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "long" });

export function localiseTimes(page) {
  for (const time of page.querySelectorAll("time")) {
    time[time.matches(".exact") ? "textContent" : "title"] = local.format(new Date(time.dateTime));
  }
}

localiseTimes(document);
document.addEventListener("click", ({ target }) => {
  if (target.matches("time[title]")) notify(target.title);
});
