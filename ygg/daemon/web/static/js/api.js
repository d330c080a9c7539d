// Calling the daemon, and the key that allows it. The key is all that the browser stores for good.

import { sentence } from "./format.js";

const STORED_KEY = "ygg-key";
const UNREACHABLE = "The daemon does not answer. Run `ygg ui` to start it and open a new page.";

/** Fires `locked`, when the daemon refuses the key, `key`, when another tab got a new one, and
 * `answered`, after each call that succeeds. */
export const access = new EventTarget();

let key = stored((storage) => storage.getItem(STORED_KEY)) ?? "";
export const currentKey = () => key;

/** With storage switched off, the page works until it is reloaded. */
function stored(use) {
  try {
    return use(localStorage);
  } catch {
    return null;
  }
}

addEventListener("storage", (event) => {
  if (event.key !== STORED_KEY) return;
  if (event.newValue) access.dispatchEvent(new Event("key"));
  else lock(); // Another tab was locked, and this one may hold the key of another `ygg ui`.
});

export function takeStoredKey() {
  key = stored((storage) => storage.getItem(STORED_KEY)) ?? key;
}

async function post(path, body = {}, signal) {
  let response, reply;
  try {
    response = await fetch(path, {
      method: "POST",
      headers: { "Content-Type": "application/json", "X-Ygg-Key": key },
      body: JSON.stringify(body),
      credentials: "omit",
      signal,
    });
    reply = await response.json();
  } catch {
    throw Object.assign(new Error(UNREACHABLE), { isCutOff: true });
  }
  if (reply.success) return reply.data;
  const { status } = response;
  throw Object.assign(new Error(sentence(reply.error)), { status, isCutOff: status === 401 });
}

export async function call(name, body, signal) {
  const used = key;
  try {
    const data = await post(`/ui/call/${name}`, body, signal);
    access.dispatchEvent(new Event("answered"));
    return data;
  } catch (error) {
    if (error.status === 401 && used === key) access.dispatchEvent(new Event("locked"));
    throw error;
  }
}

export async function unlock(ticket) {
  ({ key } = await post("/ui/unlock", { ticket }));
  stored((storage) => storage.setItem(STORED_KEY, key));
}

export async function lock() {
  // If the daemon does not answer, forgetting the key must do.
  await post("/ui/lock").catch(() => {});
  key = "";
  stored((storage) => storage.removeItem(STORED_KEY));
  access.dispatchEvent(new Event("locked"));
}
