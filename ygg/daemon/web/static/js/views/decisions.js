// Recent decisions, each with its undo. The daemon keeps the steps of a review. The others are kept
// here until the page is closed, by id and never with a memory's text.

import { call } from "../api.js";
import { h, redraw } from "../dom.js";
import { memories, shortId, when } from "../format.js";
import { markdown } from "../text.js";
import { button, group, toast } from "../widgets.js";

const LISTED = 10;
const STEPS = {
  accepted: () => "Merged into the proposed text",
  archived: (archived) => `Archived ${memories(archived)}`,
  dismissed: () => "Left as it is",
};

/** Fires `changed` when the list here has, and `settled` with the id of a review's issue. */
export const decisions = new EventTarget();
let own = [];

function keep(list) {
  own = list.slice(0, LISTED);
  decisions.dispatchEvent(new Event("changed"));
}

export const forgetDecisions = () => keep([]);

/** Tells of it now, and lists it in Review. A toast offers only a plain undo. */
export function decided(what, id, takeBack, label = "Undo") {
  async function undo() {
    await takeBack();
    keep(own.filter((each) => each.undo !== undo));
  }
  keep([{ what, id, undo, label, at: Date.now() / 1000 }, ...own]);
  toast(what, { undo: label === "Undo" && undo });
}

export function recentDecisions(holder, steps) {
  const reviewed = steps.map(({ batch, action, memories: archived, ...step }) => ({
    ...step,
    what: STEPS[action](archived),
    label: "Undo",
    undo: () => call("review_undo", { batch }),
  }));
  const listed = [...own, ...reviewed].sort((a, b) => b.at - a.at).slice(0, LISTED);
  const draw = () => group("Recent decisions", h("ul.card.lines", {}, listed.map(line)));
  redraw(holder, listed, () => listed.length > 0 && draw());
}

function line({ what, id, preview, at, undo, label }) {
  const takeBack = async () => {
    await undo();
    toast("Undone");
  };
  return h(
    "li",
    {},
    h("strong", {}, what),
    h(
      "a.text",
      { href: `#/memories/${id}`, dir: "auto" },
      preview ? markdown(preview) : shortId(id),
    ),
    when(at),
    button(label, takeBack, { look: "ghost.small", symbol: "undo", key: `${at} ${id}` }),
  );
}
