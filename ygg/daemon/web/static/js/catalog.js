// What the views share: who is looking, and the projects, types, tags and spaces in use.

import { call } from "./api.js";
import { coalesced } from "./dom.js";

// Counting reads the whole store, so during a long import it gets a fifth of the time at most.
export const RECOUNT_REST = 4;
const NOTHING = { project: [], type: [], tag: [], space: [], conflicts: 0, waiting: 0 };

/** Fires `facets`. Each is a list of `[value, count]`; a space has its name as a third. */
export const catalog = Object.assign(new EventTarget(), { visitor: {}, facets: NOTHING });

export const names = (facet) => catalog.facets[facet].map(([name]) => name);
export const spaceName = (id) => catalog.facets.space.find(([each]) => each === id)?.[2];

export const recount = coalesced(async () => {
  try {
    catalog.facets = await call("facets");
    catalog.dispatchEvent(new Event("facets"));
  } catch {
    // The view's own call fails too, and says why.
  }
}, RECOUNT_REST);

export function forget() {
  Object.assign(catalog, { visitor: {}, facets: NOTHING });
}
