// What happened, day by day: the chats, and the memories that were saved.

import { call } from "../api.js";
import { catalog, names } from "../catalog.js";
import { coalesced, fill, h, redraw } from "../dom.js";
import { dateOf, dayOf, sentence, timeOf } from "../format.js";
import { icon } from "../icons.js";
import { badge, button, empty, group, load, notice, page, searchBox, words } from "../widgets.js";
import { chatPage } from "./chat.js";

const SUMMARY = "Your agents’ chats, and what was saved: by whom, and where.";
const CHATS_OFF =
  "This machine’s chats are not read. `ygg chats on` makes them searchable, with no model.";
const KINDS = { "": "Everything", chats: "Only chats", memories: "Only memories" };
const STEP = 100;
// As in calls.py.
const MOST = 2000;

export function activityView(signal) {
  const wanted = { query: "", project: null, only: null, limit: STEP };
  const narrow = (changes) => Object.assign(wanted, changes, { limit: STEP }) && list();
  const { search, box } = searchBox("Search chats and memories", (query) => narrow({ query }));
  const project = h("select", {
    "aria-label": "Project",
    onchange: () => narrow({ project: project.value || null }),
  });
  const only = h(
    "select",
    { "aria-label": "Kind", onchange: () => narrow({ only: only.value || null }) },
    Object.entries(KINDS).map(([value, text]) => h("option", { value }, text)),
  );
  const [days, reading] = [h("div.group"), h("div.holder", { hidden: true })];
  const tools = h(
    "div.narrowing",
    {},
    box,
    [only, project].map((menu) => h("div.field", {}, menu)),
  );
  const timeline = page("Activity", SUMMARY, null, tools, days);
  const chatProjects = new Set();
  let chat = null;

  const list = coalesced(async () => {
    if (signal.aborted) return;
    const asked = { ...wanted };
    const asking = call("activity", asked).then((found) => {
      for (const { chat } of found.events) if (chat?.project) chatProjects.add(chat.project);
      drawProjects();
      return { ...found, asked, today: dateOf(Date.now() / 1000) };
    });
    await load(days, asking, (found) => draw(found, more), list);
  });

  function more() {
    wanted.limit += STEP;
    return list();
  }

  function drawProjects() {
    const known = [...new Set([...names("project"), ...chatProjects, wanted.project ?? ""])];
    const option = (value) => h("option", { value, selected: value === wanted.project }, value);
    redraw(project, known, () => [
      h("option", { value: "" }, "Any project"),
      known.filter(Boolean).map(option),
    ]);
  }

  function show(id, turn) {
    chat = id && chatPage(id, Number(turn));
    fill(reading, chat?.element);
    reading.hidden = !id;
    timeline.classList.toggle("behind", Boolean(id));
    (chat || { refresh: list }).refresh();
  }

  function onKey({ key }) {
    if (key === "Escape" && chat) location.hash = "#/activity";
    else if (key === "/" && !chat) search.select();
    else return false;
    return true;
  }

  search.addEventListener(
    "keydown",
    ({ key }) => key === "Escape" && !search.value && search.blur(),
  );
  catalog.addEventListener("facets", drawProjects, { signal });
  drawProjects();
  const refresh = () => (chat ? chat.refresh() : list());
  return { element: h("div.activity", {}, timeline, reading), refresh, show, onKey };
}

function draw({ events, has_more, problem, reads_chats, asked }, more) {
  const byDay = new Map();
  for (const event of events) {
    const day = dayOf(event.at);
    byDay.set(day, [...(byDay.get(day) ?? []), event]);
  }
  const isSearch = Boolean(asked.query.trim());
  const nothing =
    isSearch || asked.project || asked.only
      ? empty("search", "Nothing matches", "Try other words, or fewer filters.")
      : empty(
          "activity",
          "Nothing has happened yet",
          "Chats and saved memories will show up here.",
        );
  const rest =
    asked.limit < MOST
      ? h("div.actions", {}, button(isSearch ? "Show more matches" : "Show earlier", more))
      : h("p.hint", {}, "There is more. Search for it, or choose a project.");
  return [
    problem && notice("warn", `The chats could not be read. ${sentence(problem)}`),
    !reads_chats && h("p.hint", {}, words(CHATS_OFF)),
    [...byDay].map(([day, own]) => {
      const lines = own.map((event) => line(event, isSearch));
      return group(day, h("ul.card.events", {}, lines));
    }),
    !events.length && h("div.card", {}, nothing),
    has_more && rest,
  ];
}

function line({ at, by, host, machine, chat, memory }, isSearch) {
  const who = { person: "a person", agent: host || "an agent", import: "an import" }[by];
  const href = chat
    ? `#/activity/${chat.id}${isSearch ? `/${chat.turn}` : ""}`
    : `#/memories/${memory.id}`;
  const facts = [
    `${chat ? "Chat with" : "Saved by"} ${who}${machine && ` on ${machine}`}`,
    (chat ?? memory).project,
    chat?.branch,
  ];
  const text = h(
    "div",
    {},
    h("p.preview", { dir: "auto" }, chat ? chat.title || "A chat with no prompt" : memory.preview),
    chat?.snippet && h("p.snippet", { dir: "auto" }, chat.snippet),
    h(
      "div.facts",
      {},
      h("span.where", {}, facts.filter(Boolean).join(" · ")),
      memory?.archived && (memory.waits ? badge("waits", "warn") : badge("archived")),
    ),
  );
  const parts = [icon(chat ? "chat" : "memories"), text, h("time", {}, timeOf(at))];
  return h("li", {}, h(chat ? "a.event.of-chat" : "a.event", { href, "data-key": href }, parts));
}
