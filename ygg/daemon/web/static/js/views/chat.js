// One chat: its turns, and the memories that it saved.

import { call } from "../api.js";
import { coalesced, h } from "../dom.js";
import { count, exact, memories, number } from "../format.js";
import { icon } from "../icons.js";
import { inTurn } from "../queue.js";
import { prose } from "../text.js";
import { badge, button, confirmed, group, load, notice, page } from "../widgets.js";
import { change, whereErased } from "./changing.js";
import { tell } from "./decisions.js";
import { openEditor } from "./editor.js";

const SPEAKERS = {
  prompt: "Prompt",
  answer: "Answer",
  command: "Ran",
  edit: "Edited",
  todos: "To do",
};
const HOW = "To make a memory of a passage, select it and press Remember beside it.";

/** `turn` is the number of the one to open it at, from 1. */
export function chatPage(id, turn) {
  const body = h("div.holder");
  const back = h("a.button.ghost.back", { href: "#/activity" }, icon("back"), "Activity");
  const refresh = coalesced(async () => {
    const top = body.firstChild?.scrollTop;
    await load(body, call("chat", { id }), (chat) => draw(chat, refresh, back), refresh);
    const sought = body.querySelectorAll(".turn")[turn - 1];
    sought?.classList.add("sought");
    if (top === undefined) sought?.scrollIntoView({ block: "center" });
    else body.firstChild.scrollTop = top;
  });
  return { element: body, refresh };
}

function draw(chat, refresh, back) {
  const { title, host, machine, project, branch, started_at, space, turns, saved } = chat;
  const facts = [
    `${host} on ${machine}`,
    project,
    branch,
    exact(started_at),
    space === "local" ? "kept on this machine only" : `sent within ${space}`,
  ];
  const actions = h(
    "div.actions",
    {},
    back,
    button("Forget…", () => forget(chat), { symbol: "trash" }),
  );
  const lines = turns.map((turn, index) => turnLine(chat, turn, index));
  const drawn = page(
    title || "A chat with no prompt",
    facts.filter(Boolean).join(" · "),
    actions,
    saved.length > 0 && savedBy(saved, refresh),
    group("The conversation", h("p.hint", {}, HOW), h("ol.card.turns", {}, lines)),
  );
  drawn.classList.add("chat");
  return drawn;
}

function savedBy(saved, refresh) {
  const live = saved.filter((each) => !each.archived).map((each) => each.id);
  const line = ({ id, preview, archived, waits }) =>
    h(
      "li",
      {},
      h("a.text", { href: `#/memories/${id}`, dir: "auto" }, preview),
      archived && (waits ? badge("waits", "warn") : badge("archived")),
    );
  const archive = () => inTurn(() => change("archive", live).then(refresh));
  const label = live.length > 1 ? `Archive all ${number(live.length)}` : "Archive it";
  const all = button(label, archive, { look: "plain.small", symbol: "archive", key: "archive" });
  const last = live.length > 0 && h("li", {}, h("span.gap"), all);
  return group("What it saved", h("ul.card.lines", {}, saved.map(line), last));
}

function turnLine(chat, { kind, text, body, outcome, error, by_subagent }, index) {
  const shown = prose(body);

  function remember() {
    const selection = getSelection();
    const isWithin = shown.contains(selection.anchorNode) && shown.contains(selection.focusNode);
    const passage = (isWithin && selection.toString().trim()) || text;
    openEditor(null, { from: { content: passage, project: chat.project } });
  }

  const look = { look: "ghost.small", symbol: "plus", key: `turn ${index}` };
  // A press would otherwise end the selection before the click is heard.
  const onmousedown = (event) => event.preventDefault();
  return h(
    "li.turn",
    { "data-kind": kind },
    h("strong", {}, SPEAKERS[kind], by_subagent && h("small", {}, "subagent")),
    h(
      "div",
      {},
      shown,
      outcome &&
        h("p.outcome", {}, badge(outcome, outcome === "failed" ? "warn" : "good"), " ", error),
    ),
    kind !== "edit" && button("Remember", remember, { ...look, onmousedown }),
  );
}

async function forget({ id, title, space, turns, saved }) {
  const consequence = [
    h("ul.card.lines.whole", {}, h("li", {}, h("span.text", { dir: "auto" }, title))),
    `Its ${count(turns.length, "turn")} and its hand-over are erased ${whereErased([space])}.`,
    "It is never read again. The host’s own transcript stays, and so do earlier backups.",
    saved.length > 0 && `What it saved stays too: ${memories(saved.length)}.`,
    notice("warn", "There is no Undo."),
  ];
  if (!(await confirmed("Forget this chat?", consequence, "Forget"))) return;
  await call("forget_chats", { ids: [id] });
  location.replace("#/activity");
  tell("Forgot the chat");
}
