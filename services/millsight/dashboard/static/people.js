// Shows a new token, which the server does not keep.

import "./forms.js";

const form = document.getElementById("new-token");
const issued = document.getElementById("issued");

form.addEventListener("submit", () => (issued.hidden = true));
form.addEventListener("saved", ({ detail: { token } }) => {
  issued.hidden = false;
  issued.control.value = token;
  issued.control.select();
});
