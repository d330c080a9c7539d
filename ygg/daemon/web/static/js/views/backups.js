// The way back: when the last backup was made, and what the backups can bring back.

import { call } from "../api.js";
import { coalesced, fill, h } from "../dom.js";
import { count, exact, memories, number, sentence, when } from "../format.js";
import { icon } from "../icons.js";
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
  toast,
  words,
} from "../widgets.js";

const SUMMARY = "A delete reaches every machine, and there is no trash. Backups are the way back.";
const ELSEWHERE =
  "To restore from another file, a repository or a stick: `ygg restore --from PATH`.";
// They are daily, so one that is older than this means that a run was missed.
const OVERDUE_S = 2 * 86400;
// Checking the newest one reads all of it.
const REST = 4;
const WHY = { deleted: ["deleted on purpose"], moved: ["moved away"], missing: ["lost", "warn"] };

export function backupsView(signal) {
  const [standing, found] = [h("div.group"), h("div.group")];
  const refresh = coalesced(
    () => signal.aborted || load(standing, call("backups"), draw, refresh),
    REST,
  );

  const draw = (health) => [
    h("div.card", {}, latest(health)),
    health.times.length > 0 &&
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

function latest({ folder, times, sound_at, faults }) {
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
  const files = `${count(times.length, "file")} in ${folder}, back to ${exact(times.at(-1))}`;
  const also =
    faults.length > 1 ? `, and ${count(faults.length - 1, "more file")} cannot be trusted` : "";
  const damage = faults.length > 0 && notice("bad", `${faults[0]}${also}. Check that disk.`);
  if (!sound_at) return row("No backup is sound", files, damage, run("ygg backup"));
  const isOverdue = Date.now() / 1000 - sound_at > OVERDUE_S;
  const title = h("span", {}, damage ? "Last sound backup: " : "Last backup: ", when(sound_at));
  return row(
    [title, isOverdue && badge("overdue", "warn")],
    files,
    damage,
    (isOverdue || damage) && run("ygg backup"),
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
      ? choice(listing.memories, lookAgain)
      : !listing.faults.length && h("div.card", {}, nothing),
  ];
}

const obstacles = ({ faults, failed, in_left_spaces }) =>
  [
    ...faults.map(sentence),
    failed.length > 0 &&
      `${memories(failed.length)} cannot come back: ${sentence(failed[0].reason)}`,
    in_left_spaces > 0 &&
      `Left out, since this machine has left the space: ${memories(in_left_spaces)}.`,
  ].filter(Boolean);

/** Every one is listed, and none is picked to begin with: most were deleted for a reason. */
function choice(listed, lookAgain) {
  const boxes = new Map(listed.map((each) => [each, h("input", { type: "checkbox" })]));
  const picked = () => listed.filter((each) => boxes.get(each).checked);
  const byPlace = new Map();
  for (const each of listed) {
    const place = JSON.stringify([each.project, each.space]);
    (byPlace.get(place) ?? byPlace.set(place, []).get(place)).push(each);
  }
  const sections = [...byPlace.values()].map((own) => section(own, boxes));
  const bar = h("div.card.restoring");

  function onchange() {
    for (const { update } of sections) update();
    const total = picked().length;
    const go = () => restore(picked(), lookAgain);
    fill(
      bar,
      h("span", { role: "status" }, `${number(total)} of ${number(listed.length)} selected`),
      button("Restore…", go, { look: "primary", symbol: "undo", disabled: !total }),
    );
  }

  onchange();
  return h(
    "div.group",
    { onchange },
    sections.map(({ element }) => element),
    bar,
  );
}

function section(own, boxes) {
  const [{ project, space }] = own;
  const onchange = () => own.forEach((each) => (boxes.get(each).checked = all.checked));
  const all = h("input", { type: "checkbox", onchange });
  const line = (...content) => h("li", {}, h("label", {}, content));
  const lines = own.map((each) =>
    line(boxes.get(each), h("span.text", { dir: "auto" }, each.preview), badge(...WHY[each.why])),
  );
  const first = line(all, h("span.gap", {}, `Select all ${number(own.length)}`), spaceLabel(space));

  function update() {
    const total = own.filter((each) => boxes.get(each).checked).length;
    all.checked = total === own.length;
    all.indeterminate = total > 0 && !all.checked;
  }

  return { element: group(project, h("ul.card.lines.long", {}, first, lines)), update };
}

async function restore(chosen, lookAgain) {
  const isLocal = chosen.every(({ space }) => space === "local");
  const where = isLocal ? "on this machine only" : "on every machine that holds its space";
  const deleted = chosen.filter(({ why }) => why === "deleted").length;
  const consequence = [
    `Each comes back ${where}, with its history, tags and pin.`,
    deleted > 0 && notice("warn", `Deleted on purpose: ${memories(deleted)}. Each gets a new id.`),
  ];
  if (!(await confirmed(`Restore ${memories(chosen.length)}?`, consequence, "Restore", "primary")))
    return;
  const done = await call("restore", { ids: chosen.map(({ id }) => id) });
  await lookAgain();
  const problems = obstacles(done);
  toast([`Restored ${memories(done.restored)}.`, ...problems].join(" "), {
    isError: problems.length > 0,
  });
}
