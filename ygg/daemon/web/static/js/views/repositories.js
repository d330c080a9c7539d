// The git repositories that this machine syncs with.

import { h } from "../dom.js";
import { sentence, when } from "../format.js";
import { icon } from "../icons.js";
import { badge, button, command, inform, notice, spaceLabel, words } from "../widgets.js";

const NONE =
  "For machines that never meet, sync through a USB stick or any git remote: " +
  "`ygg sync --repo PATH --init`.";

export function repositoryRows([repositories, isLost]) {
  return repositories.length
    ? repositories.map((each) => row(each, isLost))
    : h("p.hint", {}, words(NONE));
}

function row(repository, isLost) {
  const { location, encrypted, last_sync, error, auto, auto_command, space } = repository;
  const facts = [
    encrypted ? "encrypted" : "not encrypted",
    auto ? " · syncs by itself · " : " · syncs when you ask · ",
    last_sync ? ["last synced ", when(last_sync)] : "never synced",
  ];
  return h(
    "div.peer",
    {},
    icon("repository"),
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
    button("Automatic sync…", () => explainAuto(auto, auto_command), {
      look: "ghost",
      key: location,
    }),
    error && notice("warn", sentence(error)),
  );
}

function explainAuto(isOn, line) {
  const how = isOn
    ? "It syncs after each write, and when a conversation starts. To end that, run:"
    : "To sync it after each write, and when a conversation starts, run:";
  inform(`Automatic sync is ${isOn ? "on" : "off"}`, [how, command(line)]);
}

/** What other machines have sent to a remote since is unknown until the next sync. */
function standing({ reachable, in_sync, kind }) {
  if (reachable === false) return badge("not reachable", "warn");
  if (!in_sync) return badge("needs a sync", "warn");
  return kind === "remote" ? badge("nothing new to send") : badge("in sync", "good");
}
