// Erasing a memory's earlier texts, such as one that held a password.

import { call } from "../api.js";
import { count } from "../format.js";
import { button, confirmed, notice } from "../widgets.js";
import { remainsOf, whereErased } from "./changing.js";
import { tell } from "./decisions.js";

export const eraseButton = (memory, look = "ghost") =>
  button("Erase earlier texts…", () => eraseHistory(memory), { look });

async function eraseHistory({ id, change: base, space }) {
  const { texts } = await call("erase_history", { id, base, dry_run: true });
  const earlier = count(texts, "earlier text");
  const consequence = [
    `Its history, with ${earlier}, is erased ${whereErased([space])}. What it says now stays, ` +
      "with its labels and relations, under a new id.",
    "An edit that has not arrived here is erased too. Backups made before now keep the history.",
    notice("warn", "There is no Undo."),
  ];
  if (!(await confirmed("Erase the earlier texts?", consequence, "Erase"))) return;
  const done = await call("erase_history", { id, base });
  const remains = remainsOf(done);
  if (location.hash.includes(id)) location.replace(`#/memories/${done.id}`);
  tell([`Erased ${earlier}.`, ...remains].join(" "), null, { isError: remains.length > 0 });
}
