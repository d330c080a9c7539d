// What an agent is given: the brief, and what a prompt would add, exactly as they are sent.

import { call } from "../api.js";
import { catalog, names } from "../catalog.js";
import { coalesced, h, redraw } from "../dom.js";
import { count, shortId } from "../format.js";
import { live } from "../live.js";
import { PRIVATE_INPUT, field, load, page, words } from "../widgets.js";
import { handoverList, reasons, thisWeek } from "./briefing.js";

const SUMMARY =
  "The exact text that ygg gives an agent. Trying it here does not count as a recall.";
const WEEK_REST = 4;
const LOOK_EVERY_MS = 5000;
const NO_FOLDER =
  "This leaves out the project’s own loadout, branch and file marks. For those, run `ygg ui` in its folder.";
const NO_BRIEF = "The brief is switched off. `ygg config unset brief_tokens` turns it on.";
const NO_PROMPT = "Type a prompt above to see which memories it would bring up.";
const SILENT = "Nothing is added: no memory beyond the brief is clearly relevant to this prompt.";

export function agentView(signal) {
  const value = catalog.visitor.project ?? "global";
  const project = h("input", { value, list: "agent-projects", ...PRIVATE_INPUT });
  const prompt = h("textarea", {
    rows: 1,
    placeholder: "Ask as you would ask an agent",
    ...PRIVATE_INPUT,
  });
  const projects = h("datalist", { id: "agent-projects" });
  const [seen, week] = [h("div.group"), h("div")];

  const tryHook = coalesced(async () => {
    if (signal.aborted) return;
    const given = { project: project.value.trim() || "global", prompt: prompt.value };
    const silence = given.prompt.trim() ? SILENT : NO_PROMPT;
    const asking = call("conversation", given).then((found) => ({ ...found, silence }));
    await load(seen, asking, conversation, tryHook);
  });
  const countWeek = coalesced(() => load(week, call("week"), thisWeek, countWeek), WEEK_REST);

  function refresh() {
    tryHook();
    countWeek();
  }

  const suggest = () =>
    redraw(projects, names("project"), (known) => known.map((value) => h("option", { value })));

  // Nothing tells the daemon of an edited file, and a hook's count is no change to the store.
  const look = () => live.isConnected && !document.hidden && refresh();
  const looking = setInterval(look, LOOK_EVERY_MS);
  signal.addEventListener("abort", () => clearInterval(looking));
  addEventListener("focus", look, { signal });
  catalog.addEventListener("facets", suggest, { signal });
  suggest();
  const trial = h(
    "div.trial",
    { oninput: tryHook },
    field("Project", project),
    field("Trial prompt", prompt),
    projects,
  );
  return { element: page("What the agent sees", SUMMARY, null, week, trial, seen), refresh };
}

function conversation({ brief, added, handovers, has_folder, silence }) {
  const links = added.ids.map((id) => h("a.chip", { href: `#/memories/${id}` }, shortId(id)));
  const opened = links.length > 0 && h("footer", {}, h("span.hint", {}, "Open"), links);
  return [
    !has_folder && h("p.hint", {}, words(NO_FOLDER)),
    panel("Added to the prompt", "for a conversation’s first one", added, silence, opened),
    panel("Brief", "when a conversation starts", brief, NO_BRIEF),
    reasons(brief),
    handovers.length > 0 && handoverList(handovers),
  ];
}

/** The memories stand out from the frame around them. No character is added or dropped. */
const lines = (text) =>
  text.split(/(?<=\n)/).map((line) => (line.startsWith("- ") ? h("span.entry", {}, line) : line));

function panel(title, moment, { text, tokens }, silence, footer) {
  const cost = h(
    "strong.cost",
    { title: "An estimate: tokenizers differ" },
    `${tokens ? "≈ " : ""}${count(tokens, "token")}`,
  );
  return h(
    "section.card.padded.context",
    { "aria-label": title },
    h("header", {}, h("h3", {}, title), h("span.hint", {}, moment), cost),
    text ? h("pre.source", {}, lines(text)) : h("p.hint", {}, words(silence)),
    footer,
  );
}
