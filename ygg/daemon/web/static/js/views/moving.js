// Moving to another space. Each move first says who gains it and who erases it.

import { call } from "../api.js";
import { h } from "../dom.js";
import { count, memories } from "../format.js";
import { button, confirmed, notice, openDialog, terms, toast } from "../widgets.js";

const audience = ({ gain, erase, keep }) =>
  terms([
    ["Will get it", gain.join(", ") || "nobody new"],
    ["Will erase it", erase.join(", ") || "nobody"],
    ...(keep.length ? [["May keep an old copy", keep.join(", ")]] : []),
  ]);

/** Whether a memory may go to this project. It asks only if that is in another space. */
export async function mayJoin(id, project) {
  const asked = { action: "move", ids: [id], to: project, dry_run: true };
  const { move: plan } = await call("change_many", asked);
  if (!plan.memories) return true;
  const why = `The project ${project} is in that space, so this leaves shared.`;
  return confirmed(`Move it to ${plan.space}?`, [why, audience(plan)], "Move");
}

export function chooseSpace(project, spaces) {
  const choice = (space) =>
    button(space.name, () => move(project, space, dialog), { key: space.id });
  const dialog = openDialog(
    "small",
    `Move ${project}`,
    h("p", {}, "To which space? You will see what follows before anything moves."),
    h("div.actions", {}, spaces.map(choice)),
    h(
      "footer",
      {},
      button("Cancel", () => dialog.close(), { autofocus: true }),
    ),
  );
}

async function move(project, space, chooser) {
  const asked = { project, space: space.id };
  let plan;
  try {
    plan = await call("plan_move", asked);
    if (!chooser.open) return;
  } finally {
    chooser.close();
  }
  const title = `Move ${plan.project} to ${plan.space}?`;
  if (!(await confirmed(title, consequences(plan), "Move"))) return;
  toast(`Moving ${plan.project}…`);
  const done = await call("move", asked);
  const later = done.away.length ? ` ${done.away.join(", ")} will hear at the next sync.` : "";
  toast(`Moved ${memories(done.memories)} to ${done.space}.${later}`);
}

function consequences(plan) {
  const { cut_relations, stay_local, local_handovers, away } = plan;
  const later = "It will hear at its next sync, and keeps any edit that it has not sent.";
  return [
    `This moves ${memories(plan.memories)}, with history, tags and pins. Later saves go there too.`,
    audience(plan),
    cut_relations > 0 &&
      `It cuts ${count(cut_relations, "relation")} to other projects, until those move too.`,
    stay_local > 0 && `Still local, as saved: ${memories(stay_local)}.`,
    local_handovers > 0 && `Kept on this machine only: ${count(local_handovers, "hand-over")}.`,
    away.length > 0 && notice("warn", `Not reached: ${away.join(", ")}. ${later}`),
  ];
}
