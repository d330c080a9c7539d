// Moving to another space. Each move first says who gains it and who erases it.

import { call } from "../api.js";
import { h } from "../dom.js";
import { count, memories } from "../format.js";
import { button, confirmed, notice, openDialog, terms, working } from "../widgets.js";
import { tell } from "./decisions.js";

const PROGRESS_EVERY_MS = 300;

const audience = ({ gain, erase, keep }) =>
  terms([
    ["Will get it", gain.join(", ") || "nobody new"],
    ["Will erase it", erase.join(", ") || "nobody"],
    ...(keep.length ? [["May keep an old copy", keep.join(", ")]] : []),
  ]);

const whatStays = ({ cut_relations, stay_local }) => [
  cut_relations > 0 &&
    `It cuts ${count(cut_relations, "relation")} to what stays behind, until that moves too.`,
  stay_local > 0 && `Still local, as saved: ${memories(stay_local)}.`,
];

/** What follows when these join a project. With no ids, it still names the project's space. */
export const planJoining = async (ids, to) =>
  (await call("change_many", { action: "move", ids, to, dry_run: true })).move;

/** That plan, or null if the person turns it down. It asks only if the readers change. */
export async function mayMove(ids, project) {
  const plan = await planJoining(ids, project);
  if (plan.memories) return (await confirmMove(plan, project)) ? plan : null;
  const consequence = ["More can read it there.", terms([["Will get it", plan.gain.join(", ")]])];
  return !plan.gain.length || (await confirmed(`Move to ${project}?`, consequence, "Move"))
    ? plan
    : null;
}

export function confirmMove(plan, project) {
  const consequence = [
    `The project ${project} is in that space, so this changes who can read it.`,
    audience(plan),
    whatStays(plan),
    notice("warn", "There is no Undo for a move to another space."),
  ];
  const what = plan.memories === 1 ? "it" : memories(plan.memories);
  return confirmed(`Move ${what} to ${plan.space}?`, consequence, "Move");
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
  const show = working(`Moving ${plan.project}…`);
  const look = () =>
    call("moved").then(
      (moved) => moved && show(...moved),
      () => {},
    );
  const looking = setInterval(look, PROGRESS_EVERY_MS);
  show(0, plan.memories);
  const done = await call("move", asked).finally(() => clearInterval(looking));
  const later = done.away.length ? ` ${done.away.join(", ")} will hear at the next sync.` : "";
  tell(`Moved ${memories(done.memories)} to ${done.space}.${later}`);
}

function consequences(plan) {
  const { local_handovers, local_chats, lapsing_tokens, away } = plan;
  const later = "It will hear at its next sync, and keeps any edit that it has not sent.";
  return [
    `This moves ${memories(plan.memories)}, with history, tags and pins. Later saves go there too.`,
    audience(plan),
    whatStays(plan),
    local_handovers > 0 && `Kept on this machine only: ${count(local_handovers, "hand-over")}.`,
    local_chats > 0 && `Out of their space, and no longer sent: ${count(local_chats, "chat")}.`,
    lapsing_tokens.length > 0 && `Tokens that stop working: ${lapsing_tokens.join(", ")}.`,
    away.length > 0 && notice("warn", `Not reached: ${away.join(", ")}. ${later}`),
  ];
}
