// A small picture of a memory's relations: it stands on the left, and an arrow joins it to each.

import { call } from "../api.js";
import { coalesced, h, redraw, svg } from "../dom.js";
import { askFor, button, field, textInput } from "../widgets.js";
import { tell } from "./decisions.js";

// These match `.related` and `.graph svg` in memory.css.
const STEP = 64;
const WIDTH = 96;
const CENTRE = 14;
const NAMES = {
  SOLVES: ["Solves", "Solved by"],
  SUPERSEDES: ["Supersedes", "Superseded by"],
  CONTRADICTS: ["Contradicts", "Contradicted by"],
};

const ARCHIVES = { Supersedes: " (archives that one)", "Superseded by": " (archives this one)" };
const MOST_OFFERED = 6;

export function relationsOf(memory, relations) {
  const add = button("Add a relation", () => relate(memory), {
    look: "ghost.small",
    symbol: "plus",
  });
  const top = h("header", {}, h("h2", {}, "Relations"), add);
  return h("section", {}, top, relations.length > 0 && graph(memory, relations));
}

function graph(memory, relations) {
  const middle = (relations.length * STEP) / 2;
  const picture = svg(
    "svg",
    { width: WIDTH, height: 2 * middle, "aria-hidden": "true" },
    relations.map((relation, index) => arrow(relation, middle, (index + 0.5) * STEP)),
    svg("circle", { class: "halo", cx: CENTRE, cy: middle, r: 12 }),
    svg("circle", { cx: CENTRE, cy: middle, r: 6 }),
  );
  const others = relations.map((each) =>
    h("div.spread", {}, other(each), removeButton(memory, each)),
  );
  return h("div.graph", {}, picture, h("div", {}, others));
}

function arrow({ type, is_outgoing }, from, to) {
  const [start, end] = [CENTRE + 15, WIDTH - 3];
  const [bend, level] = [(start + end) / 2, 8];
  const line = `M${start} ${from}h${level}C${bend} ${from} ${bend} ${to} ${end - level} ${to}h${level}`;
  const head = is_outgoing ? `M${end - 5} ${to - 4}l5 4-5 4` : `M${start + 5} ${from - 4}l-5 4 5 4`;
  return svg("path", { d: line + head, "data-relation": type });
}

function other({ id, type, is_outgoing, is_archived, preview }) {
  const name = Object.hasOwn(NAMES, type) ? NAMES[type][is_outgoing ? 0 : 1] : type;
  return h(
    "a.related",
    { href: `#/memories/${id}`, "data-relation": type, "data-key": `${type} ${id}` },
    h("small", {}, name, is_archived && h("span", {}, " · archived")),
    h("p", { dir: "auto" }, preview),
  );
}

const edge = (own, rel_type, other, isOutgoing) =>
  isOutgoing ? { from_id: own, rel_type, to_id: other } : { from_id: other, rel_type, to_id: own };

function removeButton(memory, { id, type, is_outgoing }) {
  async function remove() {
    await call("unrelate", edge(memory.id, type, id, is_outgoing));
    tell(
      `Removed the relation${type === "SUPERSEDES" ? ". What it archived stays archived." : ""}`,
    );
  }
  const look = { look: "ghost.bare", symbol: "close", title: "Remove this relation" };
  return button("Remove this relation", remove, { ...look, key: `remove ${type} ${id}` });
}

function relate(memory) {
  const ways = Object.entries(NAMES).flatMap(([type, names]) =>
    names.map((name, way) => ({ type, name, isOutgoing: !way })),
  );
  const kind = h(
    "select",
    {},
    ways.map(({ name }) => h("option", {}, name + (ARCHIVES[name] ?? ""))),
  );
  const search = textInput("", { oninput: () => look(), autofocus: true });
  const offered = h("ul.card.lines");

  const look = coalesced(async () => {
    const query = search.value;
    const asked = { query, project: query.trim() ? null : memory.project, limit: MOST_OFFERED + 1 };
    const { rows } = await call("memories", asked).catch(() => ({ rows: [] }));
    const others = rows.filter(({ id }) => id !== memory.id).slice(0, MOST_OFFERED);
    redraw(offered, others, () => (others.length ? others.map(offer) : h("li", {}, "No match")));
  });

  const fields = [
    field("This memory", kind),
    field("The other one", search, "words, or an id"),
    offered,
  ];
  look();
  return askFor("Add a relation", fields, "Add", async () => {
    const { type, isOutgoing } = ways[kind.selectedIndex];
    const other = offered.querySelector(":checked")?.value;
    if (!other) throw new Error("Choose the other memory from the list.");
    const { created } = await call("relate", edge(memory.id, type, other, isOutgoing));
    tell(created ? "Added the relation" : "They were related so already");
  });
}

const offer = ({ id, preview, project }) =>
  h(
    "li",
    {},
    h(
      "label",
      {},
      h("input", { type: "radio", name: "other", value: id }),
      h("span.text", { dir: "auto" }, preview),
      h("span", {}, project),
    ),
  );
