// What needs a person's decision: conflicts, duplicates, contradictions and what has gone stale.

import { call } from "../api.js";
import { coalesced, h, redraw } from "../dom.js";
import { count, number } from "../format.js";
import { button, empty, load, notice, page } from "../widgets.js";
import { decisions, recentDecisions } from "./decisions.js";
import { decide, dim, finding } from "./finding.js";

// A review reads the whole store, so during a long import it gets half of the time at most.
const REVIEW_REST = 1;
const SUMMARY =
  "Conflicts, approvals, duplicates and what has gone stale. Merging and archiving delete nothing.";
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
    decide("review_apply", {}, ({ merged, skipped }) => {
      const rest = skipped ? `; ${number(skipped)} changed meanwhile, and stay` : "";
      return `Merged ${count(merged, "duplicate")}${rest}`;
    });
  return safe > 1 && button(`Merge ${count(safe, "duplicate")}`, mergeAll, { look: "primary" });
}
