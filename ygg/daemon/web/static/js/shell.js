// The frame around the views: navigation, the state of the connection, and the keyboard.
//
// A view is `{element, refresh, show?, onKey?}`. It is dropped when it is left, and its text with it.
// The address holds only a view's name, an id and a number, since the browser keeps addresses.

import { lock } from "./api.js";
import { catalog, recount } from "./catalog.js";
import { fill, h, redraw } from "./dom.js";
import { number, when } from "./format.js";
import { icon } from "./icons.js";
import { connect, live } from "./live.js";
import { inTurn, isWaiting } from "./queue.js";
import { activityView } from "./views/activity.js";
import { agentView } from "./views/agent.js";
import { backupsView } from "./views/backups.js";
import { decisions, undoLast } from "./views/decisions.js";
import { openEditor } from "./views/editor.js";
import { machinesView, overallStanding } from "./views/machines.js";
import { memoriesView } from "./views/memories.js";
import { reviewView } from "./views/review.js";
import { spacesView } from "./views/spaces.js";
import { button, complain, dismissFailure, inform, notice } from "./widgets.js";

const VIEWS = {
  memories: { title: "Memories", open: memoriesView },
  activity: { title: "Activity", open: activityView },
  review: { title: "Review", open: reviewView },
  machines: { title: "Machines", open: machinesView },
  agent: { title: "Agent view", open: agentView },
  spaces: { title: "Spaces", open: spacesView },
  backups: { title: "Backups", open: backupsView },
};
const SHORTCUTS = [
  ["/", "Search"],
  ["↓ ↑ j k", "Next and previous memory"],
  ["n", "New memory"],
  ["e", "Edit"],
  ["p", "Pin or unpin"],
  ["a", "Archive or unarchive"],
  ["t", "Change tags"],
  ["m", "Move to a project"],
  ["Delete", "Delete, after asking"],
  ["z", "Undo"],
  ["x", "Select, to change several at once"],
  ["Shift ↓ ↑", "Select a range"],
  ["*", "Select all that match"],
  ["Ctrl Enter", "Save, in the editor"],
  ["1 2 3 4 5 6 7", "Go to a view"],
  ["Esc", "Go back, or clear the selection or filters"],
];
// These wait for a save that is under way. One that leads to typing must not.
const WAITING_KEY =
  /^([jkJKxeaptmz*1-9]|Delete|Backspace|(Arrow|Page)(Up|Down)|Home|End|Enter|Escape)$/;
const LOST = "The daemon does not answer, so this page may be out of date. Run `ygg ui` again.";

/** Returns the function that takes it down again. */
export function openShell(holder) {
  const lifetime = new AbortController();
  const on = (target, type, handler) =>
    target.addEventListener(type, handler, { signal: lifetime.signal });
  const [links, standing, banner, stage] = [
    h("div.links"),
    h("div.standing"),
    h("div.banner"),
    h("main"),
  ];
  let current = null;
  let isStale = false;

  function route() {
    const [, wanted, id, part] = location.hash.split("/");
    const name = Object.hasOwn(VIEWS, wanted ?? "") ? wanted : "memories";
    if (current?.name !== name) {
      current?.lifetime.abort();
      dismissFailure();
      const own = new AbortController();
      current = { name, lifetime: own, view: VIEWS[name].open(own.signal) };
      fill(stage, current.view.element);
      document.title = `${VIEWS[name].title} · ygg`;
      current.view.refresh();
      drawFrame();
    }
    current.view.show?.(id, part);
  }

  function drawFrame() {
    redraw(links, [current.name, catalog.facets.conflicts + catalog.facets.waiting], navigation);
    redraw(standing, overallStanding(), ({ tone, text, at }) => [
      h(`i.dot.${tone}`),
      h("span", {}, text, at && h("small", {}, " as of ", when(at))),
    ]);
    redraw(
      banner,
      live.isLost,
      (isLost) => isLost && notice("warn", LOST, button("Retry", connect)),
    );
  }

  function refresh() {
    isStale = document.hidden;
    if (isStale) return;
    current.view.refresh();
    recount();
  }

  on(window, "hashchange", route);
  on(live, "store", refresh);
  on(decisions, "undone", refresh);
  on(live, "standing", drawFrame);
  on(catalog, "facets", drawFrame);
  on(document, "visibilitychange", () => isStale && refresh());
  on(document, "keydown", (event) => {
    if (!isShortcut(event)) return;
    if (event.key === "/" && !current.view.element.querySelector(".search")) {
      location.hash = "#/memories";
      route();
    }
    if (!mustWait(event)) return void onKey(event, current.view);
    if (isWaiting()) event.preventDefault();
    inTurn(() => onKey(event, current.view)).catch(complain);
  });
  fill(holder, h("div.shell", {}, sidebar(links, standing), h("div.stage", {}, banner, stage)));
  route();
  return () => [lifetime, current.lifetime].forEach((each) => each.abort());
}

function navigation([currentName, urgent]) {
  return Object.entries(VIEWS).map(([name, { title }]) =>
    h(
      "a",
      { href: `#/${name}`, "data-key": name, "aria-current": name === currentName && "page" },
      icon(name),
      h("span", {}, title),
      name === "review" &&
        urgent > 0 &&
        h("b", { title: "Conflicts and approvals" }, number(urgent)),
    ),
  );
}

function sidebar(links, standing) {
  const { machine, namespace } = catalog.visitor;
  const tools = [
    button("Keyboard shortcuts", showShortcuts, {
      look: "ghost.bare",
      symbol: "keyboard",
      title: "Shortcuts (?)",
    }),
    button("Lock this page", lock, { look: "ghost.bare", symbol: "lock", title: "Lock this page" }),
  ];
  const name = h("strong", {}, machine, namespace && ` · ${namespace}`);
  return h(
    "nav",
    { "aria-label": "Views" },
    h("div.brand", {}, h("img", { src: "/ui/static/tree.svg", alt: "" }), "ygg"),
    links,
    h("footer", {}, name, standing, h("div.tools", {}, tools)),
  );
}

/** Escape leaves a menu at once. If it waited, the menu would swallow the keys that follow it. */
function mustWait({ key, target }) {
  const pressesControl = key === "Enter" && target.matches("a, button, input");
  return WAITING_KEY.test(key) && !pressesControl && !target.matches("select");
}

function isShortcut({ key, ctrlKey, metaKey, altKey, shiftKey, target }) {
  if (altKey || ((ctrlKey || metaKey) && (key !== "z" || shiftKey))) return false;
  const typing = key === "Escape" ? "textarea" : "textarea, select";
  const isTyping = target.closest(`input:not([type=checkbox]), ${typing}`);
  return !isTyping && !document.querySelector("dialog");
}

/** A view gives false for a key that is not its own, and a promise for one that takes time. */
function onKey(event, view) {
  const numbered = Object.keys(VIEWS)[Number(event.key) - 1];
  const global = { z: () => event.repeat || undoLast(), n: openEditor, "?": showShortcuts };
  const doing = view.onKey?.(event);
  const own = !doing && Object.hasOwn(global, event.key) && global[event.key];
  if (doing || own) event.preventDefault();
  else if (numbered) location.hash = `#/${numbered}`;
  return own ? own() : doing;
}

function showShortcuts() {
  const rows = SHORTCUTS.map(([keys, meaning]) => [
    h("dt", {}, meaning),
    h(
      "dd",
      {},
      keys.split(" ").map((key) => h("kbd", {}, key)),
    ),
  ]);
  inform("Keyboard", h("dl.shortcuts", {}, rows));
}
