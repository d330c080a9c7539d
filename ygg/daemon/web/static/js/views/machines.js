// The linked machines and the repositories, each with what is known to be true of it.

import { call } from "../api.js";
import { coalesced, h, redraw } from "../dom.js";
import { count, sentence, when } from "../format.js";
import { icon } from "../icons.js";
import { askPeers, live } from "../live.js";
import {
  badge,
  button,
  confirmed,
  errorNotice,
  group,
  notice,
  page,
  recheckFailure,
  toast,
} from "../widgets.js";
import { otherMachines, revokeButton } from "./others.js";
import { pairing } from "./pairing.js";
import { repositoryRows } from "./repositories.js";
import { tokenList } from "./tokens.js";

const SUMMARY =
  "Linked machines push every change to each other. Repositories and synced folders carry it between those that never meet.";
// Nothing tells the daemon that a stick was pulled, or that another machine wrote to a folder.
const LOOK_AT_FOLDERS_MS = 3000;
const PAIR_AGAIN = "To link again, show a code below and enter it there. Or unlink it here too.";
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
  const at = Math.min(...peers.map((peer) => peer.last_contact));
  return { tone: "good", text: `In sync with ${named(peers)}`, at };
}

export function machinesView(signal) {
  const [peers, repositories] = [h("div.card"), h("div.card")];
  const actions = h("div.actions");
  const others = otherMachines(signal);
  const tokens = tokenList(signal);
  let places = [];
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
    if (places.length) redraw(repositories, [places, live.isLost], repositoryRows);
    redraw(actions, live.peers.length + places.length > 0, (canSync) =>
      canSync ? button("Sync now", syncNow, { look: "primary", symbol: "sync" }) : null,
    );
    recheckFailure();
  }

  /** A machine that went away unseen still looks connected, until it is asked. */
  async function check() {
    const failure = await askPeers("peers").catch((error) => error);
    linkProblem = failure instanceof Error && !failure.isCutOff ? failure.message : null;
    isChecked = true;
    draw();
  }

  const lookAtPlaces = coalesced(async () => {
    if (signal.aborted) return;
    const found = await call("repositories").catch((error) => error);
    places = found instanceof Error ? [] : found;
    if (found instanceof Error) redraw(repositories, found.message, () => errorNotice(found));
    else redraw(repositories, [places, live.isLost], repositoryRows);
    draw();
  });

  function refresh() {
    if (linkProblem) check();
    others.refresh();
    tokens.refresh();
    lookAtPlaces();
  }

  async function syncNow() {
    const outcome = await call("sync_all");
    await Promise.all([lookAtPlaces(), live.peers.length && check()]);
    report(outcome, () => [...live.peers, ...places].some((each) => !each.in_sync));
  }

  const looking = setInterval(() => {
    const hasFolders = places.some(({ kind }) => kind !== "remote");
    if (hasFolders && live.isConnected && !document.hidden) lookAtPlaces();
  }, LOOK_AT_FOLDERS_MS);
  signal.addEventListener("abort", () => clearInterval(looking));
  live.addEventListener("standing", draw, { signal });
  draw();
  check();
  const groups = [
    group("Linked machines", peers),
    others.element,
    tokens.element,
    group("Link another", pairing(signal)),
    group("Repositories and folders", repositories),
  ];
  return { element: page("Machines", SUMMARY, actions, groups), refresh };
}

function report({ in_sync, received, sent, behind, warnings }, holds) {
  const counts = `received ${received}, sent ${sent}`;
  const causes = behind.map(([name, why]) => `${name} is not in sync. ${sentence(why)}`);
  const notes = warnings.map(([name, warning]) => `${name}: ${sentence(warning)}`);
  toast([...(in_sync ? [`In sync: ${counts}.`] : causes), ...notes].join(" "), {
    isError: !in_sync || notes.length > 0,
    holds: !notes.length && holds,
  });
}

function peerRow(peer, isKnown) {
  const { name, address, last_contact, error, warnings } = peer;
  const unlink = async () => {
    const consequence = "The two stop syncing. Both keep the memories that they have.";
    if (!(await confirmed(`Unlink ${name}?`, consequence, "Unlink"))) return;
    const { reachable_through: others, parted } = await call("unlink", { name });
    const notes = [
      others.length > 0 &&
        `It still shares this memory through ${others.join(", ")}. To cut it off, unlink it there too.`,
      parted.length > 0 && `This machine no longer reaches ${parted.join(", ")} either.`,
    ].filter(Boolean);
    toast([`Unlinked ${name}`, notes.join(" ")].filter(Boolean).join(". "), {
      isError: notes.length > 0,
    });
  };
  const heard = last_contact ? ["last heard ", when(last_contact)] : "never heard";
  const spaces = peer.spaces.join() !== "shared" && ` · ${peer.spaces.join(", ") || "no space"}`;
  return h(
    "div.peer",
    {},
    icon("machines"),
    h(
      "div",
      {},
      h("h3", {}, name, standing(peer, isKnown)),
      h("p.hint", {}, address, " · ", heard, spaces),
    ),
    h(
      "div.actions",
      {},
      button("Unlink", unlink, { look: "ghost", key: peer.fingerprint }),
      revokeButton(peer),
    ),
    isKnown && error && notice("warn", advice(peer)),
    warnings.map((warning) => notice("warn", sentence(warning))),
  );
}

function advice({ name, error, connected, has_unlinked, needs_terminal }) {
  if (has_unlinked)
    return `${name} has unlinked this machine, so they no longer sync. ${PAIR_AGAIN}`;
  if (needs_terminal) return `${sentence(error)} It needs a terminal: run \`ygg link --sync\`.`;
  return sentence(error) + (connected ? "" : " If it is only away, it catches up when it is back.");
}

function standing({ in_sync, connected, pending, error, has_unlinked }, isKnown) {
  if (!isKnown) return badge(live.isLost ? "unknown" : "checking…");
  if (in_sync) return badge("in sync", "good");
  if (has_unlinked) return badge("unlinked there", "warn");
  const state = connected ? (error ? "stuck" : "syncing") : "not reachable";
  return badge(pending ? `${state}, ${count(pending, "change")} waiting` : state, "warn");
}
