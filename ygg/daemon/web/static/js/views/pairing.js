// Linking with another machine: showing a code, entering one, or by ssh.

import { call } from "../api.js";
import { coalesced, fill, h, redraw } from "../dom.js";
import { sentence } from "../format.js";
import { live } from "../live.js";
import { button, command, copy, field, words } from "../widgets.js";
import { enterCode } from "./joining.js";
import { contents } from "./holdings.js";

// Counting reads the whole store.
const RECOUNT_REST = 4;
const START = "Then enter it on the other machine: on its page, or with `ygg link CODE`.";
const BY_SSH =
  "This needs no code and no open port. The page runs no commands, so type it in a terminal.";

export function pairing(signal) {
  const ssh = h(
    "div.card.padded.ssh",
    {},
    h("h3", {}, "Or link by ssh"),
    h("p.hint", {}, BY_SSH),
    command("ygg link --ssh HOST"),
  );
  return h("div.pairing", {}, showCode(signal), enterCode(signal), ssh);
}

function showCode(signal) {
  const body = h("div.stack");
  const grant = grantChoice(signal);
  let shown = null;
  let joined = null;

  function rest(advice, label = "Show a code") {
    shown?.abort();
    shown = joined = null;
    fill(body, grant.element, h("p", {}, words(advice)), button(label, invite, { key: "code" }));
  }

  const invite = async () => display(await call("invite", { spaces: [grant.chosen()] }));

  async function display(issued) {
    if (signal.aborted) return;
    const own = (shown = new AbortController());
    const expire = () => rest("The code has expired.", "Show a new code");
    const cancel = () => call("cancel_code", { code: issued.code });
    fill(body, codes(issued, own.signal, expire, cancel));
    const ending = await call("code_ending", {}, own.signal).catch(() => null);
    if (own.signal.aborted) return;
    if (!ending) return rest("The daemon did not say what became of the code.", "Show a new code");
    if (!ending.linked) {
      await cancel().catch(() => {}); // Wrong words spend only the words, and not the long code.
      return rest(sentence(ending.message), "Show a new code");
    }
    const name = ending.message.replace("linked with ", "");
    rest(`${name} is now linked.`, "Show another code");
    joined = name;
    dropIfUnlinked();
  }

  /** Pushes can be older than the link, or miss a short one, so the daemon has the last word. */
  const dropIfUnlinked = coalesced(async () => {
    const name = joined;
    const isAmong = (peers) => peers.some((peer) => peer.name === name);
    if (!name || isAmong(live.peers)) return;
    const peers = await call("peers").catch(() => null);
    if (peers && joined === name && !isAmong(peers)) rest(START);
  });

  live.addEventListener("standing", dropIfUnlinked, { signal });
  signal.addEventListener("abort", () => shown?.abort());
  rest(START);
  // One that was shown before a reload, or a visit to another view, still works.
  call("open_code").then(
    (issued) => issued && !shown && display(issued),
    () => {},
  );
  return h("div.card.padded", {}, h("h3", {}, "Show a code here"), body);
}

/** The space that a code grants, and what is in it. */
function grantChoice(signal) {
  const select = h("select", { onchange: () => describe() });
  const holds = h("p");
  let spaces = [];
  const chosen = () => select.value || "shared";

  function describe() {
    const space = spaces.find(({ id }) => id === chosen());
    fill(holds, space && `Whoever uses the code gets ${contents(space)[1]}.`);
  }

  const refresh = coalesced(async () => {
    const [was, found] = [chosen(), await call("spaces").catch(() => [])];
    spaces = found.filter(({ id }) => id !== "local");
    const option = ([value, name]) => h("option", { value, selected: value === was }, name);
    redraw(
      select,
      spaces.map(({ id, name }) => [id, name]),
      (listed) => listed.map(option),
    );
    describe();
  }, RECOUNT_REST);
  live.addEventListener("store", refresh, { signal });
  refresh();
  return { element: [field("It grants the space", select), holds], chosen };
}

function codes({ code, words: short, address, spaces, seconds_left }, signal, onExpiry, cancel) {
  const endsAt = Date.now() + seconds_left * 1000;
  const clock = h("span", { role: "timer" });
  const meter = h("progress", { max: seconds_left, "aria-label": "Time left" });
  const tick = () => {
    const left = Math.floor((endsAt - Date.now()) / 1000);
    if (left <= 0) return onExpiry();
    meter.value = left;
    clock.textContent = `Works once, for ${Math.floor(left / 60)}:${String(left % 60).padStart(2, "0")}`;
  };
  const timer = setInterval(tick, 1000);
  signal.addEventListener("abort", () => clearInterval(timer));
  tick();
  const copyButton = button("Copy", () => copy(code, "the code"), { symbol: "copy", key: "code" });
  return [
    h("strong.short-code", {}, short),
    h(
      "p",
      {},
      `Grants ${spaces.join(", ")}. From another network, give the address ${address} too, or paste this:`,
    ),
    h("code.code", {}, code),
    meter,
    h("div.spread", {}, clock, h("div.actions", {}, button("Cancel", cancel), copyButton)),
  ];
}
