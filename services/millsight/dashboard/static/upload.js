// The scale of a photo from two points on it, and what came of an upload.

import { centre, element, pointIn, setAttributes } from "./forms.js";

const photoForm = document.getElementById("photo-form");
const manifestForm = document.getElementById("manifest-form");
const { elements } = photoForm;
const view = photoForm.querySelector(".view");
const svg = view.querySelector("svg");
let nextPoint = 1;

function paint() {
  for (const fields of photoForm.querySelectorAll("[data-scale]")) {
    fields.hidden = fields.disabled = fields.dataset.scale !== elements.scale.value;
  }
  const marking = elements.scale.value === "points";
  const [x1, y1, x2, y2] = ["x1", "y1", "x2", "y2"].map((name) => elements[name].value);
  const radius = marking ? svg.viewBox.baseVal.width / 250 : 0;
  const [first, second] = svg.querySelectorAll("circle");
  setAttributes(first, { cx: +x1, cy: +y1, r: x1 && y1 ? radius : 0 });
  setAttributes(second, { cx: +x2, cy: +y2, r: x2 && y2 ? radius : 0 });
  const visibility = marking && x1 && y1 && x2 && y2 ? "visible" : "hidden";
  setAttributes(svg.querySelector("line"), { x1: +x1, y1: +y1, x2: +x2, y2: +y2, visibility });
  view.classList.toggle("drawing", marking);
}

async function decoded(blob) {
  const picture = new Image();
  picture.src = URL.createObjectURL(blob);
  await picture.decode();
  return picture;
}

/** Browsers turn a JPEG upright as the server does. Other formats they show unturned, or not at all. */
async function preview(file) {
  const [first, second] = new Uint8Array(await file.slice(0, 2).arrayBuffer());
  const own = first === 0xff && second === 0xd8 && (await decoded(file).catch(() => null));
  if (own) return own;
  const body = new FormData();
  body.set("photo", file);
  const response = await fetch("/api/photos/preview", { method: "POST", body });
  if (!response.ok) throw new Error((await response.json()).detail);
  return decoded(await response.blob());
}

elements.photo.addEventListener("change", async () => {
  for (const name of ["x1", "y1", "x2", "y2"]) elements[name].value = "";
  nextPoint = 1;
  view.parentElement.hidden = true;
  const [file] = elements.photo.files;
  const problem = photoForm.querySelector("[role=alert]");
  problem.textContent = "";
  if (!file) return;
  const picture = await preview(file).catch((error) => error);
  if (file !== elements.photo.files[0]) return;
  if (picture instanceof Error) {
    problem.textContent = `${file.name} cannot be shown: ${picture.message}.`;
    return problem.scrollIntoView({ block: "nearest" });
  }
  const size = { width: picture.naturalWidth, height: picture.naturalHeight };
  svg.setAttribute("viewBox", `0 0 ${size.width} ${size.height}`);
  setAttributes(svg.querySelector("image"), { href: picture.src, ...size });
  view.parentElement.hidden = false;
  paint();
});

svg.addEventListener("click", (event) => {
  if (elements.scale.value !== "points") return;
  const { x, y } = pointIn(svg, event);
  const { width, height } = svg.viewBox.baseVal;
  if (x < 0 || y < 0 || x > width || y > height) return;
  elements[`x${nextPoint}`].value = x.toFixed(1);
  elements[`y${nextPoint}`].value = y.toFixed(1);
  nextPoint = 3 - nextPoint;
  paint();
});

photoForm.querySelector("[data-zoom]").addEventListener("click", ({ currentTarget }) => {
  currentTarget.ariaPressed = view.classList.toggle("zoomed");
  centre(view);
});

photoForm.addEventListener("input", paint);
photoForm.addEventListener("saved", ({ detail }) => {
  location.assign(`/upload/sent?${new URLSearchParams(detail)}`);
});

const outcome = manifestForm.querySelector("[role=status]");
for (const type of ["change", "submit"]) manifestForm.addEventListener(type, () => outcome.replaceChildren());

manifestForm.addEventListener("saved", ({ detail: { load_ids: loads, problems, notes } }) => {
  const notice = (text, tone) => element("p", text, `notice ${tone}`);
  const shown = loads.slice(0, 10).join(", ") + (loads.length > 10 ? " …" : "");
  const sent = `Sent ${loads.length} manifest${loads.length === 1 ? "" : "s"}: ${shown}`;
  outcome.replaceChildren(
    loads.length
      ? notice(sent, problems.length ? "warn" : "good")
      : notice("Nothing was sent: the file has no manifest that could be read.", "bad"),
    ...problems.map((problem) => notice(`Not read: ${problem}`, "warn")),
    ...notes.map((note) => notice(note, "")),
  );
});

paint();
