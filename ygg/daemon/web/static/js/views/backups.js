// The way back: when the last backup was made, and what the backups can bring back.

import { call } from "../api.js";
import { coalesced, fill, h } from "../dom.js";
import { count, exact, memories, number, when } from "../format.js";
import { icon } from "../icons.js";
import { markdown } from "../text.js";
import {
  badge,
  button,
  command,
  confirmed,
  empty,
  group,
  load,
  notice,
  page,
  spaceLabel,
  terms,
  toast,
  words,
} from "../widgets.js";

const SUMMARY = "A delete reaches every machine, and there is no trash. Backups are the way back.";
const ELSEWHERE =
  "To restore from another file, a repository or a stick: `ygg restore --from PATH`.";
// They are daily, so one that is older than this means that a run was missed.
const OVERDUE_S = 2 * 86400;

export function backupsView(signal) {
  const [standing, found] = [h("div.group"), h("div.group")];
  const refresh = coalesced(() => signal.aborted || load(standing, call("backups"), draw, refresh));

  const draw = ({ folder, times }) => [
    h("div.card", {}, latest(folder, times)),
    times.length > 0 &&
      h("div.actions", {}, button("Show what could come back", look, { symbol: "search" })),
  ];

  /** Only when asked: it reads every backup, and shows deleted text. */
  async function look() {
    fill(found, restorable(await call("restorable"), look));
  }

  // A backup is written by another process, which tells the daemon nothing.
  addEventListener("focus", refresh, { signal });
  const elsewhere = h("p.hint", {}, words(ELSEWHERE));
  return { element: page("Backups", SUMMARY, null, standing, found, elsewhere), refresh };
}

function latest(folder, times) {
  const row = (title, facts, ...more) =>
    h(
      "div.peer",
      {},
      icon("backups"),
      h("div", {}, h("h3", {}, title), h("p.hint", {}, facts)),
      more,
    );
  const run = (line) => h("div.wide", {}, command(line));
  if (!folder)
    return row(
      "No backups yet",
      "This makes one now, and daily from then on. Best on another disk.",
      run("ygg backup --to FOLDER"),
    );
  if (!times.length)
    return row(
      "No backup can be found",
      `${folder} is empty, or its drive is not mounted.`,
      run("ygg backup"),
    );
  const isOverdue = Date.now() / 1000 - times[0] > OVERDUE_S;
  return row(
    [h("span", {}, "Last backup: ", when(times[0])), isOverdue && badge("overdue", "warn")],
    `${count(times.length, "backup")} in ${folder}, back to ${exact(times.at(-1))}`,
    isOverdue && run("ygg backup"),
  );
}

function restorable(listing, lookAgain) {
  const nothing = empty(
    "check",
    "Nothing is missing",
    "No memory in the backups waits to come back.",
  );
  return [
    obstacles(listing).map((text) => notice("warn", text)),
    listing.memories.length
      ? listing.memories.map((each) => project(each, lookAgain))
      : !listing.faults.length && h("div.card", {}, nothing),
  ];
}

const obstacles = ({ faults, failed, in_left_spaces }) =>
  [
    ...faults,
    failed.length > 0 && `${memories(failed.length)} cannot come back: ${failed[0].reason}`,
    in_left_spaces > 0 &&
      `Left out, since this machine has left the space: ${memories(in_left_spaces)}.`,
  ].filter(Boolean);

function project({ project: name, space, ids, newest }, lookAgain) {
  async function restore(chosen) {
    const where =
      space === "local" ? "on this machine only" : "on every machine that holds its space";
    const consequence = [
      `Each comes back ${where}, with its history, tags and pin. A deleted one gets a new id.`,
      terms([
        ["Project", name],
        ["Space", space],
      ]),
    ];
    if (
      !(await confirmed(`Restore ${memories(chosen.length)}?`, consequence, "Restore", "primary"))
    )
      return;
    const done = await call("restore", { ids: chosen });
    await lookAgain();
    const problems = obstacles(done);
    toast([`Restored ${memories(done.restored)}.`, ...problems].join(" "), {
      isError: problems.length > 0,
    });
  }
  const line = ({ id, preview }) =>
    h(
      "li",
      {},
      h("span.text", { dir: "auto" }, markdown(preview)),
      button("Restore", () => restore([id]), { look: "ghost.small", symbol: "undo", key: id }),
    );
  const more = ids.length - newest.length;
  const all = h(
    "li",
    {},
    spaceLabel(space),
    h("span.gap", {}, more > 0 && `${number(more)} older ones are not listed`),
    button(`Restore all ${number(ids.length)}`, () => restore(ids), { look: "plain.small" }),
  );
  return group(name, h("ul.card.lines", {}, newest.map(line), ids.length > 1 && all));
}
