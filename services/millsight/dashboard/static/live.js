// Keeps the page up to date: its own address, asked for as server-sent events, sends it anew.

const offline = document.getElementById("offline");
let source = null;
let updates = Promise.resolve();

/** Start following afresh. The first event is always the page as it is now. */
export function follow() {
  source?.close();
  // A browser has only six connections to a server, so a hidden tab gives its own back.
  if (document.hidden) return;
  const opened = (source = new EventSource(location.href));
  opened.onmessage = ({ data }) => {
    offline.hidden = true;
    updates = updates.then(() => show(data));
  };
  opened.onerror = () => {
    offline.hidden = false;
    // After an error status the browser gives up; a proxy sends one while we restart.
    if (opened.readyState === EventSource.CLOSED) setTimeout(follow, 5000);
  };
}

async function show(html) {
  const fresh = new DOMParser().parseFromString(html, "text/html");
  await fetchPictures(fresh);
  document.title = fresh.title;
  for (const id of ["navigation", "page"]) {
    morph(document.getElementById(id), fresh.getElementById(id));
  }
  document.dispatchEvent(new Event("refreshed"));
  const onward = document.querySelector("a[data-onward]");
  if (onward) location.replace(onward.href);
}

/** Outlines must change together with their picture, not ahead of it. */
function fetchPictures(fresh) {
  const loading = [...fresh.querySelectorAll("svg image[href]")].map((element) => {
    const picture = new Image();
    picture.src = element.getAttribute("href");
    return picture.decode();
  });
  return Promise.allSettled(loading);
}

/** Change only what differs, so that focus, scrolling and half-typed text stay. */
function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-keep") || old.isEqualNode(fresh)) return;
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const named = new Map([...old.children].map((child) => [child.id, child]));
  const wanted = new Set([...fresh.children].map((child) => child.id));
  let place = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    const match = child.id ? named.get(child.id) : place;
    while (place?.id && !wanted.has(place.id) && place !== match) place = drop(place);
    if (match?.nodeName === child.nodeName && match.id === child.id) {
      while (place && place !== match) place = drop(place);
      if (place) place = match.nextSibling;
      else old.append(match);
      morph(match, child);
    } else {
      old.insertBefore(child, place);
    }
  }
  while (place) place = drop(place);
}

function drop(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

document.addEventListener("visibilitychange", follow);
window.addEventListener("pageshow", follow);
window.addEventListener("pagehide", () => source?.close());
