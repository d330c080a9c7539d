// The texts of a memory that was edited in two places, side by side.

import { call } from "../api.js";
import { h } from "../dom.js";
import { when } from "../format.js";
import { diff } from "../text.js";
import { badge, button, notice, toast } from "../widgets.js";
import { openEditor } from "./editor.js";

const EXPLANATION =
  "This was edited in two places at once. Keep one text; the other stays in the history.";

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
    await call("revert", { id: memory.id, change: version.change, text_only: true, seen });
    toast(`Kept the text from ${version.node}`);
  };
  const sides = versions.map((version) =>
    side(
      [
        h("strong", {}, version.node),
        when(version.at),
        version.is_shown && badge("agents see this"),
      ],
      diff(version.pieces, { fold: true }),
      button("Keep this", () => keep(version), { key: version.change, symbol: "check" }),
    ),
  );
  return h("div.sides", {}, sides);
}

export function side(heading, text, ...actions) {
  return h("div.side", {}, h("header", {}, heading), text, h("footer", {}, actions));
}
