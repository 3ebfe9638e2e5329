// A browser has six connections to a server for all its windows, so only three may hold one.

const MOST_CONNECTED = 3;
const FORGET_MS = 6000;

const channel = new BroadcastChannel("windows");
const own = Date.now() + Math.random();
const heardAt = new Map();

channel.onmessage = ({ data: { id, isShown } }) => {
  const isNew = !heardAt.has(id);
  if (isShown) heardAt.set(id, Date.now());
  else heardAt.delete(id);
  if (isShown && isNew) announce(!document.hidden);
};

/** To be repeated every second or two, since a window may go without a word. */
export function announce(isShown) {
  channel.postMessage({ id: own, isShown });
}

/** The windows that were opened first may. */
export function mayStayConnected() {
  const earlier = [...heardAt].filter(([id, at]) => id < own && Date.now() - at < FORGET_MS);
  return earlier.length < MOST_CONNECTED;
}
