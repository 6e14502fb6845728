// The printed link has the token in its fragment, which no server or proxy sees.

function logInFromLink() {
  const token = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!token) return;
  history.replaceState(null, "", location.pathname + location.search);
  const form = document.getElementById("login");
  form.elements.token.value = token;
  form.submit();
}

logInFromLink();
addEventListener("hashchange", logInFromLink); // pasted into a tab that shows this page
