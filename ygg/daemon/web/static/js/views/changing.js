// Changing one memory or many. Each function takes ids, and resolves to whether it took the step.

import { call } from "../api.js";
import { names } from "../catalog.js";
import { h } from "../dom.js";
import { count, memories, number, shortId } from "../format.js";
import { askFor, confirmed, field, notice, textInput, working } from "../widgets.js";
import { DONE, batchStep, reasonsOf, tell } from "./decisions.js";
import { mayMove } from "./moving.js";

// With fewer, the step is over before a message could be read.
const LONG_FROM = 300;
const NO_ANSWER =
  "The daemon did not answer, so this may or may not have been done. The list shows which.";
const TAG_ACTIONS = { tag: "Add a tag", untag: "Remove a tag", rename_tag: "Rename a tag" };

export async function change(action, ids, values = {}) {
  if (ids.length >= LONG_FROM) working(`Changing ${memories(ids.length)}…`);
  const done = await call("change_many", { action, ids, ...values }).catch((error) => {
    throw error.status ? error : new Error(NO_ANSWER);
  });
  const { changed, unchanged, skipped, move, undo } = done;
  const where = move ? ` to ${values.to}${move.memories ? `, in ${move.space}` : ""}` : "";
  const what = `${DONE[action]} ${memories(changed.length)}${where}`;
  const remains = action === "delete" ? remainsOf(done) : [];
  const notes = [
    unchanged.length > 0 && `${number(unchanged.length)} needed no change.`,
    move?.stay_local > 0 && `Still on this machine only: ${number(move.stay_local)}.`,
    skipped.length > 0 && `Skipped ${number(skipped.length)}: ${reasonsOf(skipped)}.`,
    ...remains,
  ].filter(Boolean);
  const first = changed.length ? what : "Nothing was changed";
  const isError = skipped.length + remains.length > 0;
  tell([first + (notes.length ? "." : ""), ...notes].join(" "), undo && batchStep(what, undo), {
    isError,
  });
  return true;
}

/** Where a text that is erased is left. */
export const remainsOf = ({ copies, chats }) =>
  [
    copies.length > 0 &&
      `The same text stays in ${copies.length > 3 ? memories(copies.length) : copies.map(shortId).join(", ")}.`,
    chats === null && "Chats may still quote it.",
    chats?.length > 0 && `It stays quoted in ${count(chats.length, "chat")}; see Activity.`,
  ].filter(Boolean);

export function whereErased(spaces) {
  const synced = spaces.filter((name) => name !== "local");
  if (!synced.length) return "from this machine, the only one that has it";
  return `here and on every machine that holds the space ${synced.join(" or ")}`;
}

export async function erase(ids) {
  const plan = await call("change_many", { action: "delete", ids, dry_run: true });
  const { changed, spaces, handovers } = plan;
  if (!changed.length) return change("delete", ids);
  const isOne = changed.length === 1;
  const consequence = [
    listOf(plan),
    `${isOne ? "It" : "Each"} is erased with its history, ${whereErased(spaces)}.`,
    handovers.length > 0 && `Erased too, for quoting it: ${count(handovers.length, "hand-over")}.`,
    notice("warn", "There is no Undo, only a backup. To hide a memory but keep it, archive it."),
  ];
  const title = isOne ? "Delete this memory?" : `Delete ${memories(changed.length)}?`;
  return (await confirmed(title, consequence, "Delete")) && change("delete", changed);
}

function listOf({ changed, examples }) {
  const line = ({ id, project, preview }) =>
    h(
      "li",
      {},
      h("span.text", { dir: "auto" }, preview),
      h("span", {}, changed.length > 1 ? project : `${project} · ${shortId(id)}`),
    );
  const more = changed.length - examples.length;
  const rest = more > 0 && h("li", {}, `and ${number(more)} more`);
  return h(
    changed.length > 1 ? "ul.card.lines" : "ul.card.lines.whole",
    {},
    examples.map(line),
    rest,
  );
}

export async function move(ids) {
  const project = textInput("", { suggestions: [...names("project"), "global"], required: true });
  let values;
  const isAgreed = await askFor(
    `Move ${memories(ids.length)}`,
    [field("To the project", project)],
    "Move",
    async () => {
      const to = project.value.trim();
      const plan = await mayMove(ids, to);
      values = { to, to_space: plan?.memories ? plan.space_id : null };
      return Boolean(plan);
    },
  );
  return isAgreed && change("move", ids, values);
}

/** `likely` is the tag that the list is filtered by. */
export async function retag(ids, likely) {
  const tagInput = () => textInput("", { suggestions: names("tag"), required: true });
  const [name, to] = [tagInput(), tagInput()];
  const choices = Object.entries(TAG_ACTIONS).map(([value, text]) => h("option", { value }, text));
  const action = h("select", { onchange: () => adapt() }, choices);
  const newName = field("New name", to);
  name.autofocus = true;

  function adapt() {
    newName.hidden = to.disabled = action.value !== "rename_tag";
    if (action.value !== "tag") name.value ||= likely ?? "";
  }

  /** One tag, as typed. Only the sign that the page shows before a tag is left off. */
  const read = ({ value }) =>
    names("tag").includes(value) ? value : value.trim().replace(/^#+/, "");
  adapt();
  const fields = [field("What to do", action), field("Tag", name), newName];
  return askFor(`Tags of ${memories(ids.length)}`, fields, "Apply", () =>
    change(action.value, ids, { name: read(name), to: to.disabled ? "" : read(to) }),
  );
}
