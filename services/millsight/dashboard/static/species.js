// Naming groups of logs, training, and switching models.

import { post } from "./forms.js";

const SHOWN_MS = 15000;
const note = document.querySelector("#named-last [role=status]");
const modelProblem = () => document.querySelector("#models [role=alert]");
let lastNamed = [];
let hiding;

function say(text, logIds) {
  lastNamed = logIds;
  note.firstChild.textContent = text;
  note.lastChild.hidden = !logIds.length;
  note.hidden = false;
  clearTimeout(hiding);
  hiding = setTimeout(() => (note.hidden = true), SHOWN_MS);
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (!form.matches(".look-alikes")) return;
  event.preventDefault();
  const fields = new FormData(form, event.submitter);
  const problem = form.querySelector("[role=alert]");
  const species = fields.get("species") ?? fields.get("other").trim();
  const skips = fields.has("skip");
  const logIds = skips ? [...form.querySelectorAll("[name=log]")].map((box) => box.value) : fields.getAll("log");
  if (!skips && !(species && logIds.length)) {
    problem.textContent = species ? "Every log is left out." : "Type the species first.";
    return;
  }
  const answer = skips
    ? await post("/api/species/skips", { log_ids: logIds }, problem)
    : await post("/api/species/names", { log_ids: logIds, species }, problem);
  if (answer && !skips) say(`${answer.log_count} named ${answer.species}.`, logIds);
});

document.addEventListener("click", async ({ target }) => {
  const button = target.closest("button");
  if (button?.hasAttribute("data-train")) {
    await post("/api/species/training", {}, modelProblem());
  } else if (button?.hasAttribute("data-switch")) {
    await post("/api/species/model", { version: button.dataset.switch || null }, modelProblem());
  } else if (button?.hasAttribute("data-undo")) {
    const undone = await post("/api/species/names", { log_ids: lastNamed, species: null }, modelProblem());
    if (undone) say("The name is taken back.", []);
  }
});
