// The git repositories, synced folders and bundles that this machine syncs with.

import { call } from "../api.js";
import { h } from "../dom.js";
import { sentence, when } from "../format.js";
import { icon } from "../icons.js";
import { badge, button, command, inform, notice, spaceLabel, toast, words } from "../widgets.js";

const NONE =
  "For machines that never meet, sync through a USB stick or any git remote with " +
  "`ygg sync --repo PATH --init`, or through Dropbox or the like with `ygg sync --folder DIR --init`.";
const KINDS = {
  folder: "repository",
  remote: "git remote",
  synced: "synced folder",
  bundle: "bundle",
};

export const placeIcon = (kind) => (kind === "synced" ? "folder" : "repository");

export function repositoryRows([repositories, isLost]) {
  return repositories.length
    ? repositories.map((each) => row(each, isLost))
    : h("p.hint", {}, words(NONE));
}

function row(repository, isLost) {
  const { location, kind, encrypted, last_sync, error, auto, auto_command, space } = repository;
  const facts = [
    `${KINDS[kind]} · `,
    encrypted ? "encrypted" : "not encrypted",
    auto ? " · syncs by itself · " : " · syncs when you ask · ",
    last_sync ? ["last synced ", when(last_sync)] : "never synced",
  ];
  return h(
    "div.peer",
    {},
    icon(placeIcon(kind)),
    h(
      "div",
      {},
      h(
        "h3",
        {},
        location,
        isLost ? badge("unknown") : standing(repository),
        space !== "shared" && spaceLabel(space),
      ),
      h("p.hint", {}, facts),
    ),
    h(
      "div.actions",
      {},
      kind === "bundle" &&
        button("Sync this", () => syncBundle(location), { look: "ghost", key: `sync ${location}` }),
      button("Automatic sync…", () => explainAuto(auto, auto_command), {
        look: "ghost",
        key: location,
      }),
    ),
    error && notice("warn", sentence(error)),
  );
}

/** Not with the others, since a bundle may have been made once, to be given away. */
async function syncBundle(location) {
  const { in_sync, received, sent, repositories } = await call("sync_bundle", { location });
  if (in_sync) return toast(`Synced the bundle: received ${received}, sent ${sent}.`);
  throw new Error(sentence(repositories[0].error ?? "more changes came meanwhile"));
}

function explainAuto(isOn, line) {
  const how = isOn
    ? "It syncs after each write, and when a conversation starts. To end that, run:"
    : "To sync it after each write, and when a conversation starts, run:";
  inform(`Automatic sync is ${isOn ? "on" : "off"}`, [how, command(line)]);
}

/** What other machines have sent to a remote since is unknown until the next sync. So is whether a
 * service has copied a folder to them. */
function standing({ reachable, in_sync, kind, paused }) {
  if (paused) return badge("paused", "warn");
  if (reachable === false) return badge("not reachable", "warn");
  if (!in_sync) return badge("needs a sync", "warn");
  if (kind === "synced") return badge("the folder has everything", "good");
  return kind === "remote" ? badge("nothing new to send") : badge("in sync", "good");
}
