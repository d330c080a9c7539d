// Where a memory applies: its subject, its cue, its files, its package and its branch.

import { h } from "../dom.js";
import { badge, terms } from "../widgets.js";

export function appliesTo({ subject, when, files, file_marks, package: part, branch }) {
  const marks = new Map(Object.entries(file_marks));
  const file = (path) =>
    h("div", {}, h("code", {}, path), " ", marks.has(path) && badge(marks.get(path), "warn"));
  const known = [
    ["Subject", subject],
    ["Cue", when],
    ["Files", files.length > 0 && files.map(file)],
    ["Package", part],
    ["Branch", branch],
  ].filter(([, value]) => value);
  return known.length > 0 && h("section", {}, h("h2", {}, "Where it applies"), terms(known));
}
