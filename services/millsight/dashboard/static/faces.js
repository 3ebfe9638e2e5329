// A scaler's tools on the pictures of a load: select ends by a tap or a lasso, or mark two points.

import { openDialog } from "./changes.js";
import { centre, pointIn, post, setAttributes } from "./forms.js";

const FINGER_PX = 24;
const ADJUST = "Tap again to move the nearer point, then save.";
const HINTS = {
  lasso: ["Draw around the ends."],
  add: ["Tap one edge of the missed end.", "Now tap the opposite edge.", ADJUST],
  resize: ["Tap one edge of the end.", "Now tap the opposite edge.", ADJUST],
  set_scale: ["Tap one end of a stick that lies against the logs.", "Now tap its other end.", ADJUST],
};

const has = (end, mark) => end.classList.contains(mark);
const isLog = (end) => !has(end, "removed");
const APPLIES_TO = {
  restore: (end) => has(end, "removed"),
  cull: (end) => isLog(end) && !has(end, "culled"),
  uncull: (end) => isLog(end) && has(end, "culled"),
};

const zoomed = new Set(); // The ids of faces.
let selected = new Set(); // The ids of logs.
let tool = null; // Its name, the id of its face, and the points so far.
let endedLasso = false;

const byId = (id) => document.getElementById(id);
const endsIn = (parent) => [...parent.querySelectorAll("[data-end]")];
const selectedEnds = () => endsIn(document).filter((end) => selected.has(end.dataset.end));
const distance = (one, other) => Math.hypot(one.x - other.x, one.y - other.y);

function placeOf(end) {
  const [x, y, radius] = end.dataset.at.split(" ").map(Number);
  return { x, y, radius };
}

function endsFor(action) {
  const ends = selectedEnds().filter(APPLIES_TO[action] ?? isLog);
  return ["resize", "caliper"].includes(action) && ends.length > 1 ? [] : ends;
}

function describe(ends) {
  return ends.length === 1 ? ends[0].querySelector("title").textContent : `${ends.length} ends`;
}

/** Show the state above. A refresh of the page wipes it, so this runs after each. */
function paint() {
  for (const face of document.querySelectorAll("[data-face]")) paintFace(face);
  for (const box of document.querySelectorAll("[data-select]")) box.checked = selected.has(box.dataset.select);
  const ends = selectedEnds();
  const marksPoints = Boolean(tool) && tool.name !== "lasso";
  byId("tools").hidden = !tool && !ends.length;
  byId("hint").textContent = tool ? HINTS[tool.name][marksPoints ? tool.points.length : 0] : describe(ends);
  byId("for-ends").hidden = Boolean(tool);
  for (const button of byId("for-ends").children) button.ariaDisabled = !endsFor(button.dataset.ends).length || null;
  const form = byId("for-points");
  form.hidden = !marksPoints || tool.points.length < 2;
  form.distance_mm.disabled = form.distance_mm.parentNode.hidden = tool?.name !== "set_scale";
}

function paintFace(face) {
  const { name, points = [] } = tool?.face === face.dataset.face ? tool : {};
  const view = face.querySelector(".view");
  for (const end of endsIn(face)) end.classList.toggle("selected", selected.has(end.dataset.end));
  view.classList.toggle("zoomed", zoomed.has(face.dataset.face));
  view.classList.toggle("drawing", Boolean(name));
  view.classList.toggle("lassoing", name === "lasso");
  face.querySelector("[data-zoom]").ariaPressed = zoomed.has(face.dataset.face);
  for (const button of face.querySelectorAll("[data-tool]")) button.ariaPressed = button.dataset.tool === name;
  const places = points.map(({ x, y }) => `${x} ${y}`);
  face.querySelector(".trace").setAttribute("d", places.length ? `M${places.join("L")}z` : "");
  face.querySelector(".dots").setAttribute("d", name === "lasso" ? "" : places.map((at) => `M${at}h0`).join(""));
  const isCircle = points.length === 2 && ["add", "resize"].includes(name);
  const { x, y, diameter_px } = isCircle ? circleThrough(...points) : { x: 0, y: 0, diameter_px: 0 };
  setAttributes(face.querySelector("circle"), { cx: x, cy: y, r: diameter_px / 2 });
}

function circleThrough(first, second) {
  return { x: (first.x + second.x) / 2, y: (first.y + second.y) / 2, diameter_px: distance(first, second) };
}

function use(name, face) {
  tool = name && { name, face, points: [] };
  byId("tools").querySelector("[role=alert]").textContent = "";
}

async function send(change) {
  const answer = await post(byId("tools").dataset.edits, change, byId("tools").querySelector("[role=alert]"));
  if (answer && !answer.detail) tool = null;
  paint();
}

function act(action) {
  const ends = endsFor(action);
  const log_ids = ends.map((end) => end.dataset.end);
  if (!ends.length) return;
  if (action === "remove" || action === "restore") send({ action, log_ids });
  else if (action === "resize") use(action, ends[0].closest("[data-face]").dataset.face);
  else openDialog(action, action === "caliper" ? { number: ends[0].dataset.number } : { log_ids }, describe(ends));
}

/** The end under a finger. One that lies on another does not hide it. */
function endNear(svg, point) {
  const reach = FINGER_PX / svg.getScreenCTM().a;
  const cost = (end) => distance(placeOf(end), point) + (isLog(end) ? 0 : placeOf(end).radius / 4);
  const near = endsIn(svg).filter((end) => distance(placeOf(end), point) < Math.max(placeOf(end).radius, reach));
  return near.sort((one, other) => cost(one) - cost(other))[0];
}

function tap(svg, face, point) {
  const { width, height } = svg.viewBox.baseVal;
  if (point.x < 0 || point.y < 0 || point.x > width || point.y > height) return;
  if (tool?.face !== face) {
    const end = endNear(svg, point);
    selected = new Set(end ? [end.dataset.end] : []);
    use(null);
  } else if (tool.name !== "lasso") {
    const [first, second] = tool.points;
    tool.points[second ? Number(distance(second, point) < distance(first, point)) : tool.points.length] = point;
  }
}

/** Bring a doubt's place into view, larger if it is small on this screen. */
function showPlace(target) {
  const face = target?.closest("[data-face]");
  const box = face?.querySelector(".doubt");
  if (box && box.getBoundingClientRect().width < face.clientWidth / 4) zoomed.add(face.dataset.face);
  paint();
  box?.scrollIntoView({ block: "center", inline: "center" });
  target?.scrollIntoView({ block: "start" });
}

document.addEventListener("click", (event) => {
  const button = event.target.closest("button")?.dataset ?? {};
  const face = event.target.closest("[data-face]");
  const svg = event.target.closest(".view > svg");
  const link = event.target.closest("a[data-place]");
  if (endedLasso) return;
  if (link) {
    event.preventDefault();
    showPlace(byId(link.dataset.place));
  } else if (button.ends) {
    act(button.ends);
  } else if (button.tool) {
    use(tool?.name === button.tool && tool.face === face.dataset.face ? null : button.tool, face.dataset.face);
    selected = new Set();
    face.querySelector(".view").scrollIntoView({ block: "nearest" });
  } else if ("zoom" in button) {
    if (!zoomed.delete(face.dataset.face)) zoomed.add(face.dataset.face);
    paint();
    centre(face.querySelector(".view"));
  } else if ("cancel" in button) {
    selected = new Set();
    use(null);
  } else if (svg) {
    tap(svg, face.dataset.face, pointIn(svg, event));
  } else if (event.target.dataset.select) {
    selected[event.target.checked ? "add" : "delete"](event.target.dataset.select);
  }
  paint();
});

document.addEventListener("submit", (event) => {
  if (event.target.id !== "for-points") return;
  event.preventDefault();
  const { name: action, face: face_id, points: [first, second] } = tool;
  const line = { x1: first.x, y1: first.y, x2: second.x, y2: second.y, distance_mm: event.target.distance_mm.value };
  const change = { add: circleThrough(first, second), resize: { log_ids: [...selected], diameter_px: distance(first, second) }, set_scale: line };
  send({ action, face_id, ...change[action] });
});

document.addEventListener("pointerdown", (event) => {
  const svg = event.target.closest(".lassoing > svg");
  endedLasso = false;
  if (!svg) return;
  svg.setPointerCapture(event.pointerId);
  tool.points = [pointIn(svg, event)];
});

// Or the browser takes a quick stroke for a fling, and the next tap only stops that.
document.addEventListener("touchstart", (event) => {
  if (event.target.closest(".lassoing > svg")) event.preventDefault();
}, { passive: false });

document.addEventListener("pointermove", (event) => {
  const svg = event.target.closest?.(".lassoing > svg");
  if (!svg || !tool.points.length) return;
  tool.points.push(pointIn(svg, event));
  paintFace(svg.closest("[data-face]"));
});

document.addEventListener("pointerup", (event) => {
  const svg = event.target.closest?.(".lassoing > svg");
  if (!svg || !tool.points.length) return;
  const inside = endsIn(svg).filter((end) => svg.querySelector(".trace").isPointInFill(DOMPoint.fromPoint(placeOf(end))));
  selected = new Set(inside.map((end) => end.dataset.end));
  use(inside.length ? null : "lasso", tool.face);
  endedLasso = true; // A mouse goes on to click where it was let go.
  paint();
});

document.addEventListener("keydown", (event) => {
  endedLasso = false;
  if (event.key !== "Escape" || document.querySelector("dialog[open]")) return;
  selected = new Set();
  use(null);
  paint();
});

document.addEventListener("refreshed", paint);
paint();
if (location.hash === "#doubt") showPlace(byId(document.querySelector("a[data-place]")?.dataset.place ?? "alerts"));
