// The search box and the filters above the list.

import { catalog, recount } from "../catalog.js";
import { h, redraw } from "../dom.js";
import { number, typeName } from "../format.js";
import { icon } from "../icons.js";
import { PRIVATE_INPUT } from "../widgets.js";

const UNFILTERED = { query: "", project: null, type: null, tag: null, space: null, state: null };
const MENUS = { project: "Project", type: "Type", tag: "Tag", space: "Space", state: "State" };
const STATES = { pinned: "Only pinned", archived: "Only archived", all: "With archived" };

/** Outlives the view, so that a visit to another one loses nothing. */
export const filter = { ...UNFILTERED };
export const isFiltered = () =>
  Boolean(
    filter.query.trim() || filter.project || filter.type || filter.tag || filter.space || only(),
  );
export const includesArchived = () => ["archived", "all"].includes(filter.state);
export const filterArguments = () => ({ ...filter, archived: includesArchived(), only: only() });
const only = () => (filter.state === "all" ? null : filter.state);

export function filterBar(signal, onChange) {
  const search = h("input", {
    type: "search",
    placeholder: "Search memories",
    "aria-label": "Search memories",
    oninput: () => set({ query: search.value }),
    ...PRIVATE_INPUT,
  });
  const menus = Object.keys(MENUS).map((facet) => {
    const onchange = () => set({ [facet]: select.value || null });
    const select = h("select", { "aria-label": MENUS[facet], onchange });
    const label = h("span", { "aria-hidden": "true" });
    return { facet, select, label, element: h("div.chip.menu", {}, label, select) };
  });

  function set(changes) {
    Object.assign(filter, changes);
    if (catalog.includesArchived !== includesArchived()) {
      catalog.includesArchived = includesArchived();
      recount();
    }
    draw();
    onChange();
  }

  function draw() {
    if (search.value !== filter.query) search.value = filter.query;
    for (const { facet, select, label, element } of menus) {
      const chosen = filter[facet];
      const counted = catalog.facets[facet] ?? Object.keys(STATES).map((state) => [state]);
      redraw(select, [facet, chosen, counted], options);
      label.textContent = chosen ? nameIn(facet, chosen) : MENUS[facet];
      element.classList.toggle("chosen", Boolean(chosen));
    }
  }

  catalog.addEventListener("facets", draw, { signal });
  draw();
  return {
    search,
    set,
    clear: () => set(UNFILTERED),
    box: h("label.search", {}, icon("search"), search, h("kbd", { "aria-hidden": "true" }, "/")),
    chips: h(
      "div.chips",
      {},
      menus.map(({ element }) => element),
    ),
  };
}

const nameIn = (facet, name) =>
  ({ type: typeName(name), tag: `#${name}`, state: STATES[name] })[facet] ?? name;

function options([facet, chosen, counted]) {
  const isListed = !chosen || counted.some(([name]) => name === chosen);
  const listed = (isListed ? counted : [[chosen], ...counted]).map(([name, total]) => {
    const text = nameIn(facet, name) + (total ? ` (${number(total)})` : "");
    return h("option", { value: name, selected: name === chosen }, text);
  });
  return [h("option", { value: "" }, facet === "state" ? "Not archived" : `Any ${facet}`), listed];
}
