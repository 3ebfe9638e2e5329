// A review is of the alert as it stood when its note was begun, though the page moves on.

import "./forms.js";

function keepUp({ isRead = false } = {}) {
  const form = document.getElementById("review");
  if (!form) return;
  if (isRead || !form.note.value) form.revision.value = form.dataset.revision;
  document.getElementById("changed").hidden = form.revision.value === form.dataset.revision;
}

document.addEventListener("refreshed", () => keepUp());
document.addEventListener("saved", () => keepUp());
document.addEventListener("click", (event) => {
  if (event.target.closest("#changed button")) keepUp({ isRead: true });
});
