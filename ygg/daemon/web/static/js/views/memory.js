// One memory: its text, what can be done to it, its relations and its history.

import { call } from "../api.js";
import { coalesced, h, redraw } from "../dom.js";
import { count, shortId, when } from "../format.js";
import { icon } from "../icons.js";
import { prose } from "../text.js";
import { badge, button, confirmed, copy, empty, failed, toast, typeLabel } from "../widgets.js";
import { appliesTo } from "./applies.js";
import { conflict } from "./conflict.js";
import { decided } from "./decisions.js";
import { openEditor } from "./editor.js";
import { historyOf } from "./history.js";
import { relationsOf } from "./relations.js";

const ACTION_OF_KEY = { e: "edit", p: "pin", a: "archive", Delete: "delete", Backspace: "delete" };
const ERASES = (where) =>
  `It is erased with its history, ${where}. Only a backup can bring it back. ` +
  "To hide it but keep it, archive it.";

export function memoryPane({ onFilter, onDeleted, onChange, onDraw, position }) {
  const element = h("article.memory", { tabindex: -1, "aria-label": "Memory" });
  let id = null;
  let drawnId = null;
  let showsSource = false;
  let isChanging = false;

  const refresh = coalesced(async () => {
    const asked = id;
    const shown = asked && (await call("memory", { id: asked }).catch((error) => error));
    if (asked !== id) return;
    if (shown instanceof Error) redraw(element, shown.message, () => missing(shown, refresh));
    else redraw(element, [shown, showsSource], () => shown && draw(shown));
    if (drawnId !== id) element.scrollTop = 0;
    drawnId = id;
    onDraw();
  });

  function toggleSource() {
    showsSource = !showsSource;
    return refresh();
  }

  async function erase(memory) {
    const where = memory.local
      ? "from this machine, the only one that has it"
      : `here and on every machine that holds the space ${memory.space}`;
    if (!(await confirmed("Delete this memory?", ERASES(where), "Delete"))) return;
    const index = position();
    const { copies } = await call("delete", { id: memory.id });
    const left = `The same text is also in ${copies.map(shortId).join(", ")}, not deleted.`;
    toast(copies.length ? `Deleted. ${left}` : "Deleted", { isError: copies.length > 0 });
    onDeleted(index);
  }

  async function set(memory, fields) {
    isChanging = true;
    try {
      await onChange(memory.id, call("edit", { id: memory.id, ...fields }));
      await refresh();
    } finally {
      isChanging = false;
    }
  }

  function draw({ memory, body, source, applies, versions, history, relations }) {
    const text = showsSource ? h("pre.source", { dir: "auto" }, source) : prose(body);
    return [
      toolbar(memory, { erase, set, toggleSource, showsSource }),
      h(
        "div.column",
        {},
        labels(memory, onFilter),
        versions ? conflict(memory, versions) : text,
        facts(memory, history),
        appliesTo(applies),
        relations.length > 0 && relationsOf(relations),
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
    /** Not while another memory is still on its way: the key would act on the one before.
     * A key that is held down would go through the whole list. */
    onKey(key, isHeld) {
      const isReady = id === drawnId && !isChanging && !isHeld;
      const target = isReady && element.querySelector(`[data-key="${ACTION_OF_KEY[key]}"]`);
      if (target?.offsetParent) target.click();
      return Boolean(target);
    },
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

function toolbar(memory, { erase, set, toggleSource, showsSource }) {
  const { id, pinned, archived } = memory;
  const archive = async () => {
    await set(memory, { archived: !archived });
    if (!archived) decided("Archived", id, () => call("edit", { id, archived: false }));
  };
  const tool = (label, key, action, more) =>
    button(label, action, { look: "ghost", symbol: key, key, ...more });
  return h(
    "header",
    {},
    h("a.button.ghost.narrow.back", { href: "#/memories" }, icon("back"), "Memories"),
    tool("Edit", "edit", () => openEditor(memory), { title: "Edit (e)" }),
    tool(pinned ? "Unpin" : "Pin", "pin", () => set(memory, { pinned: !pinned }), {
      title: "Pinned memories open every brief (p)",
    }),
    tool(archived ? "Unarchive" : "Archive", "archive", archive, {
      title: "Hide from agents, and keep (a)",
    }),
    h("span.gap"),
    tool("Source", "code", toggleSource, {
      "aria-pressed": String(showsSource),
      title: "The text as stored",
    }),
    tool("Delete", "delete", () => erase(memory), {
      symbol: "trash",
      title: "Erase for good",
    }),
  );
}

function labels({ type, project, tags, space, pinned, archived, local }, onFilter) {
  const chip = (facet, value, content) => {
    const onclick = () => onFilter({ [facet]: value, query: "" });
    return h("button.chip", { type: "button", title: `List this ${facet}`, onclick }, content);
  };
  return h(
    "div.labels",
    {},
    chip("type", type, typeLabel(type)),
    chip("project", project, project),
    chip("space", space, local ? "this machine only" : `in ${space}`),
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
