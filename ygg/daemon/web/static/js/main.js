// Opening and locking the page.

import { access, call, currentKey, takeStoredKey, unlock } from "./api.js";
import { catalog, forget } from "./catalog.js";
import { fill, h } from "./dom.js";
import { refreshTimes } from "./format.js";
import { guardInput } from "./input.js";
import { connect, disconnect, live } from "./live.js";
import { openShell } from "./shell.js";
import { tab } from "./tab.js";
import { forgetDecisions } from "./views/decisions.js";
import { resetFilter } from "./views/filters.js";
import { words } from "./widgets.js";

const LOCKED = "Run `ygg ui` in a terminal to open it.";
const TIMES_EVERY_MS = 30_000;
const app = document.getElementById("app");
let closeShell = null;
let isWaitingForDaemon = false;

const ticketInAddress = () => new URLSearchParams(location.hash.slice(1)).get("ticket");

async function open() {
  const ticket = ticketInAddress();
  let refusal = null;
  if (ticket) {
    history.replaceState(null, "", "/");
    refusal = await unlock(ticket).catch((error) => error);
  }
  try {
    if (!currentKey()) return showLocked(refusal);
    catalog.visitor = await call("visitor", { tab: tab.id });
    resetFilter(catalog.visitor.filter);
  } catch (error) {
    return showLocked(refusal ?? (error.status === 401 ? null : error));
  }
  closeShell?.();
  closeShell = openShell(app);
  connect();
}

function showLocked(reason) {
  isWaitingForDaemon = Boolean(reason) && !reason.status;
  disconnect();
  closeShell?.();
  closeShell = null;
  forget();
  forgetDecisions();
  resetFilter();
  // An open editor stays, so that what was typed can be saved once the page is open again.
  for (const dialog of document.querySelectorAll("dialog:not(.editor)")) dialog.close();
  fill(document.getElementById("toasts"));
  document.title = "ygg";
  const logo = h("img", { src: "/ui/static/tree.svg", alt: "" });
  const text = [h("h1", {}, "This page is locked"), h("p", {}, words(reason?.message ?? LOCKED))];
  fill(app, h("main.locked", {}, logo, text));
}

/** Why a page is locked may have changed since it was last looked at. */
function reconnect() {
  if (document.hidden) return;
  if (closeShell && !live.isConnected) connect();
  else if (!closeShell && isWaitingForDaemon) open();
}

access.addEventListener("locked", () => closeShell && showLocked());
access.addEventListener("answered", () => {
  for (const message of document.querySelectorAll(".cut-off")) message.remove();
});
access.addEventListener("key", () => {
  if (live.isConnected) return;
  takeStoredKey();
  open();
});
addEventListener("hashchange", () => ticketInAddress() && open());
addEventListener("focus", reconnect);
document.addEventListener("visibilitychange", reconnect);
guardInput();
setInterval(refreshTimes, TIMES_EVERY_MS);
open();
