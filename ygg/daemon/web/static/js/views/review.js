// What needs a person's decision: conflicts, duplicates, contradictions and what has gone stale.

import { call } from "../api.js";
import { coalesced, h, redraw } from "../dom.js";
import { count, memories, number, when } from "../format.js";
import { diff } from "../text.js";
import {
  badge,
  button,
  empty,
  load,
  notice,
  page,
  spaceLabel,
  toast,
  typeLabel,
  words,
} from "../widgets.js";
import { combineButton, conflictSides, side } from "./conflict.js";
import { decided, decisions, recentDecisions } from "./decisions.js";
import { mayJoin } from "./moving.js";

// A review reads the whole store, so during a long import it gets half of the time at most.
const REVIEW_REST = 1;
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
const SUMMARY =
  "Conflicts, duplicates and what has gone stale. Merging and archiving delete nothing.";
const NOTHING =
  "When a memory is edited in two places, saved twice or overtaken, it shows up here.";

export function reviewView(signal) {
  const actions = h("div.actions");
  const body = h("div.group", {}, h("p.hint", { role: "status" }, "Looking through the memories…"));
  const recent = h("div");
  let steps = [];
  const settled = new Set();

  // In a large store a review takes seconds. One that began before a decision still has its issue.
  const refresh = coalesced(async () => {
    if (signal.aborted) return;
    settled.clear();
    const asking = call("review").then((queue) => {
      redraw(actions, queue.safe, mergeAllButton);
      ({ steps } = queue);
      drawRecent();
      return queue;
    });
    const dimmed = body.querySelectorAll("[inert]");
    await load(body, asking, findings, refresh);
    for (const undone of dimmed) undone.inert = false;
    for (const issue of settled) dim(issue);
  }, REVIEW_REST);

  function onSettled({ detail: issue }) {
    settled.add(issue);
    dim(issue);
    refresh();
  }

  const drawRecent = () => recentDecisions(recent, steps);
  decisions.addEventListener("changed", drawRecent, { signal });
  decisions.addEventListener("settled", onSettled, { signal });
  return { element: page("Review", SUMMARY, actions, body, recent), refresh };
}

function findings({ issues, total, warnings }) {
  if (!total && !warnings.length)
    return h("div.card", {}, empty("review", "Nothing to review", NOTHING));
  const more = total - issues.length;
  return [
    warnings.map((warning) => notice("warn", warning)),
    issues.map(finding),
    more > 0 && h("p.hint", {}, `${number(more)} more will follow these.`),
  ];
}

function mergeAllButton(safe) {
  const mergeAll = () =>
    decide("review_apply", {}, ({ merged }) => `Merged ${count(merged, "duplicate")}`);
  return safe > 1 && button(`Merge ${count(safe, "duplicate")}`, mergeAll, { look: "primary" });
}

const dim = (issue, isDecided = true) =>
  document.getElementById(`issue-${issue}`)?.toggleAttribute("inert", isDecided);

async function decide(operation, given, describe) {
  dim(given.issue);
  const outcome = await call(operation, given).catch((error) => {
    dim(given.issue, false);
    throw error;
  });
  decisions.dispatchEvent(new CustomEvent("settled", { detail: given.issue }));
  toast(describe(outcome), {
    undo: outcome.batch && (() => call("review_undo", { batch: outcome.batch })),
  });
}

function finding(issue) {
  const { kind, reason, records, versions, ids, id } = issue;
  const dismiss = () => decide("review_dismiss", { ids, issue: id }, () => "Left as it is");
  const label = records.length > 1 ? "Keep them all" : "Leave it";
  const alternative = versions
    ? combineButton(records[0], versions)
    : button(records.length === 2 ? "Keep both" : label, dismiss, { key: `dismiss ${id}` });
  const title = KINDS[kind] ?? "Stale";
  return h(
    "section.card.padded.finding",
    { id: `issue-${id}`, "aria-label": title },
    h("header", {}, badge(title, versions ? "warn" : "quiet"), h("p", {}, words(reason))),
    alternative,
    versions
      ? conflictSides(records[0], versions)
      : h(
          "div.sides",
          {},
          records.map((each) => candidate(issue, each)),
        ),
    issue.proposal && proposal(issue),
    issue.action === "move" && moveButton(issue),
  );
}

function candidate(issue, record) {
  const heading = [
    h(
      "a",
      { href: `#/memories/${record.id}`, title: "Open this memory" },
      h("strong", {}, record.project),
    ),
    typeLabel(record.type),
    when(record.created_at),
    record.pinned && badge("pinned", "good"),
    record.space !== "shared" && spaceLabel(record.space),
  ];
  // Texts that merely follow one another have nothing to compare.
  const isCompared = !issue.kind.startsWith("stale") && issue.action !== "move";
  const pieces = isCompared
    ? record.pieces
    : [["=", record.pieces.map(([, text]) => text).join("")]];
  return side(heading, diff(pieces, { fold: true }), choice(issue, record));
}

function choice({ kind, action, ids, id, keep }, record) {
  const key = `${id} ${record.id}`;
  const archived = (outcome) => `Archived ${memories(outcome.archived.length)}`;
  if (action === "accept" || action === "move") return null;
  if (action === "restore") {
    const archive = (archived) => call("edit", { id: record.id, archived });
    const unarchive = async () => {
      await archive(false);
      decided(kind === "approval" ? "Approved" : "Unarchived", record.id, () => archive(true));
    };
    return button(kind === "approval" ? "Approve" : "Unarchive", unarchive, { key });
  }
  if (kind.startsWith("stale")) {
    const archive = () => decide("review_archive", { ids, issue: id, keep }, archived);
    return record.id !== keep && button("Archive", archive, { key, symbol: "archive" });
  }
  const operation = action === "merge" ? "review_merge" : "review_archive";
  const keepThis = () => decide(operation, { ids, issue: id, keep: record.id }, archived);
  const look = record.id === keep ? "primary" : "plain";
  return button("Keep this", keepThis, { key, look, symbol: "check", title: "Archives the rest" });
}

function moveButton({ id, ids, records }) {
  const moved = (outcome) => `Moved to ${outcome.space}`;
  const move = async () =>
    (await mayJoin(ids[0], records[0].project)) && decide("review_move", { ids, issue: id }, moved);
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
