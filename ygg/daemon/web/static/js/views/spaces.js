// Which machines and repositories hold which spaces, and the projects in each.

import { call } from "../api.js";
import { catalog } from "../catalog.js";
import { coalesced, fill, h } from "../dom.js";
import { memories } from "../format.js";
import { icon } from "../icons.js";
import { live } from "../live.js";
import {
  PRIVATE_INPUT,
  badge,
  button,
  confirmed,
  errorNotice,
  field,
  group,
  load,
  openDialog,
  page,
  terms,
  toast,
  whileBusy,
  words,
} from "../widgets.js";
import { chooseSpace } from "./moving.js";

const SUMMARY = "A space is a set of projects that syncs only to those who were given it.";
const MORE =
  "`ygg space set` gives a space rules that claim projects, and `ygg space leave` erases it here.";
// Counting reads the whole store, and the peers are asked whom they know.
const REST = 4;

export function spacesView(signal) {
  const body = h("div.group");
  const refresh = coalesced(() => signal.aborted || load(body, holdings(), draw, refresh), REST);
  const grants = () => JSON.stringify(live.peers.map(({ name, spaces }) => [name, spaces]));
  let known = grants();

  function onStanding() {
    if (known !== grants()) refresh();
    known = grants();
  }

  live.addEventListener("standing", onStanding, { signal });
  const add = button("New space", newSpace, { look: "primary", symbol: "plus" });
  return { element: page("Spaces", SUMMARY, add, body), refresh };
}

async function holdings() {
  // A daemon whose link did not start still has spaces.
  const [spaces, known] = await Promise.all([
    call("spaces"),
    call("machines").catch(() => []),
  ]);
  const isReached = (each) => each.direct || each.through.length || each.by_git;
  const machines = known.filter((each) => !each.is_this && !each.revoked && isReached(each));
  return { spaces, machines };
}

const draw = ({ spaces, machines }) => [
  group("Who holds what", h("div.card.holdings", {}, picture(spaces, machines))),
  group(
    "Projects",
    spaces.map((space) => card(space, spaces)),
    h("p.hint", {}, words(MORE)),
  ),
];

/** Each space is a line, with a stop at each holder. */
function picture(spaces, machines) {
  const row = (symbol, name, note, stop) =>
    h(
      "tr",
      {},
      h(
        "th",
        { scope: "row" },
        h("div", {}, icon(symbol), h("span", {}, name, note && h("small", {}, note))),
      ),
      spaces.map((space) => h("td", { "data-space": space.id }, stop(space))),
    );
  const heading = (space) => h("th", { scope: "col", "data-space": space.id }, space.name);
  return h(
    "table",
    {},
    h("thead", {}, h("tr", {}, h("td"), spaces.map(heading))),
    h(
      "tbody",
      {},
      row("machines", catalog.visitor.machine, "this machine", held),
      machines.map((machine) => {
        const note = !machine.direct && `through ${machine.through.join(", ") || "git"}`;
        return row("machines", machine.name, note, (space) => machineStop(machine, space));
      }),
      [...new Set(spaces.flatMap((space) => space.repositories))].map((location) =>
        row(
          "repository",
          location,
          null,
          (space) => space.repositories.includes(location) && held(space),
        ),
      ),
    ),
  );
}

const held = (space) => h("i.stop.held", { role: "img", "aria-label": `Holds ${space.name}` });

function machineStop(machine, space) {
  if (space.id === "local") return false;
  const syncs = machine.space_ids.includes(space.id);
  const title = `${syncs ? "Stop sharing" : "Share"} ${space.name} with ${machine.name}`;
  const look = syncs ? "bare.stop.held" : "bare.stop";
  const act = () => (syncs ? unshare : share)(space, machine);
  return button(title, act, { look, title, symbol: !syncs && "plus" });
}

/** A row for `terms`: what another machine gets with this space. */
export const contents = ({ name, memories: total, projects }) => [
  name,
  memories(total) + (projects.length ? ` in ${projects.join(", ")}` : ""),
];

async function share(drawn, { name, fingerprint }) {
  // The view may lag behind the store, and the person decides by this count.
  const space = (await call("spaces")).find(({ id }) => id === drawn.id);
  if (!space) throw new Error(`This machine no longer holds ${drawn.name}.`);
  const consequence = [
    `${name} will get all of it, and can change or delete anything in it. Nothing takes it back.`,
    terms([contents(space)]),
  ];
  if (!(await confirmed(`Share ${space.name} with ${name}?`, consequence, "Share", "primary")))
    return;
  const peer = await call("share", { space: space.id, name: fingerprint });
  if (!peer.connected) toast(`Shared. ${name} gets ${space.name} at the next contact.`);
  else if (peer.space_ids.includes(space.id)) toast(`${space.name} now syncs with ${name}`);
  else toast(`${name} holds ${space.name}, so share it there too.`, { isError: true });
}

async function unshare(space, { name, fingerprint }) {
  const consequence = `${name} keeps what it has, and gets nothing more from a member that has heard.`;
  if (!(await confirmed(`Stop sharing ${space.name}?`, consequence, "Stop sharing"))) return;
  await call("unshare", { space: space.id, name: fingerprint });
  toast(`${name} is no longer a member of ${space.name}`);
}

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
    ),
    h("div.chips", {}, projects.map(chip)),
  );
}

function newSpace() {
  const name = h("input", { required: true, ...PRIVATE_INPUT });
  const problem = h("div");
  const submit = h("button.button.primary", { type: "submit" }, "Make it");

  function onsubmit(event) {
    event.preventDefault();
    whileBusy(submit, () =>
      call("new_space", { name: name.value }).then(() => dialog.close()),
    ).catch((error) => fill(problem, errorNotice(error)));
  }

  const form = h(
    "form.group",
    { onsubmit, oninput: () => fill(problem), autocomplete: "off" },
    field("Name", name, "it goes to no machine until you share it"),
    problem,
    h(
      "footer",
      {},
      button("Cancel", () => dialog.close()),
      submit,
    ),
  );
  const dialog = openDialog("small", "New space", form);
}
