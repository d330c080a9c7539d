// The picture of who holds what, from each space's roster. A space is a line, with a stop at each
// machine, place or token. Pressing a machine's or a token's stop changes its standing.

import { call } from "../api.js";
import { catalog } from "../catalog.js";
import { h } from "../dom.js";
import { count, memories } from "../format.js";
import { icon } from "../icons.js";
import { button, confirmed, terms, toast } from "../widgets.js";
import { placeIcon } from "./repositories.js";
import { revokeToken, whatItOpens } from "./tokens.js";

const KEEPS = "keeps what it has, and gets nothing more from a member that has heard.";
// What each state is called, and what pressing it offers.
const STATES = {
  holds: { label: "holds", verb: "Stop sharing", why: KEEPS },
  pending: {
    label: "pending",
    verb: "Stop sharing",
    why: `is not known to have it yet. It ${KEEPS}`,
  },
  unreached: {
    label: "held, not synced",
    verb: "Stop sharing",
    why: `has a copy, but no link or repository leads to it. To sync again, link it. Otherwise it ${KEEPS}`,
  },
  removed: {
    label: "held, not synced",
    verb: "Share",
    why: "was taken out, and keeps an old copy.",
  },
  left: { label: "left", verb: "Share", why: "has left it." },
  none: { verb: "Share" },
};
const OWN_STATES = { holds: "holds", leaving: "leaving", removed: "held, not synced" };

export function picture({ spaces, machines, places, tokens }, refresh) {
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
  const own = (space) => fixedStop(space, space.state, OWN_STATES[space.state]);
  const placeRow = ({ location, kind, space_id, paused }) =>
    row(placeIcon(kind), location, kind === "synced" && "synced folder", (space) =>
      space.id !== space_id
        ? null
        : paused
          ? fixedStop(space, "removed", "paused")
          : fixedStop(space),
    );
  const rows = [
    row("machines", catalog.visitor.machine, "this machine", own),
    everyMachine(spaces, machines).map((machine) =>
      row("machines", machine.name, wayTo(machine), (space) => machineStop(machine, space)),
    ),
    places.map(placeRow),
    tokens.map((token) =>
      row("token", token.name, `token: ${whatItOpens(token)}`, (space) =>
        tokenStop(token, space, refresh),
      ),
    ),
  ];
  const head = h("thead", {}, h("tr", {}, h("td"), spaces.map(heading)));
  return h("div.card.holdings", {}, h("table", {}, head, h("tbody", {}, rows)));
}

/** Those that the link knows, and those that only a roster names. */
function everyMachine(spaces, machines) {
  const listed = spaces.flatMap((space) => space.roster);
  const linked = machines.filter(
    (each) => each.direct || listed.some(({ fingerprint }) => fingerprint === each.fingerprint),
  );
  return [...new Map([...listed, ...linked].map((each) => [each.fingerprint, each])).values()];
}

function wayTo({ revoked, direct, meets, through, by_git }) {
  if (revoked) return "revoked";
  if (direct || meets || !through) return null;
  return through.length ? `through ${through.join(", ")}` : by_git ? "through git" : "not linked";
}

const captioned = (stop, label) => [
  stop,
  label && label !== "holds" && h("small.caption", {}, label),
];

function fixedStop(space, state = "holds", label = "holds") {
  const look = { role: "img", "data-state": state, "aria-label": `${space.name}: ${label}` };
  return captioned(h("i.stop", look), label);
}

function machineStop(machine, space) {
  const state =
    space.roster.find((each) => each.fingerprint === machine.fingerprint)?.state ?? "none";
  const { label, verb, why } = STATES[state];
  if (space.id === "local" || machine.revoked || space.state === "removed")
    return label && fixedStop(space, state, label);
  const title = `${verb} ${space.name} with ${machine.name}`;
  const act = () => (verb === "Share" ? share : unshare)(space, machine, why);
  const look = {
    look: "bare.stop",
    title,
    symbol: verb === "Share" && state !== "removed" && "plus",
  };
  return captioned(button(title, act, { ...look, "data-state": state }), label);
}

function tokenStop(token, { id, name }, refresh) {
  if (token.space ? token.space !== name : id === "local") return null;
  const title = `Revoke the token ${token.name}`;
  const look = { look: "bare.stop", title, key: `${title} ${id}` };
  const revoke = () => revokeToken(token).then(refresh);
  const state = token.lapsed ? "left" : "holds";
  return captioned(
    button(title, revoke, { ...look, "data-state": state }),
    token.lapsed && "lapsed",
  );
}

/** A row for `terms`: what another machine gets with this space. */
export const contents = ({ name, memories: total, chats, projects }) => [
  name,
  memories(total) +
    (chats ? ` and ${count(chats, "chat")}` : "") +
    (projects.length ? ` in ${projects.join(", ")}` : ""),
];

async function share(drawn, { name, fingerprint }, why) {
  // The view may lag behind the store, and the person decides by this count.
  const space = (await call("spaces")).find(({ id }) => id === drawn.id);
  if (!space) throw new Error(`This machine no longer holds ${drawn.name}.`);
  const consequence = [
    why && `${name} ${why}`,
    `${name} will get all of it, and can change or delete anything in it. Nothing takes it back.`,
    terms([contents(space)]),
  ];
  if (!(await confirmed(`Share ${space.name} with ${name}?`, consequence, "Share", "primary")))
    return;
  const peer = await call("share", { space: space.id, name: fingerprint });
  if (!peer.connected) toast(`Shared. ${name} gets ${space.name} when it next meets a member.`);
  else if (peer.space_ids.includes(space.id)) toast(`${space.name} now syncs with ${name}`);
  else
    toast(`${name} did not take ${space.name} up. If it holds it, share it there too.`, {
      isError: true,
    });
}

async function unshare(space, { name, fingerprint }, why) {
  if (!(await confirmed(`Stop sharing ${space.name}?`, `${name} ${why}`, "Stop sharing"))) return;
  await call("unshare", { space: space.id, name: fingerprint });
  toast(`${name} is no longer a member of ${space.name}`);
}
