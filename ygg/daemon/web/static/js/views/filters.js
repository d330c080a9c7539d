// The search box and the filters above the list.

import { call } from "../api.js";
import { RECOUNT_REST, catalog, spaceName } from "../catalog.js";
import { coalesced, h, redraw } from "../dom.js";
import { number, typeName } from "../format.js";
import { tab } from "../tab.js";
import { searchBox } from "../widgets.js";

const UNFILTERED = { query: "", project: null, type: null, tag: null, space: null, state: null };
const MENUS = { project: "Project", type: "Type", tag: "Tag", space: "Space", state: "State" };
const STATES = { pinned: "Only pinned", archived: "Only archived", all: "With archived" };

/** Outlives the view, so that a visit to another one loses nothing. */
export const filter = { ...UNFILTERED };
export const resetFilter = (kept) => Object.assign(filter, UNFILTERED, kept);
export const isSearch = () => Boolean(filter.query.trim());
export const isFiltered = () =>
  Boolean(isSearch() || filter.project || filter.type || filter.tag || filter.space || only());
export const includesArchived = () => ["archived", "all"].includes(filter.state);
const only = () => (filter.state === "all" ? null : filter.state);

/** All but the search, as the daemon takes it. */
export function narrowing() {
  const { project, type, tag, space } = filter;
  return { project, type, tag, space, archived: includesArchived(), only: only() };
}

const isNarrowed = () => Object.values(narrowing()).some(Boolean);
const keep = coalesced(() => call("keep_filter", { tab: tab.id, filter }).catch(() => {}));

export function filterBar(signal, onChange) {
  const { search, box } = searchBox("Search memories", (query) => set({ query }));
  const menus = Object.keys(MENUS).map((facet) => {
    const onchange = () => set({ [facet]: select.value || null });
    const select = h("select", { "aria-label": MENUS[facet], onchange });
    const label = h("span", { "aria-hidden": "true" });
    return { facet, select, label, element: h("div.chip.menu", {}, label, select) };
  });
  let counted = null;

  const recount = coalesced(async () => {
    if (signal.aborted || !isNarrowed()) return;
    const asked = narrowing();
    const facets = await call("facets", asked).catch(() => null);
    counted = facets && { asked: JSON.stringify(asked), facets };
    draw();
  }, RECOUNT_REST);

  function set(changes) {
    Object.assign(filter, changes);
    if (Object.keys(changes).join() !== "query") recount();
    keep();
    draw();
    onChange();
  }

  /** A search has only its best matches, so no count would be true beside it. */
  function draw() {
    if (search.value !== filter.query) search.value = filter.query;
    const facets = (isNarrowed() && counted?.facets) || catalog.facets;
    const isCurrent = !isNarrowed() || counted?.asked === JSON.stringify(narrowing());
    for (const { facet, select, label, element } of menus) {
      const chosen = filter[facet];
      const listed = facets[facet] ?? Object.keys(STATES).map((state) => [state]);
      redraw(select, [facet, chosen, listed, isCurrent && !isSearch()], options);
      label.textContent = chosen ? nameIn(facet, chosen) : MENUS[facet];
      element.classList.toggle("chosen", Boolean(chosen));
    }
  }

  function onFacets() {
    if (filter.space && !spaceName(filter.space)) return set({ space: null }); // It was left.
    recount();
    draw();
  }

  catalog.addEventListener("facets", onFacets, { signal });
  recount();
  draw();
  const chips = menus.map(({ element }) => element);
  return { search, box, set, clear: () => set(UNFILTERED), chips: h("div.chips", {}, chips) };
}

const nameIn = (facet, name) =>
  ({
    type: typeName(name),
    tag: `#${name}`,
    state: STATES[name],
    space: spaceName(name) ?? "Space",
  })[facet] ?? name;

function options([facet, chosen, counted, hasCounts]) {
  const isListed = !chosen || counted.some(([name]) => name === chosen);
  const listed = (isListed ? counted : [[chosen, 0], ...counted]).map(([name, total]) => {
    const text = nameIn(facet, name) + (hasCounts && total >= 0 ? ` (${number(total)})` : "");
    return h("option", { value: name, selected: name === chosen }, text);
  });
  return [h("option", { value: "" }, facet === "state" ? "Not archived" : `Any ${facet}`), listed];
}
