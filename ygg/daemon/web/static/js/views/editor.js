// Writing a new memory, or changing one. What was typed is lost only when its writer says so.

import { call } from "../api.js";
import { catalog, names } from "../catalog.js";
import { coalesced, fill, h } from "../dom.js";
import {
  PRIVATE_INPUT,
  button,
  confirmed,
  errorNotice,
  field,
  notice,
  openDialog,
  textInput,
  toast,
  whileBusy,
} from "../widgets.js";
import { tell } from "./decisions.js";
import { eraseButton } from "./erasing.js";
import { filter } from "./filters.js";
import { knownTypes, meantType, readList, readTags, writeList } from "./labels.js";
import { mayMove, planJoining } from "./moving.js";

// As in ygg/domain/limits.py.
const HOLDS_SECRET = "seems to hold a secret";
const TYPED_ON = "Saved, but not what you typed after that. Save again to keep it.";
const NEW_CONFLICT = "Saved. It was also edited elsewhere meanwhile, so both texts are kept.";
const DELETED = "This memory was deleted while you were editing it.";
const NO_ANSWER =
  "The daemon does not answer, so this may or may not have been saved. Saving again is safe. " +
  "If the daemon has stopped, run `ygg ui` first.";
const STATED = ["content", "project", "type", "when", "subject", "files"];

/** The changes that were written from this page, for telling the sides of a conflict apart. */
export const ownEdits = new Set();
const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);

/** `settles` holds the versions of a conflict that the new text ends, and `from` the `content` and
 * `project` of a passage of a chat. */
export function openEditor(memory = null, { settles, from } = {}) {
  const start = memory ?? {
    content: "",
    project: filter.project ?? catalog.visitor.project ?? "global",
    type: (!from && filter.type) || "memory",
    tags: !from && filter.tag ? [filter.tag] : [],
    files: [],
    ...from,
  };
  const { form, read, problem, submit } = editorForm(start, () => leave(), Boolean(from));
  let before = read();
  /** What was typed at each save that got no answer. */
  let unanswered = [];
  let isAskedAgain = false;
  const isDirty = () => !isSame(read(), before);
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
      asNew = !(await catchUp(asNew)) && asNew;
      const moves = !asNew && typed.project !== before.project;
      const plan = moves && (await mayMove([memory.id], typed.project));
      if (moves && !plan) return;
      const space = plan.memories ? plan.space_id : null;
      const earlier = [before, ...unanswered];
      unanswered.push(typed);
      const saved = asNew
        ? await add(typed, allow_secret)
        : await change(memory, earlier, typed, { allow_secret, settles, space });
      if (saved.id !== start.id && !from) location.hash = `#/memories/${saved.id}`;
      carryOn(saved, typed);
    } catch (error) {
      if (error.status) unanswered = unanswered.filter((each) => each !== typed);
      const again = (label, options) =>
        button(label, () => whileBusy(submit, () => save({ asNew, allow_secret, ...options })));
      fill(problem, whyNotSaved(error, asNew, again));
    }
  }

  /** If a save that got no answer has landed, the next one goes on from it. Gives whether one has. */
  async function catchUp(asNew) {
    for (const tried of unanswered.toReversed()) {
      const { content, project, type } = tried;
      const found = await call("saved_as", {
        content,
        project,
        type,
        id: asNew ? null : memory.id,
      });
      if (!found || (!asNew && content === before.content)) continue;
      [memory, settles] = [found, null];
      if (asNew) before = tried;
      return true;
    }
    return false;
  }

  /** Stays open for what was typed during the save, as an edit of what was saved. */
  function carryOn(saved, typed) {
    const isOwnText = !memory || saved.content.trim() === typed.content.trim();
    memory = { ...saved, change: isOwnText ? saved.change : memory.change };
    [before, settles, unanswered] = [typed, null, []];
    if (isDirty()) fill(problem, notice("warn", TYPED_ON));
    else dialog.close();
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    isAskedAgain = true;
    whileBusy(submit, async () => {
      while (isAskedAgain && dialog.open) {
        isAskedAgain = false;
        await save();
      }
    });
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
  if (!error.status && error.isCutOff) return notice("bad", NO_ANSWER);
  if (!error.message.includes(HOLDS_SECRET)) return errorNotice(error);
  return notice("bad", error.message, again("Save anyway", { allow_secret: true }));
}

function editorForm(start, onCancel, namesSpace) {
  const placeholder = "What should your agents remember?";
  const text = h("textarea", {
    "aria-label": "Text",
    placeholder,
    dir: "auto",
    autofocus: true,
    ...PRIVATE_INPUT,
  });
  text.value = start.content;
  const offering = (suggestions) => ({ suggestions, required: true });
  const project = textInput(start.project, offering([...names("project"), "global"]));
  const type = textInput(start.type, offering(knownTypes()));
  const [tags, files] = [start.tags, start.files].map((items) => textInput(writeList(items)));
  const [when, subject] = [start.when, start.subject].map((value) => textInput(value));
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
      field("Tags", tags, "with commas between"),
      field("Cue", when, "when it should come up"),
      field("Subject", subject, "what it settles"),
      field("Files", files, "paths or globs, with commas between"),
    ),
    namesSpace && destination(project),
    problem,
    h("footer", {}, button("Cancel", onCancel), submit),
  );
  const read = () => ({
    content: text.value,
    project: project.value.trim(),
    type: meantType(type.value, start.type),
    tags: readTags(tags.value),
    when: when.value.trim(),
    subject: subject.value.trim(),
    files: readList(files.value),
  });
  return { form, read, problem, submit };
}

/** A chat may be on this machine only, and a memory made from it goes where its project's do. */
function destination(project) {
  const line = h("p.hint.destination", { role: "status" });
  const look = coalesced(async () => {
    const plan = await planJoining([], project.value).catch(() => null);
    const where = `It goes to every machine that holds the space ${plan?.space}.`;
    line.textContent = !plan ? "" : plan.space_id === "local" ? "It stays on this machine." : where;
  });
  project.addEventListener("input", look);
  look();
  return line;
}

async function add(typed, allow_secret) {
  const saved = await call("remember", {
    ...typed,
    source: "ygg-ui",
    hint_similar: false,
    package: "", // Not the one that `ygg ui` happened to run in.
    allow_secret,
  });
  tell(withNote(saved.event === "ADD" ? "Saved" : "This was already remembered", saved));
  return saved;
}

const withNote = (text, { note }) => (note ? `${text}. ${note}` : text);

/** Sends only what the writer changed, so that it undoes nothing that happened meanwhile. `earlier`
 * holds each state that the writer may have left the memory in. */
async function change(memory, earlier, typed, { allow_secret, settles, space }) {
  const isChanged = (name) => earlier.some((each) => !isSame(each[name], typed[name]));
  if (!(settles || [...STATED, "tags"].some(isChanged))) {
    toast("Nothing was changed");
    return memory;
  }
  const saved = await call("edit", {
    id: memory.id,
    base: memory.change,
    ...Object.fromEntries(STATED.filter(isChanged).map((name) => [name, typed[name]])),
    ...(settles && { content: typed.content }),
    tag: typed.tags.filter((tag) => earlier.some((each) => !each.tags.includes(tag))),
    untag: earlier.flatMap((each) => each.tags).filter((tag) => !typed.tags.includes(tag)),
    resolve: Boolean(settles),
    seen: settles?.map((version) => version.change),
    space,
    allow_secret,
  });
  const isOwnText = isChanged("content") && saved.content === typed.content;
  if (isOwnText) ownEdits.add(saved.change);
  if (saved.conflict) tell(settles || !memory.conflict ? NEW_CONFLICT : withNote("Saved", saved));
  else if (!isOwnText) tell(withNote("Saved", saved));
  else
    tell(withNote("Saved. History keeps the earlier text", saved), null, {
      action: eraseButton(saved),
    });
  return saved;
}
