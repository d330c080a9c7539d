// Picking several memories, and the bar that acts on them. What is picked is a set of ids, so a
// memory that arrives later is never among them.

import { fill, h } from "../dom.js";
import { number } from "../format.js";
import { inTurn } from "../queue.js";
import { button, complain } from "../widgets.js";
import { change, erase, move, retag } from "./changing.js";
import { filter, includesArchived } from "./filters.js";

export class Picks {
  ids = new Set();
  /** Where a range starts. */
  anchor = null;
  summary = h("p.summary", { role: "status" });
  #isAll = false;
  #bar = h("div.picked", { role: "toolbar", "aria-label": "Selected memories" });
  #box = h("input", { type: "checkbox", id: "pick-all", title: "Select all (*)" });
  #listed;
  #onDraw;
  #onChanged;

  /** `listed` gives the ids of the whole list, in order. */
  constructor({ listed, onDraw, onChanged }) {
    [this.#listed, this.#onDraw, this.#onChanged] = [listed, onDraw, onChanged];
    this.#box.addEventListener("click", () => inTurn(() => this.toggleAll()).catch(complain));
    const label = h("label", { for: "pick-all" }, "Select all");
    const all = h("div.all", {}, h("label.pick", {}, this.#box), this.summary, label);
    this.element = h("footer", {}, this.#bar, all);
  }

  toggle(id) {
    if (!this.ids.delete(id)) this.ids.add(id);
    this.anchor = id;
    this.#draw();
  }

  add(ids, isAll = false) {
    for (const id of ids) this.ids.add(id);
    this.#draw(isAll);
  }

  async extend(from, to) {
    const ids = await this.#listed();
    const ends = [ids.indexOf(from), ids.indexOf(to)].filter((index) => index >= 0);
    if (ends.length) this.add(ids.slice(Math.min(...ends), Math.max(...ends) + 1));
  }

  async toggleAll() {
    if (this.#isAll) this.clear();
    else this.add(await this.#listed(), true);
  }

  clear() {
    this.ids = new Set();
    this.anchor = null;
    this.#draw();
  }

  /** The actions, by their keys. */
  get #actions() {
    const flag = (name) => (ids) => change(name, ids);
    const [isArchived, isPinned] = [filter.state === "archived", filter.state === "pinned"];
    return [
      !isArchived && ["Archive", "a", flag("archive")],
      includesArchived() && ["Unarchive", isArchived && "a", flag("unarchive")],
      !isPinned && ["Pin", "p", flag("pin")],
      ["Unpin", isPinned && "p", flag("unpin")],
      ["Tags…", "t", (ids) => retag(ids, filter.tag)],
      ["Move…", "m", move],
      ["Delete…", "Delete", erase],
    ].filter(Boolean);
  }

  onKey(pressed) {
    const found = this.#actions.find(([, key]) => key === pressed);
    return found && this.#act(found[2]);
  }

  async #act(action) {
    if (!this.ids.size || !(await action([...this.ids]))) return;
    this.clear();
    await this.#onChanged();
  }

  #draw(isAll = false) {
    const { size } = this.ids;
    this.#isAll = isAll && size > 0;
    Object.assign(this.#box, { checked: this.#isAll, indeterminate: size > 0 && !this.#isAll });
    const tool = ([label, key, action]) =>
      button(label, () => inTurn(() => this.#act(action)), {
        look: "plain.small",
        title: key && `${label.replace("…", "")} (${key})`,
      });
    const close = { look: "ghost.bare", symbol: "close", title: "Clear the selection (Esc)" };
    fill(
      this.#bar,
      size > 0 && [
        h("strong", { role: "status" }, `${number(size)} selected`),
        button("Clear the selection", () => this.clear(), close),
        h("div.actions", {}, this.#actions.map(tool)),
      ],
    );
    this.#onDraw();
  }
}
