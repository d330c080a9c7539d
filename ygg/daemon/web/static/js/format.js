// Numbers, names and times as people read them.

import { h } from "./dom.js";

const MINUTE = 60;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;
const NUMBER = new Intl.NumberFormat();
const THIS_YEAR = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const ANY_YEAR = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const EXACT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export const number = (value) => NUMBER.format(value);
export const count = (value, one, many = `${one}s`) =>
  `${number(value)} ${value === 1 ? one : many}`;
export const typeName = (type) => type.replaceAll("_", " ");
export const sentence = (text) =>
  text
    .replace(/^(?!ygg)\p{Ll}+ /u, (word) => word[0].toUpperCase() + word.slice(1))
    .replace(/(?<![.?])$/, ".");
export const memories = (value) => count(value, "memory", "memories");
export const shortId = (id) => id.slice(0, 12);

/** A machine with a wrong clock can write a time that no date can hold. */
export function exact(seconds) {
  const date = new Date(seconds * 1000);
  return Number.isNaN(date.getTime()) ? "an unknown time" : EXACT.format(date);
}

function ago(seconds) {
  const age = Date.now() / 1000 - seconds;
  if (age < -HOUR) return exact(seconds);
  if (age < MINUTE) return "just now";
  if (age < HOUR) return `${Math.floor(age / MINUTE)} min ago`;
  if (age < DAY) return `${Math.floor(age / HOUR)} h ago`;
  if (age < 7 * DAY) return `${count(Math.floor(age / DAY), "day")} ago`;
  const date = new Date(seconds * 1000);
  return (date.getFullYear() === new Date().getFullYear() ? THIS_YEAR : ANY_YEAR).format(date);
}

export const when = (seconds) =>
  h("time", { "data-at": seconds, title: exact(seconds) }, ago(seconds));

export function refreshTimes() {
  for (const time of document.querySelectorAll("time[data-at]")) {
    const text = ago(Number(time.dataset.at));
    if (time.textContent !== text) time.textContent = text;
  }
}
