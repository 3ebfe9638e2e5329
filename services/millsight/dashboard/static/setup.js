// Set-up of one camera. `change` gathers what differs from its settings, and is tried on each picture.

import { centre, element, pointIn, post, setAttributes } from "./forms.js";

const PAUSE_MS = 400;
const RETRY_MS = 3000;
const LEAST_DRAG_PX = 12;
const ADVICE_LOOKS = 6; // Advice about logs stays while the belt is empty for a moment.
const CLICKS = { length: 2, rectangle: 4, markers: 0 };
const LENGTH_NAMES = { length: "Length, mm", rectangle: "Width, mm", markers: "Black square, mm" };
const HINTS = {
  length: "Click both ends of something that you have measured, level with the log ends.",
  rectangle: "Click the four corners of a rectangle that you have measured, level with the log ends.",
  markers: "Hang the printed markers level with the log ends, and give their size.",
  region: "Drag over the part of the picture that logs pass through. Click once for all of it.",
  line: "Drag the line across the belt, where a log gets its bin. Click once for the middle.",
};

const byId = (id) => document.getElementById(id);
const [source, scale, save] = ["source", "scale", "save"].map(byId);
const view = document.querySelector(".view");
const svg = view.querySelector("svg[role=img]");
const saved = JSON.parse(byId("setup").dataset.camera);
const change = {};
const advice = new Map();

let look = null;
let tool = null;
let clicks = [];
let dragStart = null;
let isHeld = false;
let connection = null; // What the first form said when it was last sent.
let round = 0;
let scaling = Promise.resolve();
let scaledMarks = null; // Those that the present scale comes from.
let savedClicks = null;

const fields = (form) => form.elements;
const alertOf = (form) => form.querySelector("[role=alert]");
const setting = (name) => (name in change ? change[name] : saved?.[name]);
const cameraId = () => saved?.camera_id ?? fields(source).name.value.trim();
const address = (action = "") => `/api/setup/cameras/${encodeURIComponent(cameraId() || "new")}${action}`;

async function ask(path, body) {
  const headers = { "content-type": "application/json" };
  const response = await fetch(path, { method: "POST", headers, body: JSON.stringify(body) }).catch(() => null);
  const answer = await response?.json().catch(() => null);
  if (response?.ok) return answer;
  throw new Error(answer?.detail ?? "millsight did not answer");
}

function explain(form, error) {
  alertOf(form).textContent = error ? `${error.message[0].toUpperCase()}${error.message.slice(1)}.` : "";
}

function readConnection() {
  const given = { certificate_sha256: fields(source).certificate_sha256.value.trim() || null };
  for (const name of ["source", "user", "password"]) {
    if (fields(source)[name].value) given[name] = fields(source)[name].value;
  }
  return given;
}

/** Show the picture until the next call. A held picture is only measured again. */
async function watch() {
  const mine = ++round;
  while (connection && mine === round) {
    let pause = PAUSE_MS;
    try {
      const held = isHeld && look ? `?picture_id=${look.picture_id}` : "";
      const fresh = await ask(address(`/look${held}`), { ...change, ...connection });
      if (mine !== round) return;
      explain(source, null);
      show(fresh);
      if (isHeld) return;
    } catch (error) {
      if (mine !== round) return;
      explain(source, error);
      if (error.message.includes("certificate")) byId("certificate").hidden = false;
      // A wrong password, tried again and again, would lock the camera's account.
      if (!look || isHeld || error.message.includes("401")) return void (byId("hint").textContent = "");
      pause = RETRY_MS;
    }
    do await new Promise((wake) => setTimeout(wake, pause));
    while (document.hidden);
  }
}

function shape(name, attributes, text = "") {
  const drawn = document.createElementNS(svg.namespaceURI, name);
  setAttributes(drawn, attributes);
  drawn.textContent = text;
  return drawn;
}

function show(fresh) {
  const isFirst = !look;
  look = fresh;
  const { width, height, ends } = look;
  svg.setAttribute("viewBox", `0 0 ${width} ${height}`);
  svg.removeAttribute("display");
  view.querySelector(".empty").hidden = true;
  setAttributes(svg.querySelector("image"), { href: look.picture, width, height });
  byId("ends").replaceChildren(...ends.flatMap(({ ellipse: { x, y, major, minor, angle_deg }, diameter_mm }) => [
    shape("ellipse", { rx: major / 2, ry: minor / 2, transform: `translate(${x} ${y}) rotate(${angle_deg})` }),
    shape("text", { x, y, "font-size": Math.min(width / 30, minor / 2.6) }, diameter_mm ? Math.round(diameter_mm) : ""),
  ]));
  byId("seen").textContent = describe(look);
  showAdvice();
  drawMarks();
  if (!isFirst) return;
  for (const button of byId("picture").querySelectorAll("button")) button.disabled = false;
  scale.hidden = save.hidden = false;
  offerSavedStick();
  choose(hasScale() ? null : "scale");
  showScale();
}

/** So that a length that was mistyped can be mended without clicking again. */
function offerSavedStick() {
  const { stick, picture_size } = saved?.calibration ?? {};
  if (!stick || scaledMarks || `${picture_size}` !== `${[look.width, look.height]}`) return;
  clicks = savedClicks = [stick.from_px, stick.to_px];
  fields(scale).length_mm.value = stick.length_mm;
  scaledMarks = JSON.stringify(readMarks());
}

function describe({ width, height, ends, frames_per_second: rate }) {
  const sizes = ends.filter((end) => end.diameter_mm && !end.cut_by_edge).map((end) => Math.round(end.diameter_mm));
  const range = sizes.length ? `, ${[...new Set([Math.min(...sizes), Math.max(...sizes)])].join(" to ")} mm` : "";
  const parts = [`${ends.length} ${ends.length === 1 ? "end" : "ends"}${range}`, `${width} × ${height} pixels`];
  return [...parts, ...(rate ? [`${Math.round(rate)} frames a second`] : [])].join(" · ");
}

function showAdvice() {
  for (const [topic, given] of advice) if (--given.looks <= 0) advice.delete(topic);
  for (const { topic, text } of look.advice) advice.set(topic, { text, looks: look.frames_per_second ? ADVICE_LOOKS : 1 });
  const notes = [...advice.values()].map(({ text }) => ["warn", text]);
  if (!notes.length) notes.push(look.ends.length ? ["good", "The picture is good."] : ["", "No log ends in view. Put a log there, or wait for one."]);
  byId("advice").replaceChildren(...notes.map(([tone, text]) => element("li", text, `notice ${tone}`)));
}

function drawMarks() {
  if (!look) return;
  const { width, height } = look;
  const [region, line, calibration] = ["region", "decision_line", "calibration"].map(setting);
  const marks = [];
  if (region) {
    const [x, y, across, down] = region;
    marks.push(shape("path", { class: "outside", d: `M0 0H${width}V${height}H0z M${x} ${y}h${across}v${down}h${-across}z` }));
    marks.push(shape("rect", { class: "region", x, y, width: across, height: down }));
  }
  if (line && setting("kind") === "conveyor") marks.push(shape("polyline", { class: "line", points: line.join(" ") }));
  const stick = calibration?.stick && [calibration.stick.from_px, calibration.stick.to_px];
  const points = clicks.length ? clicks : stick || calibration?.points?.map(({ px }) => px) || [];
  if (points.length === 2) marks.push(shape("polyline", { class: "scale", points: points.join(" ") }));
  for (const [cx, cy] of points) marks.push(shape("circle", { class: "scale", cx, cy, r: width / 150 }));
  byId("marks").replaceChildren(...marks);
}

function hasScale() {
  const calibration = setting("calibration");
  return Boolean(calibration?.stick || calibration?.points || calibration?.marker_mm || saved?.mm_per_px);
}

function readMarks() {
  const { method, length_mm, height_mm } = fields(scale);
  return { method: method.value, points: clicks, length_mm: length_mm.valueAsNumber, height_mm: height_mm.valueAsNumber || null };
}

function isScaleUnfinished() {
  return Boolean(clicks.length || fields(scale).length_mm.value) && JSON.stringify(readMarks()) !== scaledMarks;
}

function showScale() {
  const missing = CLICKS[fields(scale).method.value] - clicks.length;
  byId("scale-state").textContent = !isScaleUnfinished()
    ? hasScale() ? "The scale is set. Check an end's millimetres with a tape." : "No scale yet, so no millimetres or volumes."
    : missing ? `${missing} more to click, with the Scale tool.`
    : scale.checkValidity() ? ""
    : "Now give the size in millimetres: 2 m is 2000.";
}

function choose(next) {
  tool = next;
  for (const button of document.querySelectorAll("[data-tool]")) button.ariaPressed = button.dataset.tool === tool;
  view.classList.toggle("drawing", Boolean(tool));
  view.classList.toggle("dragging", tool === "region" || tool === "line");
  byId("hint").textContent = HINTS[tool === "scale" ? fields(scale).method.value : tool] ?? "Choose a tool to change the scale, the region or the line.";
}

function hold(shouldHold) {
  isHeld = byId("hold").ariaPressed = shouldHold;
  watch();
}

async function findScale() {
  const marks = readMarks();
  explain(scale, null);
  if (look && clicks.length === CLICKS[marks.method] && scale.checkValidity()) {
    try {
      change.calibration = await ask(address("/scale"), { picture_id: look.picture_id, ...marks });
      scaledMarks = JSON.stringify(marks);
      advice.clear();
      hold(false);
    } catch (error) {
      explain(scale, error);
    }
  }
  showScale();
}

function pixelAt(event) {
  const { x, y } = pointIn(svg, event);
  const within = (value, most) => Math.round(10 * Math.min(Math.max(value, 0), most)) / 10;
  return [within(x, look.width), within(y, look.height)];
}

function drag(event) {
  const [[x1, y1], [x2, y2]] = [dragStart, pixelAt(event)].map((point) => point.map(Math.round));
  const [across, down] = [Math.abs(x2 - x1), Math.abs(y2 - y1)];
  if (tool === "line") change.decision_line = Math.max(across, down) < LEAST_DRAG_PX ? null : [[x1, y1], [x2, y2]];
  else change.region = Math.min(across, down) < LEAST_DRAG_PX ? null : [Math.min(x1, x2), Math.min(y1, y2), across, down];
  drawMarks();
}

svg.addEventListener("click", (event) => {
  const wanted = CLICKS[fields(scale).method.value];
  if (tool !== "scale" || !wanted || !look) return;
  // New points may be those of another stick.
  if (clicks === savedClicks && !change.calibration && !isScaleUnfinished()) fields(scale).length_mm.value = "";
  clicks = [...(clicks.length < wanted ? clicks : []), pixelAt(event)];
  drawMarks();
  if (!isHeld) hold(true);
  scaling = scaling.then(findScale);
});
svg.addEventListener("pointerdown", (event) => {
  if (!look || !view.classList.contains("dragging")) return;
  event.preventDefault();
  svg.setPointerCapture(event.pointerId);
  dragStart = pixelAt(event);
});
svg.addEventListener("pointermove", (event) => dragStart && drag(event));
svg.addEventListener("pointercancel", () => (dragStart = null));
svg.addEventListener("pointerup", (event) => {
  if (!dragStart) return;
  drag(event);
  dragStart = null;
  advice.clear();
  watch();
});

for (const button of document.querySelectorAll("[data-tool]")) {
  button.addEventListener("click", () => choose(tool === button.dataset.tool ? null : button.dataset.tool));
}
byId("hold").addEventListener("click", () => hold(!isHeld));
byId("zoom").addEventListener("click", () => {
  byId("zoom").ariaPressed = view.classList.toggle("zoomed");
  centre(view);
});

function takeKind() {
  const kind = fields(source).kind.value;
  if (!kind) return;
  change.kind = kind;
  document.querySelector("[data-tool=line]").hidden = kind !== "conveyor";
  if (tool === "line") choose(null);
  const name = fields(source).name;
  if (name && (!name.value || name.value === name.dataset.offered)) {
    const stem = kind === "conveyor" ? "belt" : "gate";
    const taken = JSON.parse(byId("setup").dataset.names);
    let number = 1;
    while (taken.includes(`${stem}-${number}`)) number++;
    name.value = name.dataset.offered = `${stem}-${number}`;
  }
  advice.clear();
}

function connect() {
  connection = readConnection();
  byId("per-folder").hidden = (connection.source ?? saved?.place ?? "://").includes("://");
  byId("hint").textContent = "Waiting for the picture…";
  look = null;
  explain(source, null);
  hold(false);
}

source.addEventListener("change", ({ target }) => {
  if (target.name !== "kind") return;
  takeKind();
  watch();
});
source.addEventListener("submit", (event) => {
  event.preventDefault();
  connect();
});

fields(scale).method.addEventListener("change", ({ target }) => {
  byId("length-name").textContent = LENGTH_NAMES[target.value];
  byId("height").hidden = !(fields(scale).height_mm.required = target.value === "rectangle");
  fields(scale).length_mm.value = "";
  clicks = [];
  choose("scale");
  drawMarks();
});
scale.addEventListener("change", () => (scaling = scaling.then(findScale)));
scale.addEventListener("submit", (event) => event.preventDefault());

save.addEventListener("submit", async (event) => {
  event.preventDefault();
  await scaling;
  if (!source.reportValidity()) return;
  if (!saved && JSON.parse(byId("setup").dataset.names).includes(cameraId())) {
    return explain(save, new Error("another camera has that name"));
  }
  if (JSON.stringify(readConnection()) !== JSON.stringify(connection)) {
    return explain(save, new Error("the address or login has changed: show its picture first"));
  }
  if (isScaleUnfinished()) return explain(save, new Error("the scale is not finished"));
  const rest = {
    log_length_m: fields(save).log_length_m.valueAsNumber || null,
    load_per_folder: Boolean(fields(save).load_per_folder.value),
    view_checked: event.submitter?.name === "view_checked",
  };
  if (await post(address(), { ...change, ...readConnection(), ...rest }, alertOf(save), "PUT")) location.assign("/cameras");
});

takeKind();
if (saved?.place) connect();
