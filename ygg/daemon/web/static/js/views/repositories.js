// The git repositories that this machine syncs with.

import { h } from "../dom.js";
import { sentence, when } from "../format.js";
import { icon } from "../icons.js";
import { badge, notice, words } from "../widgets.js";

const NONE =
  "For machines that never meet, sync through a USB stick or any git remote: " +
  "`ygg sync --repo PATH --init`.";

export function repositoryRows(repositories) {
  return repositories.length ? repositories.map(row) : h("p.hint", {}, words(NONE));
}

function row(repository) {
  const { location, encrypted, last_sync, error } = repository;
  const facts = [
    encrypted ? "encrypted" : "not encrypted",
    repository.auto ? " · automatic · " : " · ",
    last_sync ? ["last synced ", when(last_sync)] : "never synced",
  ];
  return h(
    "div.peer",
    {},
    icon("repository"),
    h("div", {}, h("h3", {}, location, standing(repository)), h("p.hint", {}, facts)),
    error && notice("warn", sentence(error)),
  );
}

/** What other machines have sent to a remote since is unknown until the next sync. */
function standing({ reachable, in_sync, kind }) {
  if (reachable === false) return badge("not reachable", "warn");
  if (!in_sync) return badge("needs a sync", "warn");
  return kind === "remote" ? badge("nothing new to send") : badge("in sync", "good");
}
