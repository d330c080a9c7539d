// Which machines, repositories and tokens hold which spaces, and the projects in each.

import { call } from "../api.js";
import { coalesced, h } from "../dom.js";
import { count, memories, sentence } from "../format.js";
import { live } from "../live.js";
import {
  askFor,
  badge,
  button,
  confirmed,
  field,
  group,
  load,
  notice,
  page,
  terms,
  textInput,
  words,
} from "../widgets.js";
import { tell } from "./decisions.js";
import { contents, picture } from "./holdings.js";
import { chooseSpace } from "./moving.js";

const SUMMARY = "A space is a set of projects that syncs only to those who were given it.";
const MORE = "`ygg space set` gives a space rules that claim projects.";
const STATES = {
  leaving: "This machine began to leave it, so its projects save locally. Leave again to finish.",
  removed: "This machine was taken out of it. It keeps this copy, which no longer syncs.",
};
// Counting reads the whole store, and the peers are asked whom they know.
const REST = 4;

export function spacesView(signal) {
  const body = h("div.group");
  const refresh = coalesced(
    () => signal.aborted || load(body, holdings(), (found) => draw(found, refresh), refresh),
    REST,
  );
  const grants = () => JSON.stringify(live.peers.map(({ name, spaces }) => [name, spaces]));
  let known = grants();

  function onStanding() {
    if (known !== grants()) refresh();
    known = grants();
  }

  live.addEventListener("standing", onStanding, { signal });
  addEventListener("focus", refresh, { signal }); // A token is made in a terminal.
  const add = button("New space", newSpace, { look: "primary", symbol: "plus" });
  return { element: page("Spaces", SUMMARY, add, body), refresh };
}

async function holdings() {
  // A daemon whose link did not start still has spaces.
  const asking = [
    call("spaces"),
    call("machines").catch(() => []),
    call("repositories"),
    call("tokens"),
  ];
  const [spaces, machines, places, tokens] = await Promise.all(asking);
  return {
    spaces,
    // Without the time of the last contact, which would redraw the view at each one.
    machines: machines.filter((each) => !each.is_this).map(({ last_contact, ...rest }) => rest),
    places,
    tokens,
  };
}

const draw = (found, refresh) => [
  group("Who holds what", picture(found, refresh)),
  group(
    "Projects",
    found.spaces.map((space) => card(space, found.spaces)),
    h("p.hint", {}, words(MORE)),
  ),
];

function card(space, spaces) {
  const { id, name, projects, rules, local_models } = space;
  const others = spaces.filter((each) => each !== space);
  const chip = (project) =>
    h(
      "button.chip",
      { type: "button", title: "Move this project", onclick: () => chooseSpace(project, others) },
      project,
    );
  const facts = [
    memories(space.memories),
    id === "local" && "never leaves this machine",
    rules.length > 0 && `takes ${rules.join(", ")}`,
    projects.length > 0 && "press a project to move it",
  ];
  return h(
    "div.card.padded.context",
    { "data-space": id },
    h(
      "header",
      {},
      h("h3", {}, h("i.dot"), " ", name),
      h("span.hint", {}, facts.filter(Boolean).join(" · ")),
      local_models && badge("local models only"),
      !["shared", "local"].includes(id) &&
        button("Leave…", () => leave(space), {
          look: "ghost.small",
          key: `leave ${id}`,
          "aria-label": `Leave ${name}`,
        }),
    ),
    STATES[space.state] && notice("warn", STATES[space.state]),
    Object.keys(space.waiting).length > 0 && waiting(space),
    h("div.chips", {}, projects.map(chip)),
  );
}

function waiting({ id, name, waiting: items, machines, repositories }) {
  const asked = Object.values(items);

  async function accept() {
    const readers = [...machines, ...repositories].join(", ") || "its members";
    const lines = asked.map((each) => h("li", {}, h("span.text", {}, each)));
    const consequence = [
      `From now on, saves in these go to ${readers}:`,
      h("ul.card.lines", {}, lines),
    ];
    if (!(await confirmed(`Accept what ${name} asks for?`, consequence, "Accept", "primary")))
      return;
    await call("accept_space", { space: id, only: Object.keys(items) });
    tell(`Accepted for ${name}: ${asked.join(", ")}`);
  }

  const text = `A teammate asks to put this in ${name}: ${asked.join(", ")}.`;
  return notice("warn", text, button("Accept…", accept, { key: `accept ${id}` }));
}

async function leave({ id, name }) {
  const was = await call("leave", { space: id, dry_run: true });
  const force = !was.kept_by.length;
  const chats = was.chats + was.local_chats;
  const consequence = [
    "This erases it from this machine, and deletes nothing elsewhere.",
    terms([contents(was), ["Chats", chats && count(chats, "chat")]]),
    force
      ? notice("bad", `What only this machine has of it is lost. ${sentence(was.why_not_kept)}`)
      : `All of it is kept by ${was.kept_by.join(", ")}.`,
  ];
  if (!(await confirmed(`Leave ${name}?`, consequence, force ? "Leave anyway" : "Leave"))) return;
  const left = await call("leave", { space: id, force });
  tell(`Left ${name}: erased ${memories(left.memories)} here. Earlier backups still hold them.`);
}

function newSpace() {
  const name = textInput("", { required: true });
  const fields = [field("Name", name, "it goes to no machine until you share it")];
  askFor("New space", fields, "Make it", () => call("new_space", { name: name.value }));
}
