// A memory's changes, newest first.

import { h } from "../dom.js";
import { count, exact, typeName } from "../format.js";
import { diff } from "../text.js";
import { badge, button } from "../widgets.js";
import { revertText, takeTextBack } from "./conflict.js";
import { decided } from "./decisions.js";
import { eraseButton } from "./erasing.js";

// Bookkeeping that comes with a change which is told anyway.
const UNTOLD = /^(superseded|merged_at_change|ygg\.files_seen_in)/;
const PHRASES = {
  pinned: (value) => (value ? "pinned" : "unpinned"),
  archived: (value) => (value ? "archived" : "unarchived"),
  project: (value) => `moved to ${value}`,
  type: (value) => `type set to ${typeName(String(value))}`,
  tag: (value, tag) => `${value ? "tagged" : "untagged"} #${tag}`,
  rel: (value, relation) =>
    `relation “${relation.split(":")[0].toLowerCase()}” ${value ? "added" : "removed"}`,
  inv: (value, relation) => PHRASES.rel(value, relation),
  meta: (value, name) => {
    if (UNTOLD.test(name)) return null;
    if (name.startsWith("dismissed:")) return value ? "kept in review" : "back in review";
    const told = name
      .replace(/^ygg\.when$/, "cue")
      .replace(/^ygg\./, "")
      .replace(/^file:/, "file ");
    return `${told} ${value === null ? "cleared" : "set"}`;
  },
};

export function historyOf(memory, entries) {
  const items = entries.map((entry, index) =>
    item(memory, entry, index === entries.length - 1, entries.length),
  );
  const heading = h("h2", {}, "History", h("small", {}, count(entries.length, "change")));
  const hasEarlier = !memory.conflict && entries.filter((each) => each.pieces).length > 1;
  const top = h("header", {}, heading, hasEarlier && eraseButton(memory, "ghost.small"));
  return h("section", {}, top, h("ol.history", {}, items));
}

function item(memory, { change, at, node, fields, pieces }, isFirst, total) {
  const isCurrent = change === memory.change;
  const restore = async () => {
    const back = await revertText(memory.id, change, [memory.change]);
    decided("Went back to an earlier text", memory.id, () =>
      takeTextBack(memory.id, memory.change, back.change),
    );
  };
  const what = isFirst ? ["saved"] : [pieces && "edited", ...Object.entries(fields).map(phrase)];
  return h(
    pieces ? "li.text" : "li",
    {},
    h(
      "header",
      {},
      h("strong", {}, [...new Set(what.filter(Boolean))].join(", ") || "changed"),
      h("span", {}, `on ${node}`),
      h("span", {}, exact(at)),
      isCurrent && total > 1 && badge("current text"),
      pieces &&
        !isCurrent &&
        button("Revert to this", restore, { look: "ghost.small", symbol: "undo", key: change }),
    ),
    pieces && !(isFirst && isCurrent) && diff(pieces, { fold: true }),
  );
}

function phrase([field, value]) {
  const [kind, ...rest] = field.split(":");
  if (Object.hasOwn(PHRASES, kind)) return PHRASES[kind](value, rest.join(":"));
  return `${field} set to ${JSON.stringify(value)}`;
}
