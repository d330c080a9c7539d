// The page shows `follow_up` as "follow up" and `auth` as "#auth". This reads them back.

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

export const knownTypes = () => [...TYPES, ...names("type")];

/** `own` is what the memory has, which stays as it is spelled. */
export const meantType = (typed, own) => meant(typed.trim(), [own], knownTypes());

export function meantTags(typed, own) {
  const tags = typed.split(/,|\s(?=#)/).map((tag) => tag.trim());
  const read = (tag) => (own.includes(tag) ? tag : meant(tag.replace(/^#+/, ""), [], names("tag")));
  return typed === own.join(", ") ? own : [...new Set(tags.map(read).filter(Boolean))];
}

function meant(typed, own, known) {
  const loosely = (name) => name.toLowerCase().replace(/[\s_-]+/g, " ");
  if (own.includes(typed)) return typed;
  return known.find((name) => loosely(name) === loosely(typed)) ?? typed;
}
