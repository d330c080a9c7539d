// A list of any length. Rows have one height, and only those near the view exist.

import { h } from "../dom.js";
import { when } from "../format.js";
import { icon } from "../icons.js";
import { badge, spaceLabel, typeLabel } from "../widgets.js";

// Fetched on each side of the view, so that ordinary scrolling never meets a gap.
const SPARE_ROWS = 30;
const DRAWN_SPARE_ROWS = 6;
// Firefox cannot lay out a taller element.
const MAX_HEIGHT_PX = 17_000_000;
const SHOWN_TAGS = 3;

export class Rows {
  total = 0;
  #offset = 0;
  #rows = [];
  #drawn = new Map();
  #selected = null;
  #sheet = h("div.sheet");
  #onNeed;
  #onDraw;
  #isPicked;

  /** `onNeed` is called when the view nears the end of the rows that are held. */
  constructor({ onNeed, onDraw, isPicked }) {
    this.#isPicked = isPicked;
    this.#onNeed = onNeed;
    this.#onDraw = onDraw;
    this.element = h(
      "div.rows",
      { role: "listbox", tabindex: 0, "aria-label": "Memories" },
      this.#sheet,
    );
    this.element.addEventListener("scroll", () => this.#draw(), { passive: true });
    new ResizeObserver(() => this.#draw()).observe(this.element);
  }

  get #height() {
    return parseFloat(getComputedStyle(this.element).getPropertyValue("--row-height")) || 1;
  }

  get perScreen() {
    return Math.ceil((this.element.clientHeight || innerHeight) / this.#height);
  }

  /** The rows to fetch for the view as it is now, or as it will be at the top. */
  wanted(fromTop) {
    const offset = fromTop ? 0 : Math.max(0, this.#span(0)[0] - SPARE_ROWS);
    return { offset, limit: this.perScreen + 2 * SPARE_ROWS };
  }

  get firstInView() {
    return this.#span(0)[0];
  }

  get firstWhole() {
    return Math.ceil(this.element.scrollTop / this.#height);
  }

  at = (index) => this.#rows[index - this.#offset];

  indexOf(id) {
    const found = this.#rows.findIndex((row) => row.id === id);
    return found < 0 ? -1 : found + this.#offset;
  }

  /** Rows that arrive above the view do not move what is being read. */
  set({ offset, rows, total }, fromTop) {
    const { scrollTop } = this.element;
    const [first] = this.#span(0);
    const anchor = scrollTop > 0 && this.at(first)?.id;
    this.#offset = offset;
    this.#rows = rows;
    this.total = Math.min(total, Math.floor(MAX_HEIGHT_PX / this.#height));
    this.#sheet.style.height = `${this.total * this.#height}px`;
    const now = this.indexOf(anchor);
    if (fromTop) this.element.scrollTop = 0;
    else if (now >= 0 && now !== first)
      this.element.scrollTop = scrollTop + (now - first) * this.#height;
    this.#draw();
  }

  /** Each drawn row's text, with the words that a search matched in it. */
  get matches() {
    return [...this.#drawn.values()].map((element) => [
      element.querySelector(".preview"),
      this.at(this.indexOf(element.id))?.matched,
    ]);
  }

  /** It also draws anew which rows are picked. */
  select(id = this.#selected) {
    this.#selected = id;
    this.#draw();
  }

  reveal(index) {
    const { scrollTop, clientHeight } = this.element;
    const top = index * this.#height;
    this.element.scrollTop = Math.min(top, Math.max(scrollTop, top + this.#height - clientHeight));
  }

  #span(spare) {
    const first = Math.floor(this.element.scrollTop / this.#height);
    return [Math.max(0, first - spare), Math.min(this.total, first + this.perScreen + 1 + spare)];
  }

  #draw() {
    const [first, end] = this.#span(DRAWN_SPARE_ROWS);
    const height = this.#height;
    const drawn = new Map();
    for (let index = first; index < end; index++) {
      const row = this.at(index);
      const signature = JSON.stringify(row ?? index);
      const element = this.#drawn.get(signature) ?? (row ? rowElement(row) : h("div.row.waiting"));
      element.style.top = `${index * height}px`;
      if (row) {
        element.ariaSelected = row.id === this.#selected;
        element.ariaChecked = element.querySelector("input").checked = this.#isPicked(row.id);
        Object.assign(element, { ariaPosInSet: index + 1, ariaSetSize: this.total });
      }
      drawn.set(signature, element);
    }
    for (const [signature, element] of this.#drawn) if (!drawn.has(signature)) element.remove();
    let next = this.#sheet.firstChild;
    for (const element of drawn.values()) {
      if (element === next) next = next.nextSibling;
      else this.#sheet.insertBefore(element, next);
    }
    this.#drawn = drawn;
    this.element.setAttribute("aria-activedescendant", this.#selected ?? "");
    this.#onDraw();
    const [near, far] = this.#span(SPARE_ROWS / 2);
    if (near < far && !(this.at(near) && this.at(far - 1))) this.#onNeed();
  }
}

function rowElement(row) {
  const box = h("input", { type: "checkbox", tabindex: -1, "aria-label": "Select" });
  return h(
    row.archived ? "div.row.archived" : "div.row",
    { id: row.id, role: "option" },
    h("label.pick", {}, box),
    rowText(row),
  );
}

function rowText(row) {
  return h(
    "a",
    { href: `#/memories/${row.id}`, tabindex: -1, draggable: "false" },
    h("p.preview", { dir: "auto" }, row.preview),
    h(
      "div.facts",
      {},
      row.pinned && h("span.pinned", { role: "img", "aria-label": "Pinned" }, icon("pin")),
      row.conflict && badge("conflict", "warn"),
      row.archived && (row.waits ? badge("waits", "warn") : badge("archived")),
      !row.archived && row.outdated_by && badge("outdated"),
      typeLabel(row.type),
      h("span.project", {}, row.project),
      spaceLabel(row.space),
      h(
        "span.tags",
        {},
        row.tags
          .slice(0, SHOWN_TAGS)
          .map((tag) => `#${tag}`)
          .join("  "),
      ),
      when(row.created_at),
    ),
  );
}
