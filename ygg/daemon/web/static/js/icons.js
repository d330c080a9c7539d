// Line icons on a grid of 20.

import { svg } from "./dom.js";

const ring = (x, y, r) => `M${x - r} ${y}a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;

const PATHS = {
  activity: "M2.5 10h3.2l2.1-5.5 4.2 11 2.2-5.5h3.3",
  agent: `M2 10s3-5.5 8-5.5 8 5.5 8 5.5-3 5.5-8 5.5S2 10 2 10z${ring(10, 10, 2.3)}`,
  alert: "M10 3.2l7.5 13.3h-15zM10 8.2v3.8M10 14.2v.1",
  archive: "M3 4h14v3.5H3zM4.3 7.5V16h11.4V7.5M8.2 10.8h3.6",
  back: "M12 4.5L6.5 10l5.5 5.5",
  backups: "M3.4 8.2A6.9 6.9 0 1 1 3.6 12.5M3 4.3v4h4M10 6.5V10l2.5 1.6",
  chat: "M3 4h14v9.5H9L5.5 16.5v-3H3z",
  check: "M4 10.5l4 4 8-9",
  close: "M5 5l10 10M15 5L5 15",
  copy: "M7.5 7.5h9v9h-9zM12.5 5V3.5h-9v9H5",
  edit: "M3.5 16.5l.8-3.6 9.2-9.2 2.8 2.8-9.2 9.2zM11.6 5.6l2.8 2.8",
  folder: "M2.5 4.5h5l1.8 2h8.2v9h-15z",
  keyboard: "M2.5 5.5h15v9h-15zM6 8.5h.1M10 8.5h.1M14 8.5h.1M7 11.7h6",
  lock: "M4.5 9h11v8h-11zM7 9V6.3a3 3 0 0 1 6 0V9",
  machines: "M4 4.5h12v8.5H4zM2 16h16",
  memories: "M10 3l7.5 3.8L10 10.6 2.5 6.8zM2.5 10.2L10 14l7.5-3.8M2.5 13.6L10 17.4l7.5-3.8",
  pin: "M6.5 3h7M7.8 3v5L5 11.8h10L12.2 8V3M10 11.8v5.7",
  plus: "M10 4v12M4 10h12",
  repository: `${ring(6, 4.5, 1.8)}${ring(6, 15.5, 1.8)}${ring(14, 6.5, 1.8)}M6 6.3v7.4M14 8.3c0 3.5-8 1.7-8 5`,
  review: `${ring(10, 10, 7.3)}M6.8 10.2l2.2 2.2 4.2-4.7`,
  search: `${ring(9, 9, 5.5)}M13.2 13.2L17 17`,
  spaces: `${ring(7.3, 10, 5)}${ring(12.7, 10, 5)}`,
  sync: "M3.5 9a6.6 6.6 0 0 1 12-2.7M16 3v3.7h-3.7M16.5 11a6.6 6.6 0 0 1-12 2.7M4 17v-3.7h3.7",
  token: `${ring(6.5, 13.5, 3.3)}M9 11l7.5-7.5M13.5 6.5l2.3 2.3`,
  trash: "M3.5 5.5h13M7.8 5.5V3.3h4.4v2.2M5.2 5.5l.7 11.2h8.2l.7-11.2M8.5 9v4.5M11.5 9v4.5",
  undo: "M7 4L3.5 7.5 7 11M3.5 7.5H12a4.2 4.2 0 0 1 0 8.5H8",
};

export function icon(name) {
  const attributes = { class: "icon", viewBox: "0 0 20 20", "aria-hidden": "true" };
  return svg("svg", attributes, svg("path", { d: PATHS[name] }));
}
