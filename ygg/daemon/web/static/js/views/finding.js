// One issue of a review: its memories side by side, and what can be decided about them.

import { call } from "../api.js";
import { h } from "../dom.js";
import { memories, sentence, shortId, when } from "../format.js";
import { diff } from "../text.js";
import { badge, button, spaceLabel, typeLabel, words } from "../widgets.js";
import { change } from "./changing.js";
import { combineButton, conflictSides, side } from "./conflict.js";
import { batchStep, decisions, tell } from "./decisions.js";
import { confirmMove } from "./moving.js";

const KINDS = {
  outside_space: "Outside its space",
  kept_here: "Kept on this machine",
  conflict: "Conflict",
  approval: "Waits for your approval",
  edited_after_merge: "Edited after a merge",
  exact_duplicate: "Duplicate",
  near_duplicate: "Near duplicate",
  proposed_merge: "Proposed merge",
  contradiction: "Contradiction",
  replaced: "Replaced",
  stale_files: "Its files changed",
};
const SAME_SUBJECT = "A newer memory has the same subject, so agents see only that one.";
const LIKELY =
  "A newer memory seems to replace this one. Agents see both, and this marked as earlier.";

export const dim = (issue, isDecided = true) =>
  document.getElementById(`issue-${issue}`)?.toggleAttribute("inert", isDecided);

export async function decide(operation, given, describe) {
  dim(given.issue);
  const outcome = await call(operation, given).catch((error) => {
    dim(given.issue, false);
    throw error;
  });
  decisions.dispatchEvent(new CustomEvent("settled", { detail: given.issue }));
  const what = describe(outcome);
  tell(what, outcome.batch && batchStep(what, outcome.batch));
}

export function finding(issue) {
  const { kind, reason, records, versions, id } = issue;
  const title = KINDS[kind] ?? "Stale";
  // What an approval would replace stands beside it.
  const why = sentence(reason.split(" It would replace: ")[0]);
  return h(
    "section.card.padded.finding",
    { id: `issue-${id}`, "aria-label": title },
    h(
      "header",
      {},
      badge(title, versions || kind === "approval" ? "warn" : "quiet"),
      versions && h("span.about", {}, about(records[0])),
      h("p", {}, words(why)),
    ),
    versions ? combineButton(records[0], versions) : dismissButton(issue),
    versions ? conflictSides(records[0], versions) : candidates(issue),
    issue.proposal && proposal(issue),
    issue.action === "move" && moveButton(issue),
  );
}

/** For an open memory: itself, and the newer one that likely replaces it. */
export function rivalsOf(records) {
  const [old, newer] = records;
  const ids = [old.id, newer.id];
  const issue = { kind: "replaced", action: "archive", id: null, keep: newer.id, ids, records };
  return h(
    "section.group",
    { "aria-label": "A newer rival" },
    h("h2", {}, "A newer rival"),
    h(
      "div.spread",
      {},
      h("p.hint", {}, old.outdated_by ? SAME_SUBJECT : LIKELY),
      !old.outdated_by && dismissButton(issue),
    ),
    candidates(issue),
  );
}

function dismissButton({ kind, ids, id }) {
  const dismiss = () => decide("review_dismiss", { ids, issue: id, kind }, () => "Left as it is");
  const label = [kind === "approval" ? "Turn it down" : "Leave it", "Keep both"][ids.length - 1];
  return button(label ?? "Keep them all", dismiss, { key: `dismiss ${id}` });
}

const about = ({ id, project, type }) => [
  h("a", { href: `#/memories/${id}`, title: "Open this memory" }, h("strong", {}, project)),
  typeLabel(type),
  h("code", {}, shortId(id)),
];

const candidates = (issue) =>
  h(
    "div.sides",
    {},
    issue.records.map((each) => candidate(issue, each)),
  );

function candidate(issue, record) {
  const isAsked = issue.ids.includes(record.id);
  const heading = [
    about(record).slice(0, 2),
    when(record.created_at),
    record.pinned && badge("pinned", "good"),
    record.space !== "shared" && spaceLabel(record.space),
    !isAsked && badge("would be replaced"),
  ];
  // Texts that merely follow one another have nothing to compare.
  const isCompared = !issue.kind.startsWith("stale") && issue.action !== "move";
  const pieces = isCompared
    ? record.pieces
    : [["=", record.pieces.map(([, text]) => text).join("")]];
  return side(heading, diff(pieces, { fold: true }), isAsked && choice(issue, record));
}

function choice({ kind, action, ids, id, keep }, record) {
  const key = `${id} ${record.id}`;
  const archived = (outcome) => `Archived ${memories(outcome.archived.length)}`;
  const edit = (fields, what) => () =>
    call("edit", { id: record.id, ...fields }).then(() => tell(what));
  if (action === "accept" || action === "move") return null;
  if (kind === "approval")
    return button("Approve", edit({ archived: false }, "Approved"), { key, symbol: "check" });
  if (action === "restore")
    return button("Unarchive", () => change("unarchive", [record.id]), { key });
  if (kind.startsWith("stale")) {
    const archive = () => decide("review_archive", { ids, issue: id, keep }, archived);
    const files = record.files.filter((path) => record.file_marks[path] !== "gone");
    const renew = edit({ files }, "It now refers to its files as they are");
    return [
      record.id !== keep && button("Archive", archive, { key, symbol: "archive" }),
      kind === "stale_files" && button("It still holds", renew, { key: `renew ${id}` }),
    ];
  }
  const operation = action === "merge" ? "review_merge" : "review_archive";
  const keepThis = () => decide(operation, { ids, issue: id, keep: record.id }, archived);
  const look = record.id === keep ? "primary" : "plain";
  return button("Keep this", keepThis, { key, look, symbol: "check", title: "Archives the rest" });
}

function moveButton({ id, ids, records }) {
  async function move() {
    const plan = await call("review_move", { ids, issue: id, dry_run: true });
    if (await confirmMove({ ...plan, memories: ids.length }, records[0].project))
      await decide("review_move", { ids, issue: id }, ({ space }) => `Moved to ${space}`);
  }
  return button("Move to the space", move, { key: `move ${id}`, look: "primary" });
}

function proposal({ id, proposal: text }) {
  const accept = () =>
    decide("review_accept", { issue: id }, () => "Merged into the proposed text");
  const heading = h("strong", {}, "Proposed by the model");
  return side(
    heading,
    diff([["=", text]]),
    button("Use this text", accept, { key: id, symbol: "check" }),
  );
}
