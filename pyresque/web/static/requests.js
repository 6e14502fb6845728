// Talking to the server without leaving the page.

import { localiseTimes } from "./times.js";

const TIMEOUT = 15000;
const LOGGED_OUT = "Your login has ended. Reload to log in.";

// Throws an error whose message can be shown.
export async function fetchPage(address) {
  const response = await fetch(address, { signal: AbortSignal.timeout(TIMEOUT) }).catch(() => {
    throw new Error("The dashboard does not answer.");
  });
  if (response.status === 401) throw new Error(LOGGED_OUT);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (!response.ok) throw new Error(page.getElementById("problem")?.textContent ?? `HTTP ${response.status}.`);
  localiseTimes(page);
  return page;
}

// The reply has a `message` if the action happened, and otherwise an `error`.
export async function post(address, body) {
  try {
    const response = await fetch(address, { method: "POST", body });
    return response.status === 401 ? { error: LOGGED_OUT } : await response.json();
  } catch {
    return { error: "No answer came, so this may or may not have happened. Reload to see." };
  }
}
