// Writing a new memory, or changing one. What was typed is lost only when its writer says so.

import { call } from "../api.js";
import { catalog, names } from "../catalog.js";
import { fill, h } from "../dom.js";
import {
  PRIVATE_INPUT,
  button,
  confirmed,
  errorNotice,
  field,
  notice,
  openDialog,
  toast,
  whileBusy,
} from "../widgets.js";
import { filter } from "./filters.js";
import { knownTypes, meantTags, meantType } from "./labels.js";
import { mayJoin } from "./moving.js";

const SECRET_ADVICE = /; a person can override.*/;
const TYPED_ON = "Saved, but not what you typed after that. Save again to keep it.";
const NEW_CONFLICT = "Saved. It was also edited elsewhere meanwhile, so both texts are kept.";
const DELETED = "This memory was deleted while you were editing it.";

/** `settles` holds the versions of a conflict that the new text ends. */
export function openEditor(memory = null, { settles } = {}) {
  const start = memory ?? {
    content: "",
    project: filter.project ?? catalog.visitor.project ?? "global",
    type: filter.type ?? "memory",
    tags: filter.tag ? [filter.tag] : [],
  };
  const { form, read, problem, submit } = editorForm(start, () => leave());
  let before = read();
  const isDirty = () => JSON.stringify(read()) !== JSON.stringify(before);
  const dialog = openDialog("editor", memory ? "Edit memory" : "New memory", form);

  async function leave() {
    if (
      !isDirty() ||
      (await confirmed("Discard what you typed?", "It has not been saved.", "Discard"))
    ) {
      dialog.close();
    }
  }

  async function save({ asNew = !memory, allow_secret = false } = {}) {
    const typed = read();
    fill(problem);
    try {
      const moves = !asNew && typed.project !== before.project;
      if (moves && !(await mayJoin(memory.id, typed.project))) return;
      const saved = asNew
        ? await add(typed, allow_secret)
        : await change(memory, before, typed, { allow_secret, settles });
      if (saved.id !== memory?.id) location.hash = `#/memories/${saved.id}`;
      carryOn(saved, typed);
    } catch (error) {
      const again = (label, options) =>
        button(label, () => whileBusy(submit, () => save({ asNew, allow_secret, ...options })));
      fill(problem, whyNotSaved(error, asNew, again));
    }
  }

  /** Stays open for what was typed during the save, as an edit of what was saved. */
  function carryOn(saved, typed) {
    const isOwnText = !memory || saved.content.trim() === typed.content.trim();
    memory = { ...saved, change: isOwnText ? saved.change : memory.change };
    [before, settles] = [typed, null];
    if (isDirty()) fill(problem, notice("warn", TYPED_ON));
    else dialog.close();
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    whileBusy(submit, save);
  });
  // On the key itself: a browser lets a page refuse a dialog's `cancel` only once in a row.
  dialog.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
    else if (event.key === "Escape") leave();
    else return;
    event.preventDefault();
  });
  dialog.addEventListener("cancel", (event) => isDirty() && event.preventDefault());
  const warn = (event) => isDirty() && event.preventDefault();
  addEventListener("beforeunload", warn);
  dialog.addEventListener("close", () => removeEventListener("beforeunload", warn));
}

function whyNotSaved(error, asNew, again) {
  if (error.status === 404 && !asNew)
    return notice("bad", DELETED, again("Save as a new memory", { asNew: true }));
  if (!SECRET_ADVICE.test(error.message)) return errorNotice(error);
  const reason = error.message.replace(SECRET_ADVICE, ".");
  return notice("bad", reason, again("Save anyway", { allow_secret: true }));
}

function editorForm(start, onCancel) {
  const placeholder = "What should your agents remember? Markdown works.";
  const text = h("textarea", {
    "aria-label": "Text",
    placeholder,
    dir: "auto",
    autofocus: true,
    ...PRIVATE_INPUT,
  });
  text.value = start.content;
  const input = (value, list) =>
    h("input", { value, list, required: Boolean(list), ...PRIVATE_INPUT });
  const [project, type] = [input(start.project, "projects"), input(start.type, "types")];
  const tags = input(start.tags.join(", "));
  const suggestions = (id, values) =>
    h(
      "datalist",
      { id },
      [...new Set(values)].map((value) => h("option", { value })),
    );
  const problem = h("div");
  const submit = h("button.button.primary", { type: "submit", title: "Save (Ctrl Enter)" }, "Save");
  const form = h(
    "form",
    { autocomplete: "off", oninput: () => fill(problem) },
    text,
    h(
      "div.fields",
      {},
      field("Project", project),
      field("Type", type),
      field("Tags", tags, "separated by commas"),
    ),
    suggestions("projects", [...names("project"), "global"]),
    suggestions("types", knownTypes()),
    problem,
    h("footer", {}, button("Cancel", onCancel), submit),
  );
  const read = () => ({
    content: text.value,
    project: project.value.trim(),
    type: meantType(type.value, start.type),
    tags: meantTags(tags.value, start.tags),
  });
  return { form, read, problem, submit };
}

async function add(typed, allow_secret) {
  const saved = await call("remember", {
    ...typed,
    source: "ygg-ui",
    hint_similar: false,
    package: "", // Not the one that `ygg ui` happened to run in.
    allow_secret,
  });
  toast(saved.event === "ADD" ? "Saved" : "This was already remembered");
  return saved;
}

/** Sends only what the writer changed, so that it undoes nothing that happened meanwhile. */
async function change(memory, before, typed, { allow_secret, settles }) {
  const ifChanged = (name) => (typed[name] === before[name] ? null : typed[name]);
  const saved = await call("edit", {
    id: memory.id,
    base: memory.change,
    content: settles ? typed.content : ifChanged("content"),
    project: ifChanged("project"),
    type: ifChanged("type"),
    tag: typed.tags.filter((tag) => !before.tags.includes(tag)),
    untag: before.tags.filter((tag) => !typed.tags.includes(tag)),
    resolve: Boolean(settles),
    seen: settles?.map((version) => version.change),
    allow_secret,
  });
  const isNewConflict = saved.conflict && (settles || !memory.conflict);
  toast(isNewConflict ? NEW_CONFLICT : "Saved");
  return saved;
}
