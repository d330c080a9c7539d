// Types, tags and files as a person types them.

import { names } from "../catalog.js";

const TYPES = [
  "memory",
  "decision",
  "lesson",
  "convention",
  "fix",
  "project_status",
  "follow_up",
  "reference",
];
const QUOTED = String.raw`"(?:[^"\\]|\\.)*"`;
const ITEM = new RegExp(String.raw`\s*(?:(${QUOTED})\s*(?:,|$)|([^,]*)(?:,|$))`, "g");

export const knownTypes = () => [...TYPES, ...names("type")];

/** The page shows `follow_up` as "follow up". `own` is the type that the memory has. */
export function meantType(typed, own) {
  const name = typed.trim();
  const usual = TYPES.find((type) => type === name.toLowerCase().replace(/[\s-]+/g, "_"));
  return name === own ? own : (usual ?? name);
}

/** With commas between, and in quotes where `readList` would take an item for something else. */
export const writeList = (items) =>
  items.map((item) => (/[,"\r\n]|(^|\s)#/.test(item) ? JSON.stringify(item) : item)).join(", ");

export function readList(typed, readBare = (item) => [item]) {
  const items = [...typed.matchAll(ITEM)].flatMap(([, quoted, bare]) =>
    quoted ? [unquoted(quoted)] : readBare(bare),
  );
  return [...new Set(items.map((item) => item.trim()).filter(Boolean))];
}

/** The page shows a tag as "#auth", so that sign is not part of what is typed. */
export const readTags = (typed) => readList(typed, (item) => item.split(/(?:^|\s)#+/));

function unquoted(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text.slice(1, -1);
  }
}
