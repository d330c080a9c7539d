// The first view: the list of memories, and the one that is open beside it.

import { call } from "../api.js";
import { catalog } from "../catalog.js";
import { coalesced, h, isWide, redraw } from "../dom.js";
import { count, memories, number } from "../format.js";
import { inTurn } from "../queue.js";
import { tab } from "../tab.js";
import { highlight } from "../text.js";
import { button, complain, empty, failed } from "../widgets.js";
import { openEditor } from "./editor.js";
import { filter, filterBar, isFiltered, isSearch, narrowing } from "./filters.js";
import { memoryPane } from "./memory.js";
import { Picks } from "./picks.js";
import { Rows } from "./rows.js";

const BUILT_IN_SPACES = 2;
const FIRST_STEPS =
  "Run `ygg install` and your agents will save what they learn, or bring notes in with `ygg import`.";

export const memoriesView = (signal) => new Memories(signal);

class Memories {
  #selected = null;
  #loadedFilter = null;
  #isCounted = false;
  /** Where the selection goes when the next rows arrive. */
  #wantedIndex = null;
  /** Where the selected row was, if it has left the list. */
  #gap = null;
  /** The memory that was just pinned or archived here, which may take it out of the list. */
  #changed = null;
  #total = 0;
  #blank = h("div.blank");

  constructor(signal) {
    this.signal = signal;
    this.load = coalesced(() => this.#load());
    this.bar = filterBar(signal, () => {
      this.picks.clear();
      const loading = this.load();
      inTurn(() => loading); // The next key is meant for the new list.
    });
    this.picks = new Picks({
      listed: () => this.#listedIds(),
      onDraw: () => this.rows.select(),
      onChanged: () => {
        this.rows.element.focus();
        return this.refresh();
      },
    });
    this.rows = new Rows({
      onNeed: this.load,
      onDraw: () => this.#markMatches(),
      isPicked: (id) => this.picks.ids.has(id),
    });
    this.pane = memoryPane({
      onFilter: (changes) => {
        this.bar.set(changes);
        if (!isWide()) location.hash = "#/memories";
      },
      onDeleted: (index) => this.#afterDelete(index),
      onChange: async (id, changing) => {
        this.#changed = id;
        try {
          await changing;
          await this.refresh();
        } finally {
          this.#changed = null;
        }
      },
      onDraw: () => this.#markMatches(),
      position: () => Math.ceil(this.#position),
    });
    this.bar.search.addEventListener("keydown", (event) => this.#onSearchKey(event));
    this.rows.element.addEventListener("click", (event) => this.#onRowClick(event));
    this.rows.element.addEventListener("scroll", () => (tab.top = this.rows.element.scrollTop));
    const add = button("New", () => openEditor(), {
      look: "primary",
      symbol: "plus",
      title: "New memory (n)",
    });
    const header = h("header", {}, h("div.bar", {}, this.bar.box, add), this.bar.chips);
    const list = h("section.list", {}, header, this.#blank, this.rows.element, this.picks.element);
    this.element = h("div.memories", {}, h("h1.unseen", {}, "Memories"), list, this.pane.element);
    const showSpaces = () =>
      list.classList.toggle("spaced", catalog.facets.space.length > BUILT_IN_SPACES);
    catalog.addEventListener("facets", showSpaces, { signal });
    showSpaces();
  }

  refresh() {
    this.#isCounted = false;
    return Promise.all([this.load(), this.pane.refresh()]);
  }

  show(id) {
    this.element.classList.toggle("reading", Boolean(id));
    if (id || isWide())
      this.#select(id ?? this.#selected ?? this.rows.at(this.rows.firstInView)?.id);
  }

  onKey({ key, target, repeat, shiftKey }) {
    const step = this.rows.perScreen - 1;
    const inList = target === this.rows.element;
    const moves = {
      ...{ j: 1, J: 1, k: -1, K: -1 },
      ...(!target.closest(".memory") && { ArrowDown: 1, ArrowUp: -1 }),
      ...(inList && { PageDown: step, PageUp: -step, End: Infinity, Home: -Infinity }),
    };
    if (Object.hasOwn(moves, key)) return this.#step(moves[key], shiftKey);
    if (key === "*") return this.picks.toggleAll();
    if (key === "Enter" && (inList || target === document.body)) this.#enter();
    else if (key === "Escape") this.#escape(target);
    else if (key === "x" && this.#selected) this.picks.toggle(this.#selected);
    else if (key === "/") {
      this.#toList();
      this.bar.search.select();
      this.bar.search.focus();
    } else return !repeat && this.#act(key === "Backspace" ? "Delete" : key);
    return true;
  }

  /** On the picked memories if they are in view, and else on the open one. */
  #act(key) {
    const isListShown = isWide() || !this.element.matches(".reading");
    return (
      (this.picks.ids.size > 0 && isListShown && this.picks.onKey(key)) || this.pane.onKey(key)
    );
  }

  /** Between two rows if the selection has left the list, or is far out of view. */
  get #position() {
    const index = this.#wantedIndex ?? this.rows.indexOf(this.#selected);
    return index < 0 ? (this.#gap ?? this.rows.firstInView) - 0.5 : index;
  }

  async #step(rows, isPicking) {
    const from = this.#selected;
    this.#moveTo((rows > 0 ? Math.floor : Math.ceil)(this.#position) + rows);
    if (this.#wantedIndex !== null) await this.load();
    if (isPicking && Math.abs(rows) > 1) await this.picks.extend(from, this.#selected);
    else if (isPicking) this.picks.add([from, this.#selected].filter(Boolean));
  }

  /** Each press undoes one thing: the open memory of a narrow window, the picks, the filters. */
  #escape(target) {
    if (!isWide() && this.element.matches(".reading")) this.#toList();
    else if (target.closest(".memory, select")) return this.rows.element.focus();
    else if (this.picks.ids.size) this.picks.clear();
    else if (filter.query) this.bar.set({ query: "" });
    else if (isFiltered() || filter.state) this.bar.clear();
    this.rows.element.focus();
  }

  #toList() {
    if (!isWide()) location.hash = "#/memories";
    this.show();
  }

  #onRowClick(event) {
    const { target, shiftKey } = event;
    const id = target.closest(".row")?.id;
    this.rows.element.focus();
    if (!id || !(shiftKey || target.closest(".pick"))) return;
    // A checkbox has changed already, and a browser would put that back.
    if (!target.matches("input")) event.preventDefault();
    const from = this.picks.anchor ?? this.#selected;
    if (shiftKey && from) inTurn(() => this.picks.extend(from, id)).catch(complain);
    else this.picks.toggle(id);
  }

  async #listedIds() {
    const asked = JSON.stringify(filter);
    const ids = isSearch()
      ? Array.from({ length: this.rows.total }, (_, index) => this.rows.at(index).id)
      : await call("list_ids", narrowing());
    return asked === JSON.stringify(filter) ? ids : [];
  }

  #markMatches() {
    const open = this.rows.at(this.rows.indexOf(this.#selected));
    highlight([...this.rows.matches, [this.pane.element.querySelector(".prose"), open?.matched]]);
  }

  #onSearchKey(event) {
    if (event.isComposing || !["ArrowDown", "Enter", "Escape"].includes(event.key)) return;
    event.preventDefault();
    event.stopPropagation();
    if (event.key === "Escape" && filter.query) return this.bar.set({ query: "" });
    this.rows.element.focus();
    if (event.key !== "Escape") inTurn(() => this.#moveTo(0));
  }

  #select(id = null) {
    this.#selected = id;
    this.#gap = null;
    this.rows.select(id);
    this.pane.show(id);
  }

  /** Moving through the list adds nothing to the browser's history. */
  #moveTo(wanted) {
    const index = Math.max(0, Math.min(wanted, this.rows.total - 1));
    const row = this.rows.at(index);
    this.rows.reveal(index);
    this.#wantedIndex = row || !this.rows.total ? null : index;
    if (this.#wantedIndex !== null) return;
    this.#select(row?.id);
    if (isWide() || this.element.matches(".reading")) {
      history.replaceState(null, "", row ? `#/memories/${row.id}` : "#/memories");
    }
    if (!row) this.element.classList.remove("reading");
  }

  #enter() {
    if (!this.#selected) return;
    location.hash = `#/memories/${this.#selected}`;
    this.show(this.#selected);
    this.pane.element.focus();
  }

  #afterDelete(index) {
    history.replaceState(null, "", "#/memories");
    this.element.classList.remove("reading");
    this.#select(null);
    this.#wantedIndex = isWide() ? index : null;
    this.rows.element.focus();
    return this.refresh();
  }

  async #load() {
    if (this.signal.aborted) return;
    const asked = JSON.stringify(filter);
    const fromTop = asked !== this.#loadedFilter;
    const with_total = fromTop || !this.#isCounted;
    this.#isCounted = true;
    const wanted = this.rows.wanted(fromTop);
    let found;
    try {
      found = await call("memories", {
        query: filter.query,
        ...narrowing(),
        ...wanted,
        with_total,
      });
    } catch (error) {
      this.#isCounted = false;
      this.rows.set({ offset: 0, rows: [], total: 0 }, true);
      redraw(this.picks.summary, "", String);
      return redraw(this.#blank, error.message, () => failed(error, () => this.refresh()));
    }
    if (this.signal.aborted || asked !== JSON.stringify(filter)) return;
    const isRefiltered = fromTop && this.#loadedFilter !== null;
    this.#loadedFilter = asked;
    // An older count must not promise rows that are gone, or they would be asked for without end.
    const isLastPage = found.rows.length < wanted.limit;
    this.#total = isLastPage ? found.offset + found.rows.length : (found.total ?? this.#total);
    const was = this.rows.indexOf(this.#selected);
    const top = fromTop && !isRefiltered ? tab.top : 0;
    this.rows.set({ ...found, total: this.#total }, fromTop);
    if (top) this.rows.element.scrollTop = top;
    if (fromTop) this.#gap = null;
    else this.#keepPlace(was, found);
    this.#describe(found);
    if (isWide() && (isRefiltered || !this.#selected)) this.#wantedIndex ??= this.rows.firstWhole;
    if (this.#wantedIndex !== null) this.#moveTo(this.#wantedIndex);
  }

  /** What a person archives gives way to the next row. What left unasked stays open. */
  #keepPlace(was, { offset, rows }) {
    const isInReach = was >= offset && was <= offset + rows.length;
    if (!isInReach || this.rows.indexOf(this.#selected) >= 0) return;
    if (this.#changed === this.#selected) this.#wantedIndex = was;
    else this.#gap = was;
  }

  #describe({ is_cut }) {
    const total = this.#total;
    const kept =
      total > this.rows.total ? `; the newest ${number(this.rows.total)} are listed` : "";
    const matches = is_cut ? `The best ${total} matches` : count(total, "match", "matches");
    const summary = isSearch() ? matches : memories(total) + kept;
    redraw(this.picks.summary, summary, String);
    redraw(this.#blank, [total > 0, isFiltered(), filter.state], () => !total && this.#nothing());
  }

  #nothing() {
    if (!isFiltered()) {
      return empty(
        "memories",
        "No memories yet",
        FIRST_STEPS,
        button("Write one", () => openEditor()),
      );
    }
    const widen = !filter.state && button("Include archived", () => this.bar.set({ state: "all" }));
    const actions = h("div.actions", {}, widen, button("Clear filters", this.bar.clear));
    return empty("search", "Nothing matches", "Try other words, or fewer filters.", actions);
  }
}
