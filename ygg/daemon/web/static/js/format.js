// Numbers, names and times as people read them.

import { h } from "./dom.js";

const MINUTE = 60;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;
const TERMINAL_ONLY = /`ygg (sync|link|backup|chats|restore) [^`]*`/g;
const NUMBER = new Intl.NumberFormat();
const THIS_YEAR = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const ANY_YEAR = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const WHOLE_DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "full" });
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const EXACT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export const number = (value) => NUMBER.format(value);
export const count = (value, one, many = `${one}s`) =>
  `${number(value)} ${value === 1 ? one : many}`;
export const typeName = (type) => type.replaceAll("_", " ");

/** One of the daemon's messages. They are written for the command line, whose flags and ids mean
 * nothing here, so such advice is left out unless it is a command that the page has no button for. */
export const sentence = (text) =>
  text
    .split(/(?=\. |; |, or )/)
    .filter((part, index) => !index || !/ --[a-z]/.test(part.replace(TERMINAL_ONLY, "")))
    .join("")
    .replace(/there is no space '[0-9a-f]{10}'.*/, "that space is no longer on this machine")
    .replace(/^(?!ygg)\p{Ll}+ /u, (word) => word[0].toUpperCase() + word.slice(1))
    .replace(/(?<![.?])$/, ".");
export const memories = (value) => count(value, "memory", "memories");
export const shortId = (id) => id.slice(0, 12);

/** A machine with a wrong clock can write a time that no date can hold. */
function written(seconds, form) {
  const date = new Date(seconds * 1000);
  return Number.isNaN(date.getTime()) ? "an unknown time" : form.format(date);
}

export const exact = (seconds) => written(seconds, EXACT);
export const timeOf = (seconds) => written(seconds, CLOCK);
export const dateOf = (seconds) => written(seconds, WHOLE_DAY);

export function dayOf(seconds) {
  const daysAgo = (days) => dateOf(new Date().setDate(new Date().getDate() - days) / 1000);
  return { [daysAgo(0)]: "Today", [daysAgo(1)]: "Yesterday" }[dateOf(seconds)] ?? dateOf(seconds);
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
