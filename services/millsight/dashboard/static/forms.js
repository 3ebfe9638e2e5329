// Every change goes through the JSON API. A form with `data-post` sends its fields there,
// by `data-method` if it has one, and once `data-confirm` has been answered with yes.

import { follow } from "./live.js";

const CAUSES = {
  401: "your session has ended. Sign in again",
  413: "the upload is over the limit",
};

/** Send, and show any refusal in `problem`. Resolves to the answer, or to null. */
export async function post(address, body, problem, method = "POST") {
  const sender = problem.closest("form") ?? problem.parentElement;
  if (sender.ariaBusy) return null; // A double tap.
  sender.ariaBusy = "true";
  for (const field of sender.elements ?? []) field.ariaInvalid = null;
  const request = body instanceof FormData
    ? { body }
    : { body: JSON.stringify(body), headers: { "content-type": "application/json" } };
  problem.textContent = "";
  try {
    const response = await fetch(address, { method, ...request });
    const answer = response.status in CAUSES ? { detail: CAUSES[response.status] } : await response.json();
    if (response.ok) {
      // A change that is stored but not yet applied says so.
      problem.textContent = answer.detail ? `Sent: ${answer.detail}.` : "";
      follow();
      return answer;
    }
    problem.textContent = `Not saved: ${withLabels(answer.detail, problem.closest("form"))}.`;
  } catch {
    problem.textContent = "millsight did not answer. See whether this was saved before you try again.";
  } finally {
    sender.ariaBusy = null;
  }
  problem.scrollIntoView({ block: "nearest" });
  return null;
}

/** A refusal names fields as the API does. A person knows them by their labels. */
function withLabels(cause, form) {
  return cause.replace(/(?<=^|; )(\w+):/g, (whole, name) => {
    const field = form?.elements.namedItem(name);
    const label = field?.labels?.[0];
    if (!label) return whole;
    field.ariaInvalid = "true";
    return `${label.firstChild.textContent.trim()}:`;
  });
}

export function listIn(text) {
  return text.split(/[,;]/).map((part) => part.trim()).filter(Boolean);
}

export function element(name, textContent, className = "") {
  return Object.assign(document.createElement(name), { textContent, className });
}

/** Where a pointer is in the picture's own pixels, however it is shown. */
export function pointIn(svg, event) {
  return new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
}

/** After zooming in, show the middle of the picture rather than its corner. */
export function centre(view) {
  view.scrollTo((view.scrollWidth - view.clientWidth) / 2, (view.scrollHeight - view.clientHeight) / 2);
}

export function setAttributes(target, attributes) {
  for (const [name, value] of Object.entries(attributes)) target.setAttribute(name, value);
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.dataset.post) return;
  event.preventDefault();
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) return;
  const fields = new FormData(form, event.submitter);
  for (const [name, value] of [...fields]) if (value === "") fields.delete(name);
  const body = form.enctype === "multipart/form-data" ? fields : Object.fromEntries(fields);
  for (const { name, value } of form.querySelectorAll("[data-list]")) body[name] = listIn(value);
  const answer = await post(form.dataset.post, body, form.querySelector("[role=alert]"), form.dataset.method);
  if (!answer) return;
  form.reset();
  // The live page may have dropped the form before the answer came.
  (form.isConnected ? form : document).dispatchEvent(new CustomEvent("saved", { detail: answer, bubbles: true }));
});

document.addEventListener("click", (event) => {
  if (event.target.closest("[data-print]")) window.print();
});
