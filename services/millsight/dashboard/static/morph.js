// Makes the page like a fresh copy of it. An element with `data-keep` is left as it is.

const SET_BY_USE = new Set(["open", "aria-busy", "aria-invalid"]);

/** Change only what differs, so that focus, scrolling and half-typed text stay. */
export function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute("data-keep") || old.isEqualNode(fresh)) return;
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !SET_BY_USE.has(name)) old.removeAttribute(name);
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
