// Messages float over the page, so that nothing moves when one appears.

const SHOWN_FOR = 10000;
const STORAGE_KEY = "pyresque.notice";

const notice = document.getElementById("notice");
let timer;

// Trouble stays until it is clicked away.
export function notify(message, isTrouble = false) {
  notice.textContent = message;
  notice.classList.toggle("trouble", isTrouble);
  clearTimeout(timer);
  if (message && !isTrouble) timer = setTimeout(notify, SHOWN_FOR, "");
}

export const notifyOnNextPage = (...what) => sessionStorage.setItem(STORAGE_KEY, JSON.stringify(what));

notice.addEventListener("click", () => getSelection().isCollapsed && notify(""));

const fromLastPage = JSON.parse(sessionStorage.getItem(STORAGE_KEY));
sessionStorage.removeItem(STORAGE_KEY);
if (fromLastPage) {
  // The second click of a double-click would land on this page.
  document.querySelector("main").classList.add("settling");
  notify(...fromLastPage);
}
