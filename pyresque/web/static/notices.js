// Messages float over the page, so that nothing moves when one appears.

const SHOWN_FOR = 10000;

const notice = document.getElementById("notice");
let timer;

// Trouble stays until it is clicked away.
export function notify(message, { isTrouble = false } = {}) {
  notice.textContent = message;
  notice.classList.toggle("trouble", isTrouble);
  clearTimeout(timer);
  if (message && !isTrouble) timer = setTimeout(notify, SHOWN_FOR, "");
}

notice.addEventListener("click", () => getSelection().isCollapsed && notify(""));
notify(notice.textContent, { isTrouble: notice.classList.contains("trouble") });
