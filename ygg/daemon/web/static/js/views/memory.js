// One memory: its text, what can be done to it, its relations and its history.

import { call } from "../api.js";
import { coalesced, h, redraw } from "../dom.js";
import { count, shortId, when } from "../format.js";
import { icon } from "../icons.js";
import { inTurn } from "../queue.js";
import { prose } from "../text.js";
import { badge, button, copy, empty, failed, notice, typeLabel } from "../widgets.js";
import { appliesTo } from "./applies.js";
import { change, erase, move, retag } from "./changing.js";
import { conflict } from "./conflict.js";
import { openEditor } from "./editor.js";
import { rivalsOf } from "./finding.js";
import { historyOf } from "./history.js";
import { relationsOf } from "./relations.js";

const WAITS =
  "An agent that may have read the web saved this. No agent sees it until you approve it.";

export function memoryPane({ onFilter, onDeleted, onChange, onDraw, position }) {
  const element = h("article.memory", { tabindex: -1, "aria-label": "Memory" });
  let id = null;
  let drawn = { id: null };

  const refresh = coalesced(async () => {
    const asked = id;
    const shown = asked && (await call("memory", { id: asked }).catch((error) => error));
    if (asked !== id) return;
    if (shown instanceof Error) redraw(element, shown.message, () => missing(shown, refresh));
    else redraw(element, shown, () => shown && draw(shown));
    if (drawn.id !== id) element.scrollTop = 0;
    drawn = { id, memory: shown?.memory };
    onDraw();
  });

  /** By their keys. */
  const actions = {
    e: (memory) => openEditor(memory),
    p: ({ id, pinned }) => onChange(id, change(pinned ? "unpin" : "pin", [id])),
    a: ({ id, archived }) => onChange(id, change(archived ? "unarchive" : "archive", [id])),
    t: ({ id }) => onChange(id, retag([id])),
    m: ({ id }) => onChange(id, move([id])),
    async Delete({ id }) {
      const index = position();
      if (await erase([id])) await onDeleted(index);
    },
  };

  /** It reads the memory first, since a save may have ended a moment ago. */
  async function act(key) {
    await refresh();
    if (drawn.id === id && drawn.memory) await actions[key](drawn.memory);
  }

  function draw({ memory, body, applies, versions, rivals, history, relations }) {
    const review = h("a.button.plain", { href: "#/review" }, "Decide in Review");
    return [
      toolbar(memory, (key) => inTurn(() => actions[key](drawn.memory))),
      h(
        "div.column",
        {},
        labels(memory, onFilter),
        memory.waits && notice("warn", WAITS, review),
        versions ? conflict(memory, versions) : prose(body),
        facts(memory, history),
        rivals && !versions && rivalsOf(rivals),
        appliesTo(applies),
        relationsOf(memory, relations),
        historyOf(memory, history),
      ),
    ];
  }

  return {
    element,
    refresh,
    show(wanted) {
      if (wanted === id) return;
      id = wanted;
      refresh();
    },
    onKey: (key) => Object.hasOwn(actions, key) && act(key),
  };
}

function missing(error, retry) {
  if (error.status !== 404) return failed(error, retry);
  const back = h("a.button.plain.narrow", { href: "#/memories" }, "Back to the list");
  return empty(
    "trash",
    "This memory is not here",
    `${error.message} Choose another from the list.`,
    back,
  );
}

function toolbar({ pinned, archived, waits }, act) {
  const tool = (label, symbol, key, title) =>
    button(label, () => act(key), { look: "ghost", symbol, key: symbol, title });
  return h(
    "header",
    {},
    h("a.button.ghost.narrow.back", { href: "#/memories" }, icon("back"), "Memories"),
    tool("Edit", "edit", "e", "Edit (e)"),
    tool(pinned ? "Unpin" : "Pin", "pin", "p", "Pinned memories open every brief (p)"),
    !waits &&
      tool(archived ? "Unarchive" : "Archive", "archive", "a", "Hide from agents, and keep (a)"),
    h("span.gap"),
    tool("Delete", "trash", "Delete", "Erase for good"),
  );
}

function labels(memory, onFilter) {
  const { type, project, tags, space, space_id, pinned, archived, local } = memory;
  const chip = (facet, value, content) => {
    const onclick = () => onFilter({ [facet]: value, query: "" });
    return h("button.chip", { type: "button", title: `List this ${facet}`, onclick }, content);
  };
  return h(
    "div.labels",
    {},
    chip("type", type, typeLabel(type)),
    chip("project", project, project),
    chip("space", space_id, local ? "this machine only" : `in ${space}`),
    tags.map((tag) => chip("tag", tag, `#${tag}`)),
    pinned && badge("pinned", "good"),
    archived && badge("archived"),
  );
}

function facts(memory, history) {
  const { id, created_at, source, author, access_count } = memory;
  return h(
    "div.provenance",
    {},
    h(
      "span",
      {},
      "Saved ",
      when(created_at),
      ` on ${author ?? history.at(-1).node}`,
      source && ` by ${source}`,
    ),
    h(
      "span",
      {},
      access_count ? `Recalled ${count(access_count, "time")} here` : "Not recalled here yet",
    ),
    button(shortId(id), () => copy(id, "the id"), {
      look: "ghost.id",
      symbol: "copy",
      title: "Copy the id",
    }),
  );
}
