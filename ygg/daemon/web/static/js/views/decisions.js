// Recent decisions, each with its undo. The daemon keeps most of them. Going back to a text is kept
// here until the page is closed, by id and never with a memory's text.

import { call } from "../api.js";
import { h, redraw } from "../dom.js";
import { memories, number, shortId, when } from "../format.js";
import { inTurn } from "../queue.js";
import { button, group, toast } from "../widgets.js";

const LISTED = 10;
export const DONE = {
  archived: "Archived",
  archive: "Archived",
  unarchive: "Unarchived",
  pin: "Pinned",
  unpin: "Unpinned",
  tag: "Tagged",
  untag: "Untagged",
  rename_tag: "Retagged",
  move: "Moved",
  delete: "Deleted",
};
const OF_A_REVIEW = { accepted: "Merged into the proposed text", dismissed: "Left as it is" };

/** Fires `changed` when the list here has, `settled` with the id of a review's issue, and `undone`.
 *
 * A step is `{what, takeBack, batch?}`. `takeBack` gives what it could not undo, if anything. */
export const decisions = new EventTarget();
let own = [];
let undoable = [];

function keep(list) {
  own = list.slice(0, LISTED);
  decisions.dispatchEvent(new Event("changed"));
}

export function forgetDecisions() {
  undoable = [];
  keep([]);
}

/** Each reason, with how many it holds for. */
export function reasonsOf(skipped) {
  const counts = new Map();
  for (const { reason } of skipped) {
    const general = /\b(ygg|spm|loc)_[0-9a-f]/.test(reason) ? "it is no longer here" : reason;
    counts.set(general, (counts.get(general) ?? 0) + 1);
  }
  const told = ([reason, total]) => (counts.size > 1 ? `${reason} (${number(total)})` : reason);
  return [...counts].map(told).join("; ");
}

/** A step that the daemon has kept. */
export const batchStep = (what, batch) => ({
  what,
  batch,
  async takeBack() {
    const { restored, skipped } = await call("undo", { batch });
    const why = reasonsOf(skipped) || "it was as before already";
    if (!restored.length) return `Nothing was undone: ${why}.`;
    return skipped.length > 0 && `Undone, but not for ${memories(skipped.length)}: ${why}.`;
  },
});

/** Tells of a step. Without one, it was final, and the key must not reach past it. */
export function tell(text, step, look = {}) {
  undoable = step ? [...undoable, step] : [];
  const action = step && button("Undo", () => inTurn(() => undo(step)), undoLook);
  toast(text, { action, ...look });
}

const undoLook = { look: "ghost", title: "Undo (z)", "aria-keyshortcuts": "z" };

async function undo(step) {
  const isSame = (each) =>
    each.takeBack === step.takeBack || (step.batch && each.batch === step.batch);
  const forgetIt = () => {
    undoable = undoable.filter((each) => !isSame(each));
    keep(own.filter((each) => !isSame(each)));
  };
  const trouble = await step.takeBack().catch((error) => {
    if (error.status === 404) forgetIt();
    throw error;
  });
  forgetIt();
  decisions.dispatchEvent(new Event("undone"));
  const what = step.what.replace(/^./, (first) => first.toLowerCase());
  toast(trouble || `Undone: ${what}`, { isError: Boolean(trouble) });
}

export const undoLast = () => (undoable.length ? undo(undoable.at(-1)) : toast("Nothing to undo"));

/** For a step that only this page knows. It is listed in Review, and a toast offers a plain undo. */
export function decided(what, id, takeBack, label = "Undo") {
  const step = { what, id, takeBack, label, at: Date.now() / 1000 };
  keep([step, ...own]);
  tell(what, label === "Undo" && step);
}

export function recentDecisions(holder, steps) {
  const kept = steps.map(({ batch, action, memories: total, ...step }) => ({
    ...step,
    ...batchStep(OF_A_REVIEW[action] ?? `${DONE[action]} ${memories(total)}`, batch),
    more: action in DONE && total - 1,
    label: "Undo",
  }));
  const listed = [...own, ...kept].sort((a, b) => b.at - a.at).slice(0, LISTED);
  const draw = () => group("Recent decisions", h("ul.card.lines", {}, listed.map(line)));
  redraw(holder, listed, () => listed.length > 0 && draw());
}

function line(step) {
  const { what, id, preview, more, at, label } = step;
  return h(
    "li",
    {},
    h("strong", {}, what),
    h("a.text", { href: `#/memories/${id}`, dir: "auto" }, preview ?? shortId(id)),
    more > 0 && h("span", {}, `and ${number(more)} more`),
    when(at),
    button(label, () => undo(step), { look: "ghost.small", symbol: "undo", key: `${at} ${id}` }),
  );
}
