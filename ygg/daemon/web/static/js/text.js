// Stored text on the page: texts and diffs in pieces from the daemon, and matches of a search.

import { h } from "./dom.js";
import { count } from "./format.js";

const FOLLOWABLE = /^https?:\/\//i;
const FENCE_LINE = /^([ \t>]*(?:`{3}|~{3}).*\n?)/m;
// Of unchanged text, this much stays in view on each side of a change.
const CONTEXT_CHARS = 160;

/** Every character is there, as it was written. */
export const prose = (pieces) => h("div.prose", { dir: "auto" }, pieces.map(piece));

function piece([kind, text]) {
  if (kind === "code") {
    const parts = text.split(FENCE_LINE).map((part, at) => (at % 2 ? h("small", {}, part) : part));
    return h("pre", { dir: "ltr" }, parts);
  }
  if (kind !== "link" || !FOLLOWABLE.test(text)) return text;
  return h("a", { href: text, target: "_blank", rel: "noopener noreferrer" }, text);
}

/** Pieces are `[kind, text]`. With `fold`, long unchanged stretches open on a click. */
export function diff(pieces, { fold = false } = {}) {
  const shown = pieces.map(([kind, text], index) => {
    if (kind !== "=") return h(kind === "+" ? "ins" : "del", {}, text);
    return fold ? folded(text, index > 0, index < pieces.length - 1) : text;
  });
  return h("div.diff", { dir: "auto" }, shown);
}

function folded(text, followsChange, precedesChange) {
  if (text.length < 4 * CONTEXT_CHARS) return text;
  const start = followsChange || !precedesChange ? wordEdge(text, CONTEXT_CHARS) : 0;
  const end = precedesChange ? wordEdge(text, text.length - CONTEXT_CHARS) : text.length;
  const hidden = text.slice(start, end);
  const onclick = (event) => event.currentTarget.replaceWith(hidden);
  const label = `${count(hidden.length, "more character")}`;
  return [
    text.slice(0, start),
    h("button.fold", { type: "button", onclick }, label),
    text.slice(end),
  ];
}

function wordEdge(text, near) {
  const gap = text.slice(near, near + 40).search(/\s/);
  if (gap >= 0) return near + gap;
  return /[\udc00-\udfff]/.test(text[near]) ? near + 1 : near;
}

/** Marks words in the text of each `[element, words]`, without touching the elements. */
export function highlight(places) {
  if (!CSS.highlights) return;
  const marks = new Highlight();
  for (const [element, words] of places.filter(([element, words]) => element && words?.length)) {
    const pattern = new RegExp(
      words
        .toSorted((a, b) => b.length - a.length)
        .map(whole)
        .join("|"),
      "gi",
    );
    const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
      const node = walker.currentNode;
      for (const { 0: word, index } of node.data.matchAll(pattern)) {
        const ends = { startOffset: index, endOffset: index + word.length };
        marks.add(new StaticRange({ startContainer: node, endContainer: node, ...ends }));
      }
    }
  }
  CSS.highlights.set("match", marks);
}

/** Only Latin letters end a word here, since Chinese has no spaces. */
function whole(word) {
  const escaped = word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  return /^[a-z]/i.test(word) ? `(?<![a-z])${escaped}(?![a-z])` : escaped;
}
