// The editor of the sort plan. A plan can be saved only once its outcome has been shown.

import { element, listIn, post } from "./forms.js";
import { follow } from "./live.js";

const form = document.getElementById("plan-editor");
const rules = form.querySelector(".rules");
const problem = form.querySelector("[role=alert]");
const outcome = form.querySelector("[data-outcome]");
const saveButton = form.querySelector("[name=save]");
const LISTS = ["species", "camera"];

const savedLists = new WeakMap(); // A name in the file may hold a comma.
let version = null;

function addRule({ number, rule }) {
  const row = form.querySelector("template").content.firstElementChild.cloneNode(true);
  if (number) row.dataset.number = number;
  for (const field of row.querySelectorAll("[name]")) {
    field.value = [rule[field.name] ?? field.value].flat().join(", ");
    if (Array.isArray(rule[field.name])) savedLists.set(field, rule[field.name]);
    if (field.closest("details") && field.value && field.value !== "equal_area") row.querySelector("details").open = true;
  }
  rules.append(row);
  return row;
}

function readRule(row) {
  const rule = {};
  for (const field of row.querySelectorAll("[name]")) {
    const { name, value, type } = field;
    if (!value.trim()) continue;
    const names = savedLists.get(field)?.join(", ") === value ? savedLists.get(field) : listIn(value);
    rule[name] = type === "number" ? Number(value) : LISTS.includes(name) ? names : value.trim();
  }
  return { number: Number(row.dataset.number) || null, rule };
}

function readPlan() {
  const { default_bin, deadline_ms } = form.elements;
  return { version, default_bin: default_bin.valueAsNumber, deadline_ms: deadline_ms.valueAsNumber, rules: [...rules.children].map(readRule) };
}

function changed() {
  saveButton.disabled = outcome.hidden = true;
  [...rules.children].forEach((row, index) => {
    row.ariaLabel = row.querySelector("strong").textContent = `Rule ${index + 1}`;
    row.querySelector("[data-takes]").textContent = "";
    const value = (name) => row.querySelector(`[name=${name}]`);
    for (const [least, most] of ["diameter_mm", "ovality"].map((of) => [value(`min_${of}`), value(`max_${of}`)])) {
      most.setCustomValidity(least.valueAsNumber >= most.valueAsNumber ? "This must be more than the least." : "");
    }
  });
}

function showOutcome({ log_count, moved_count, bins, logs_by_rule, warnings }) {
  outcome.querySelector("p").textContent = log_count
    ? `Of the last ${log_count === 1 ? "log" : `${log_count} logs`}, ${moved_count} would have gone to another bin.`
    : "No logs have passed yet, so there is nothing to try this plan on.";
  outcome.querySelector("table").hidden = !log_count;
  outcome.querySelector("tbody").replaceChildren(...bins.map(({ camera_id, bin, now, then }) => {
    const row = element("tr", "", now === then ? "" : "changed");
    row.append(element("td", camera_id), element("td", bin), element("td", now, "number"), element("td", then, "number"));
    return row;
  }));
  outcome.querySelector("ul").replaceChildren(...warnings.map((text) => element("li", `${text[0].toUpperCase()}${text.slice(1)}.`, "notice warn")));
  logs_by_rule.forEach((count, index) => {
    if (log_count) rules.children[index].querySelector("[data-takes]").textContent = `takes ${count} of ${log_count}`;
  });
  saveButton.disabled = outcome.hidden = false;
}

document.addEventListener("click", async ({ target }) => {
  if (!target.closest("[data-edit-plan]")) return;
  const answer = await fetch("/api/sorting/plan").catch(() => null);
  if (!answer?.ok) return follow(); // Its banner says why.
  const plan = await answer.json();
  version = plan.version;
  form.elements.default_bin.value = plan.default_bin;
  form.elements.deadline_ms.value = plan.deadline_ms;
  rules.replaceChildren();
  plan.rules.forEach(addRule);
  problem.textContent = "";
  changed();
  form.hidden = false;
  form.scrollIntoView({ block: "start" });
});

form.addEventListener("click", ({ target }) => {
  const action = target.closest("[data-action]")?.dataset.action;
  const row = target.closest(".rules > li");
  if (!action) return;
  if (action === "add") addRule({ rule: {} }).querySelector("input").focus();
  if (action === "up") row.previousElementSibling?.before(row);
  if (action === "down") row.nextElementSibling?.after(row);
  if (action === "remove") row.remove();
  if (action === "cancel") form.hidden = true;
  changed();
});
form.addEventListener("input", changed);

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const plan = readPlan();
  if (event.submitter === saveButton) {
    if (await post("/api/sorting/plan", plan, problem, "PUT")) form.hidden = true;
    return;
  }
  const preview = await post("/api/sorting/plan/preview", plan, problem);
  if (preview && JSON.stringify(plan) === JSON.stringify(readPlan())) showOutcome(preview);
});
