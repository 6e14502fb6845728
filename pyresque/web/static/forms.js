// Asking before destroying, and selecting failed jobs.

document.addEventListener("submit", (event) => {
  const question = event.submitter?.dataset.ask;
  if (question && !confirm(question)) event.preventDefault();
});

const all = document.getElementById("tick-all");
const boxes = [...document.querySelectorAll("input[form=ticked]")];

function showSelection() {
  const count = boxes.filter((box) => box.checked).length;
  all.checked = count === boxes.length;
  all.indeterminate = count > 0 && !all.checked;
  for (const button of document.querySelectorAll("#ticked button")) button.disabled = !count;
}

if (all) {
  document.addEventListener("change", ({ target }) => {
    if (target === all) for (const box of boxes) box.checked = all.checked;
    showSelection();
  });
  addEventListener("pageshow", showSelection); // going back restores the ticks
}
