// The linked machines and the repositories, each with what is known to be true of it.

import { call } from "../api.js";
import { coalesced, h, redraw } from "../dom.js";
import { count, sentence, when } from "../format.js";
import { icon } from "../icons.js";
import { askPeers, live } from "../live.js";
import { badge, button, confirmed, notice, page, toast } from "../widgets.js";
import { pairing } from "./pairing.js";
import { repositoryRows } from "./repositories.js";

const SUMMARY = "Linked machines push every change to each other. Repositories sync when you ask.";
const NO_PEERS = "No machine is linked yet. Link one below, and the two share one memory.";

/** For the sidebar, which does not speak for the repositories. */
export function overallStanding() {
  const { peers, isLost, isConnected } = live;
  const behind = peers.filter((peer) => !peer.in_sync);
  const named = (some) => (some.length === 1 ? some[0].name : count(some.length, "machine"));
  if (isLost) return { tone: "bad", text: "Daemon not answering" };
  if (!isConnected) return { tone: "quiet", text: "Connecting…" };
  if (!peers.length) return { tone: "quiet", text: "No linked machines" };
  if (behind.length) return { tone: "warn", text: `Not in sync with ${named(behind)}` };
  return { tone: "good", text: `In sync with ${named(peers)}` };
}

export function machinesView(signal) {
  const [peers, repositories] = [h("div.card"), h("div.card")];
  const actions = h("div.actions");
  let remembered = [];
  let isChecked = false;
  let linkProblem = null;

  function draw() {
    const isKnown = isChecked && !live.isLost;
    redraw(peers, [live.peers, isKnown, linkProblem], () => {
      if (linkProblem) return notice("bad", linkProblem);
      return live.peers.length
        ? live.peers.map((peer) => peerRow(peer, isKnown))
        : h("p.hint", {}, NO_PEERS);
    });
    redraw(actions, live.peers.length + remembered.length > 0, (canSync) =>
      canSync ? button("Sync now", syncNow, { look: "primary", symbol: "sync" }) : null,
    );
  }

  /** A machine that went away unseen still looks connected, until it is asked. */
  async function check() {
    try {
      await askPeers("peers");
    } catch (error) {
      if (error.status) linkProblem = error.message;
    }
    isChecked = true;
    draw();
  }

  const refresh = coalesced(async () => {
    if (signal.aborted) return;
    const found = await call("repositories").catch((error) => error);
    if (found instanceof Error)
      return redraw(repositories, found.message, () => notice("bad", found.message));
    remembered = found.filter(({ kind }) => kind !== "bundle"); // A bundle is synced only by name.
    redraw(repositories, found, repositoryRows);
    draw();
  });

  async function syncNow() {
    // Repositories first, so that what they bring goes on to the machines.
    const outcomes = remembered.length ? (await call("sync_repositories")).repositories : [];
    if (live.peers.length) outcomes.push(...(await askPeers("sync_peers")));
    await refresh();
    report(outcomes);
  }

  live.addEventListener("standing", draw, { signal });
  draw();
  check();
  const group = (title, content) =>
    h("section.group", { "aria-label": title }, h("h2", {}, title), content);
  const groups = [
    group("Linked machines", peers),
    group("Link another", pairing(signal)),
    group("Repositories", repositories),
  ];
  return { element: page("Machines", SUMMARY, actions, groups), refresh };
}

function report(outcomes) {
  const behind = outcomes.filter((each) => !each.in_sync);
  const named = (each) => each.name ?? each.location;
  const causes = behind.map(
    (each) => `${named(each)} is not in sync: ${each.error ?? "more changes came meanwhile"}.`,
  );
  const notes = outcomes.flatMap((each) =>
    each.warnings.map((warning) => `${named(each)}: ${warning}.`),
  );
  const sum = (name) => outcomes.reduce((total, each) => total + each[name], 0);
  const done = behind.length
    ? causes
    : [`In sync: received ${sum("received")}, sent ${sum("sent")}.`];
  toast([...done, ...notes].join(" "), { isError: behind.length + notes.length > 0 });
}

function peerRow(peer, isKnown) {
  const { name, address, last_contact, error, warnings } = peer;
  const unlink = async () => {
    const consequence = "The two stop syncing. Both keep the memories that they have.";
    if (!(await confirmed(`Unlink ${name}?`, consequence, "Unlink"))) return;
    const { reachable_through: others } = await call("unlink", { name });
    const rest = `It still shares this memory through ${others.join(", ")}. To cut it off, unlink it there too.`;
    toast(others.length ? `Unlinked ${name}. ${rest}` : `Unlinked ${name}`, {
      isError: others.length > 0,
    });
  };
  const heard = last_contact ? ["last heard ", when(last_contact)] : "never heard";
  const next = peer.connected
    ? ""
    : " It catches up at the next contact; check that ygg runs there.";
  return h(
    "div.peer",
    {},
    icon("machines"),
    h(
      "div",
      {},
      h("h3", {}, name, standing(peer, isKnown)),
      h("p.hint", {}, address, " · ", heard),
    ),
    button("Unlink", unlink, { look: "ghost", key: peer.fingerprint }),
    isKnown && error && notice("warn", `${sentence(error)}${next}`),
    warnings.map((warning) => notice("warn", sentence(warning))),
  );
}

function standing({ in_sync, connected, pending, error }, isKnown) {
  if (!isKnown) return badge(live.isLost ? "unknown" : "checking…");
  if (in_sync) return badge("in sync", "good");
  const state = connected ? (error ? "stuck" : "syncing") : "not reachable";
  return badge(pending ? `${state}, ${count(pending, "change")} waiting` : state, "warn");
}
