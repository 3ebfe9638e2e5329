// A scaler's tools: pick an end to remove it, or mark two opposite edges to add one.

import { centre, pointIn, post, setAttributes } from "./forms.js";

const HINTS = {
  idle: "Select an end to see or remove it.",
  first: "Select one edge of the missed end.",
  second: "Now select the opposite edge.",
};

const zoomed = new Set();
let selected = null; // The id of a log.
let adding = null; // The id of a face, and the first edge once it is marked.

function edit(change, near) {
  const { edits } = document.querySelector("[data-edits]").dataset;
  return post(edits, change, near.closest(".card").querySelector("[role=alert]"));
}

/** Show the state above. A refresh of the page wipes it, so this runs after each. */
function paint() {
  for (const face of document.querySelectorAll("[data-face]")) {
    const id = face.dataset.face;
    const view = face.querySelector(".view");
    const ends = [...face.querySelectorAll("[data-end]")];
    const end = ends.find((candidate) => candidate.dataset.end === selected);
    const drawing = adding?.face === id;
    for (const other of ends) other.classList.toggle("selected", other === end);
    view.classList.toggle("zoomed", zoomed.has(id));
    view.classList.toggle("drawing", drawing);
    face.querySelector("[data-tool=zoom]").ariaPressed = zoomed.has(id);
    face.querySelector("[data-tool=add]").ariaPressed = drawing;
    const step = drawing ? (adding.edge ? "second" : "first") : "idle";
    face.querySelector("[data-hint]").textContent = end?.querySelector("title").textContent ?? HINTS[step];
    const button = face.querySelector("[data-tool=remove]");
    const removed = end?.classList.contains("removed");
    button.hidden = !end;
    button.textContent = removed ? "Restore this end" : "Remove this end";
    button.dataset.action = removed ? "restore" : "remove";
    button.value = selected;
    const { x = 0, y = 0 } = (drawing && adding.edge) || {};
    setAttributes(face.querySelector("circle"), { cx: x, cy: y, r: drawing && adding.edge ? 2 : 0 });
  }
}

function circleThrough(first, second) {
  const r = Math.hypot(second.x - first.x, second.y - first.y) / 2;
  return { cx: (first.x + second.x) / 2, cy: (first.y + second.y) / 2, r };
}

function markEdge(svg, event) {
  const point = pointIn(svg, event);
  if (!adding.edge) {
    adding.edge = point;
    return;
  }
  const { cx, cy, r } = circleThrough(adding.edge, point);
  edit({ action: "add", face_id: adding.face, x: cx, y: cy, diameter_px: 2 * r }, svg);
  adding = null;
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  const face = event.target.closest("[data-face]")?.dataset.face;
  const svg = event.target.closest(".view > svg");
  if (button?.dataset.action) {
    edit({ action: button.dataset.action, log_id: button.value }, button);
  } else if (button?.dataset.tool === "zoom") {
    if (!zoomed.delete(face)) zoomed.add(face);
    paint();
    centre(button.closest("[data-face]").querySelector(".view"));
  } else if (button?.dataset.tool === "add") {
    adding = adding?.face === face ? null : { face };
    selected = null;
  } else if (svg && adding && adding.face === face) {
    markEdge(svg, event);
  } else if (svg) {
    selected = event.target.closest("[data-end]")?.dataset.end ?? null;
  }
  paint();
});

document.addEventListener("pointermove", (event) => {
  const svg = event.target.closest?.(".drawing > svg");
  if (svg && adding.edge) {
    setAttributes(svg.querySelector("circle"), circleThrough(adding.edge, pointIn(svg, event)));
  }
});

document.addEventListener("keydown", (event) => {
  if (event.key !== "Escape") return;
  selected = adding = null;
  paint();
});

document.addEventListener("refreshed", paint);
paint();
