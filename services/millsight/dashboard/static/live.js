// Keeps the page up to date: its own address, asked for as server-sent events, sends it anew.

import { morph } from "./morph.js";
import { announce, mayStayConnected } from "./windows.js";

const SILENCE_MS = 9000; // The server speaks every three seconds.
const RETRY_MS = 2000;
const PICTURE_MS = 15000;

let source = null;
let timer = null;
let unshown = null;
let isShowing = false;
let trouble = null;

/** Start following afresh. The first event is always the page as it is now. */
export function follow() {
  stop();
  announce(!document.hidden);
  if (document.hidden) return;
  source = new EventSource(location.href);
  source.onmessage = ({ data }) => {
    heard();
    unshown = data;
    showLatest();
  };
  source.addEventListener("unchanged", heard);
  source.onerror = explainLoss;
  timer = setTimeout(giveUp, SILENCE_MS);
}

function stop() {
  source?.close();
  source = null;
  clearTimeout(timer);
}

function followLater() {
  stop();
  timer = setTimeout(follow, RETRY_MS);
}

function heard() {
  setTrouble(null);
  if (!mayStayConnected()) return followLater();
  clearTimeout(timer);
  timer = setTimeout(giveUp, SILENCE_MS);
}

/** A cut cable or a hung server raises no error. */
function giveUp() {
  setTrouble("offline");
  followLater();
}

/** An EventSource does not tell why it was refused. */
async function explainLoss() {
  stop();
  const answer = await fetch("/api/me", { signal: AbortSignal.timeout(RETRY_MS) }).catch(() => null);
  if (source) return;
  setTrouble(answer?.status === 401 ? "signed-out" : "offline");
  followLater();
}

function setTrouble(banner) {
  trouble = banner;
  for (const id of ["offline", "signed-out"]) document.getElementById(id).hidden = id !== trouble;
  document.body.classList.toggle("stale", Boolean(trouble));
  if (!trouble) return;
  unshown = null;
  for (const badge of document.querySelectorAll(".badge[data-state=live]")) {
    badge.className = "badge";
    badge.replaceChildren("Unknown");
  }
}

/** On a slow link, pages that are out of date before their turn are skipped. */
async function showLatest() {
  if (isShowing) return;
  isShowing = true;
  try {
    while (unshown !== null) {
      const fresh = new DOMParser().parseFromString(unshown, "text/html");
      unshown = null;
      await Promise.all([...fresh.querySelectorAll("#page svg image[href]")].map(fetchPicture));
      if (!trouble) show(fresh);
    }
  } finally {
    isShowing = false;
  }
}

function show(fresh) {
  document.title = fresh.title;
  for (const id of ["navigation", "page"]) {
    morph(document.getElementById(id), fresh.getElementById(id));
  }
  document.dispatchEvent(new Event("refreshed"));
  const onward = document.querySelector("a[data-onward]");
  if (onward) location.replace(onward.href);
}

/** Outlines change together with their picture. If a preview does not come, the last one stays. */
async function fetchPicture(image) {
  const picture = new Image();
  picture.src = image.getAttribute("href");
  const late = setTimeout(() => (picture.src = ""), PICTURE_MS);
  await picture.decode().catch(() => {
    const fresh = image.closest("[data-preview]");
    const shown = [...document.querySelectorAll("[data-preview]")];
    const last = shown.find((view) => view.dataset.preview === fresh?.dataset.preview);
    if (last) fresh.replaceWith(fresh.ownerDocument.importNode(last, true));
  });
  clearTimeout(late);
}

setInterval(() => announce(!document.hidden), RETRY_MS);
// It comes after every script of the page has run.
document.addEventListener("DOMContentLoaded", () => document.body.classList.add("ready"));
document.addEventListener("visibilitychange", follow);
window.addEventListener("pageshow", follow);
window.addEventListener("pagehide", () => {
  stop();
  announce(false);
});
