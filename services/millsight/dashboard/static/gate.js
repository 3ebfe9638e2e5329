// A load that has been closed leads on to its ticket.

import "./forms.js";

document.addEventListener("saved", ({ detail: call }) => {
  if (call.closed_at) location.assign(`/gate/${call.number}`);
});
