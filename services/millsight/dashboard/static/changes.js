// The dialogs of templates/dialogs.html. A change is what its opener is about, with what is typed.

import { listIn, post } from "./forms.js";
import { follow } from "./live.js";

const opened = new WeakMap();

/** What it is about is fixed now, so that a page that moves on cannot change what is approved. */
export function openDialog(name, about, text = "", to = null) {
  const dialog = document.getElementById(`dialog-${name}`);
  const form = dialog.querySelector("form");
  form.reset();
  form.querySelector("[role=alert]").textContent = "";
  for (const field of form.elements) field.ariaInvalid = null;
  form.querySelector("[data-text]").textContent = text;
  for (const [field, value] of Object.entries(about)) {
    if (form.elements.namedItem(field)) form.elements.namedItem(field).value = value;
  }
  opened.set(form, { about, to });
  dialog.toggleAttribute("data-keep", true);
  dialog.showModal();
  [...form.elements].find((field) => field.required && !field.value)?.focus();
}

function typedIn(form) {
  const typed = {};
  for (const field of form.elements) {
    if (!field.name || !field.value.trim()) continue;
    typed[field.name] = "list" in field.dataset ? listIn(field.value) : field.value;
  }
  const { reason, ...rest } = typed;
  return form.dataset.nest ? { reason, [form.dataset.nest]: rest } : typed;
}

document.addEventListener("click", (event) => {
  const opener = event.target.closest("[data-dialog]")?.dataset;
  if (opener) openDialog(opener.dialog, JSON.parse(opener.about), opener.text, opener.to);
  event.target.closest("[data-close]")?.closest("dialog").close();
});

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!opened.has(form)) return;
  event.preventDefault();
  const { about, to } = opened.get(form);
  const address = form.querySelector("[data-address]")?.value ?? to ?? form.dataset.to;
  const problem = form.querySelector("[role=alert]");
  const answer = await post(address, { action: form.dataset.action, ...about, ...typedIn(form) }, problem);
  if (!answer) return;
  const refused = Object.keys(answer.refused ?? {}).length;
  if (refused) problem.textContent = `${answer.approved.length} approved. ${refused} changed meanwhile: look at them again.`;
  if (!problem.textContent) form.closest("dialog").close();
});

document.addEventListener("close", (event) => {
  event.target.removeAttribute("data-keep");
  follow();
}, true);
