// The texts of a memory that was edited in two places, side by side.

import { call } from "../api.js";
import { catalog } from "../catalog.js";
import { h } from "../dom.js";
import { when } from "../format.js";
import { diff } from "../text.js";
import { badge, button, notice, toast } from "../widgets.js";
import { decided } from "./decisions.js";
import { openEditor, ownEdits } from "./editor.js";

const EXPLANATION =
  "This was edited in two places at once. Keep one text; the other stays in the history.";

/** Nothing else goes back with the text, and one that is not in `seen` stays as a conflict. */
export const revertText = (id, change, seen) =>
  call("revert", { id, change, text_only: true, seen });

/** The undo of a step that wrote the change `written`. Gives what stood in its way, if anything. */
export async function takeTextBack(id, change, written) {
  const { memory } = await call("memory", { id });
  if (memory.change !== written) return "Nothing was undone: the text was edited since.";
  const back = await revertText(id, change, [written]);
  return back.conflict && "The text is back, but it was edited elsewhere too. Both are kept.";
}

export function conflict(memory, versions) {
  return [
    notice("warn", EXPLANATION, combineButton(memory, versions)),
    conflictSides(memory, versions),
  ];
}

export function combineButton(memory, versions) {
  const content = versions.map((version) => version.content).join("\n\n");
  const combine = () => openEditor({ ...memory, content }, { settles: versions });
  return button("Combine them", combine, { key: `combine ${memory.id}` });
}

export function conflictSides(memory, versions) {
  const keep = async (version) => {
    const seen = versions.map((each) => each.change);
    const kept = await revertText(memory.id, version.change, seen);
    if (kept.conflict) return toast("Kept, but a newer text has arrived. Choose again.");
    const other = versions.findLast((each) => each !== version);
    const useOther = () => takeTextBack(memory.id, other.change, kept.change);
    decided(`Kept the text from ${version.node}`, memory.id, useOther, "Use the other text");
  };
  const sides = versions.map((version) =>
    side(
      [
        h("strong", {}, version.node),
        whose(version),
        when(version.at),
        version.is_shown && badge("agents see this"),
      ],
      diff(version.pieces, { fold: true }),
      button("Keep this", () => keep(version), { key: version.change, symbol: "check" }),
    ),
  );
  return h("div.sides", {}, sides);
}

function whose({ change, node }) {
  if (ownEdits.has(change)) return badge("yours, from this page", "good");
  return node === catalog.visitor.machine && badge("yours, on this machine", "good");
}

export function side(heading, text, ...actions) {
  return h("div.side", {}, h("header", {}, heading), text, h("footer", {}, actions));
}
