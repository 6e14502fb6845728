// Not a module: it has to run before the first paint, or the other theme would flash.
{
  const root = document.documentElement;
  root.dataset.theme = localStorage.getItem("pyresque.theme") ?? "";

  document.addEventListener("click", ({ target }) => {
    if (!target.closest("#theme")) return;
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const chosen = (root.dataset.theme || system) === "dark" ? "light" : "dark";
    // Choosing the system's theme goes back to following it.
    root.dataset.theme = chosen === system ? "" : chosen;
    localStorage.setItem("pyresque.theme", root.dataset.theme);
  });
}
