// Ticking jobs, to act on several at once.

const boxes = () => [...document.querySelectorAll("input[form=selection]:enabled")];

export function showSelection() {
  const all = document.getElementById("select-all");
  if (!all) return;
  const ticked = boxes().filter((box) => box.checked);
  const count = ticked.length;
  const hasCancelled = ticked.some((box) => box.dataset.state === "cancelled");
  const question = hasCancelled ? "The selection includes cancelled jobs. Run those too?" : "";
  document.getElementById("retry-selected")?.setAttribute("data-ask", question);
  const warning = ticked.some((box) => "inFlow" in box.dataset) ? " A flow needs some of them, and can then never complete." : "";
  document.getElementById("delete-selected").dataset.ask = `Delete the selected jobs?${warning}`;
  all.checked = count > 0 && count === boxes().length;
  all.indeterminate = count > 0 && !all.checked;
  for (const button of document.querySelectorAll("#selection button")) button.disabled = !count;
}

function tickAll(isTicked) {
  for (const box of boxes()) box.checked = isTicked;
  showSelection();
}

document.addEventListener("change", ({ target }) =>
  target.id === "select-all" ? tickAll(target.checked) : showSelection(),
);
showSelection();
