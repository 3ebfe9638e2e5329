// Every change goes through the JSON API. A form with `data-post` sends its fields there.

import { follow } from "./live.js";

/** Post, and show any refusal in `problem`. Resolves to the answer, or to null. */
export async function post(address, body, problem) {
  const request = body instanceof FormData
    ? { body }
    : { body: JSON.stringify(body), headers: { "content-type": "application/json" } };
  let cause;
  try {
    const response = await fetch(address, { method: "POST", ...request });
    const answer = response.status === 413 ? {} : await response.json();
    if (response.ok) {
      // A change that is stored but not yet applied says so.
      problem.textContent = answer.detail ? `Sent: ${answer.detail}.` : "";
      follow();
      return answer;
    }
    cause = response.status === 413 ? "the upload is over the limit" : answer.detail;
  } catch {
    cause = "millsight did not answer";
  }
  problem.textContent = `Not saved: ${cause}.`;
  problem.scrollIntoView({ block: "nearest" });
  return null;
}

/** Where a pointer is in the picture's own pixels, however it is shown. */
export function pointIn(svg, event) {
  return new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
}

/** After zooming in, show the middle of the picture rather than its corner. */
export function centre(view) {
  view.scrollTo((view.scrollWidth - view.clientWidth) / 2, (view.scrollHeight - view.clientHeight) / 2);
}

export function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.dataset.post) return;
  event.preventDefault();
  if (form.ariaBusy) return;
  const fields = new FormData(form, event.submitter);
  for (const [name, value] of [...fields]) if (value === "") fields.delete(name);
  const body = form.enctype === "multipart/form-data" ? fields : Object.fromEntries(fields);
  form.ariaBusy = "true";
  const answer = await post(form.dataset.post, body, form.querySelector("[role=alert]"));
  form.ariaBusy = null;
  if (!answer) return;
  form.reset();
  form.dispatchEvent(new CustomEvent("saved", { detail: answer, bubbles: true }));
});

document.addEventListener("click", (event) => {
  if (event.target.closest("[data-print]")) window.print();
});
