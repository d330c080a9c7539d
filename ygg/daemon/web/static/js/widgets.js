// The small pieces that every view is made of.

import { fill, h, redraw } from "./dom.js";
import { number, typeName } from "./format.js";
import { icon } from "./icons.js";
import { dropWaiting } from "./queue.js";

const TOAST_MS = 7000;

/** Browsers must neither remember what is typed here nor send it to a spelling service. */
export const PRIVATE_INPUT = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };

/** A message, with its `ygg commands` set as code. Any other backtick may be from a stored text. */
export const words = (text) =>
  text.split(/`(ygg [^`]*)`/).map((part, i) => (i % 2 ? h("code", {}, part) : part));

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
  return h(
    "label.field",
    {},
    h("span", {}, label, hint && h("small", {}, hint)),
    control,
    control.suggested,
  );
}

let listCount = 0;

/** Its suggestions are added beside it by `field`. */
export function textInput(value, { suggestions, ...attributes } = {}) {
  const input = h("input", { value, ...attributes, ...PRIVATE_INPUT });
  if (suggestions) {
    const options = [...new Set(suggestions)].map((value) => h("option", { value }));
    input.suggested = h("datalist", { id: `list-${listCount++}` }, options);
    input.setAttribute("list", input.suggested.id);
  }
  return input;
}

export function searchBox(label, onInput) {
  const oninput = () => onInput(search.value);
  const search = textInput("", {
    type: "search",
    placeholder: label,
    "aria-label": label,
    oninput,
  });
  const key = h("kbd", { "aria-hidden": "true" }, "/");
  return { search, box: h("label.search", {}, icon("search"), search, key) };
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
export function toast(text, { action, isError = false, isCutOff = false, holds = null } = {}) {
  const holder = document.getElementById("toasts");
  const dismiss = () => fill(holder);
  const content = [
    h("p", {}, words(text)),
    action,
    button("Dismiss", dismiss, { look: "ghost.bare", symbol: "close" }),
  ];
  const look = (isError ? ".error" : "") + (isCutOff ? ".cut-off" : "");
  fill(holder, h(`div.toast${look}`, {}, content));
  failureHolds = holds;
  clearTimeout(toastTimer);
  if (!isError) toastTimer = setTimeout(dismiss, TOAST_MS);
}

/** It stays until the next toast. Returns the function that takes how much is done, and of what. */
export function working(text) {
  const [meter, figures] = [h("progress", { "aria-label": text }), h("span.hint")];
  clearTimeout(toastTimer);
  fill(
    document.getElementById("toasts"),
    h("div.toast.working", {}, h("p", {}, text), meter, figures),
  );
  return (value, max) => {
    Object.assign(meter, { max, value });
    figures.textContent = `${number(value)} of ${number(max)}`;
  };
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
  dropWaiting();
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
  return answerOf(dialog);
}

const answerOf = (dialog) =>
  new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"));
  });

/** A form that stays open, with the reason, if `work` fails or gives false. Resolves to whether it
 * was done. */
export function askFor(title, fields, verb, work) {
  const problem = h("div");
  const submit = h("button.button.primary", { type: "submit" }, verb);

  function onsubmit(event) {
    event.preventDefault();
    whileBusy(submit, async () => (await work()) === false || dialog.close("yes")).catch(
      (error) => {
        document.querySelector(".toast.working")?.remove();
        fill(problem, errorNotice(error));
      },
    );
  }

  const footer = h(
    "footer",
    {},
    button("Cancel", () => dialog.close()),
    submit,
  );
  const form = { onsubmit, oninput: () => fill(problem), autocomplete: "off" };
  const dialog = openDialog("small", title, h("form.group", form, fields, problem, footer));
  return answerOf(dialog);
}
