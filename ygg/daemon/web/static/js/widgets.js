// The small pieces that every view is made of.

import { fill, h, redraw } from "./dom.js";
import { typeName } from "./format.js";
import { icon } from "./icons.js";

const TOAST_MS = 7000;

/** Browsers must neither remember what is typed here nor send it to a spelling service. */
export const PRIVATE_INPUT = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };

/** A message, with its `commands` set as code. */
export const words = (text) =>
  text.split("`").map((part, i) => (i % 2 ? h("code", {}, part) : part));

/** While `action` runs the button is busy; if it fails, the reason is shown. */
export function button(label, action, { look = "plain", symbol, key = label, ...attributes } = {}) {
  const element = h(
    `button.button.${look}`,
    { type: "button", "data-key": key, ...attributes },
    symbol && icon(symbol),
    h("span", {}, label),
  );
  element.addEventListener("click", () => whileBusy(element, action).catch(complain));
  return element;
}

export async function whileBusy(element, action) {
  if (element.hasAttribute("aria-busy")) return;
  element.setAttribute("aria-busy", "true");
  dismissFailure();
  try {
    await action();
  } finally {
    element.removeAttribute("aria-busy");
  }
}

export function field(label, control, hint) {
  return h("label.field", {}, h("span", {}, label, hint && h("small", {}, hint)), control);
}

export function empty(symbol, title, advice, ...actions) {
  return h("div.empty", {}, icon(symbol), h("h2", {}, title), h("p", {}, words(advice)), actions);
}

export function failed(error, retry) {
  return empty("alert", "This could not be loaded", error.message, button("Try again", retry));
}

/** Draws what `asking` brings, or why it failed. */
export async function load(element, asking, draw, retry) {
  const found = await asking.catch((error) => error);
  if (found instanceof Error) redraw(element, found.message, () => failed(found, retry));
  else redraw(element, found, draw);
}

/** One about the daemon or the key is taken down by the next call that succeeds. */
export const errorNotice = (error, ...actions) =>
  notice(error.isCutOff ? "bad.cut-off" : "bad", error.message, actions);

export function notice(tone, text, ...actions) {
  return h(
    `div.notice.${tone}`,
    { role: "alert" },
    icon("alert"),
    h("p", {}, words(text)),
    actions,
  );
}

export function page(title, summary, actions, ...content) {
  const heading = h("div", {}, h("h1", {}, title), h("p", {}, summary));
  return h("div.page", {}, h("div.column", {}, h("header", {}, heading, actions), content));
}

export const group = (title, ...content) =>
  h("section.group", { "aria-label": title }, h("h2", {}, title), content);

/** Each `[name, value]` that has a value. */
export const terms = (pairs) =>
  h(
    "dl.terms",
    {},
    pairs.map(([name, value]) =>
      value ? [h("dt", {}, name), h("dd", { dir: "auto" }, value)] : null,
    ),
  );

/** A line to type in a terminal. */
export const command = (line) =>
  h(
    "div.spread",
    {},
    h("code.command", {}, line),
    button("Copy", () => copy(line, "the command"), {
      look: "ghost.bare",
      symbol: "copy",
      key: line,
    }),
  );

export const spaceLabel = (space) =>
  h("span.badge.space", { "data-space": space, title: "Its space" }, space);
export const typeLabel = (type) => h("span.type", { "data-type": type }, typeName(type));
export const badge = (text, tone = "quiet") => h(`span.badge.${tone}`, {}, text);

let toastTimer;
let failureHolds = null;

/** One at a time. A failure stays until the next action or view, or until `holds` is false. */
export function toast(text, { undo, isError = false, isCutOff = false, holds = null } = {}) {
  const holder = document.getElementById("toasts");
  const dismiss = () => fill(holder);
  const undone = async () => {
    await undo();
    toast("Undone");
  };
  const content = [
    h("p", {}, words(text)),
    undo && button("Undo", undone, { look: "ghost" }),
    button("Dismiss", dismiss, { look: "ghost.bare", symbol: "close" }),
  ];
  const look = (isError ? ".error" : "") + (isCutOff ? ".cut-off" : "");
  fill(holder, h(`div.toast${look}`, {}, content));
  failureHolds = holds;
  clearTimeout(toastTimer);
  if (!isError) toastTimer = setTimeout(dismiss, TOAST_MS);
}

export const complain = ({ message, isCutOff }) => toast(message, { isError: true, isCutOff });
export const dismissFailure = () => document.querySelector(".toast.error")?.remove();

export function recheckFailure() {
  if (failureHolds && !failureHolds()) dismissFailure();
}

export async function copy(text, what) {
  await navigator.clipboard.writeText(text);
  toast(`Copied ${what}`);
}

/** A modal dialog that leaves nothing in the page when it closes. */
export function openDialog(look, title, ...content) {
  const dialog = h(`dialog.${look}`, { "aria-label": title }, h("h2", {}, title), content);
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** A text becomes a paragraph, and an element stays as it is. */
const paragraphs = (content) =>
  [content]
    .flat(Infinity)
    .map((each) => (typeof each === "string" ? h("p", {}, words(each)) : each));

export function inform(title, content) {
  const close = button("Close", () => dialog.close());
  const dialog = openDialog("small", title, paragraphs(content), h("footer", {}, close));
}

export function confirmed(title, consequence, verb, look = "danger") {
  const dialog = openDialog(
    "small",
    title,
    paragraphs(consequence),
    h(
      "footer",
      {},
      button("Cancel", () => dialog.close(), { autofocus: true }),
      button(verb, () => dialog.close("yes"), { look }),
    ),
  );
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"));
  });
}
