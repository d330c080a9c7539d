// The machines that are not linked with this one directly, and cutting a lost one off.

import { call } from "../api.js";
import { coalesced, h, redraw } from "../dom.js";
import { exact } from "../format.js";
import { icon } from "../icons.js";
import { live } from "../live.js";
import { badge, button, confirmed, group, inform, notice } from "../widgets.js";

// Listing them asks the peers.
const REST = 4;
const OWN_KEY = "This machine’s key was revoked. `ygg link --new-identity` makes a new one.";

export function otherMachines(signal) {
  const element = h("div.group");
  const refresh = coalesced(async () => {
    // The list of linked machines says why the link does not answer.
    if (signal.aborted) return;
    const machines = await call("machines").catch(() => []);
    redraw(element, [machines, live.peers.map((each) => each.fingerprint)], draw);
  }, REST);
  return { element, refresh };
}

function draw([machines, linked]) {
  const isListed = (each) => each.direct || linked.includes(each.fingerprint);
  const others = machines.filter((each) => !each.is_this && (!isListed(each) || each.revoked));
  return [
    machines.some((each) => each.is_this && each.revoked) && notice("bad", OWN_KEY),
    others.length > 0 &&
      group(
        "Other machines",
        h(
          "div.card",
          {},
          others.map((each) => row(each, machines)),
        ),
      ),
  ];
}

function row(machine, machines) {
  const { name, fingerprint, revoked, through, meets, spaces } = machine;
  const unaware = machines
    .filter((each) => each.unheard.includes(fingerprint))
    .map((each) => each.name);
  const ways = [through.length && `through ${through.join(", ")}`, meets && "directly"];
  const state = ways.filter(Boolean).join(", or ") || "unlinked";
  return h(
    "div.peer",
    {},
    icon("machines"),
    h(
      "div",
      {},
      h("h3", {}, name, revoked ? badge("revoked", "warn") : badge(state)),
      h("p.hint", {}, [shortKey(fingerprint), spaces.join(", ")].filter(Boolean).join(" · ")),
    ),
    !revoked && revokeButton(machine),
    unaware.length > 0 && notice("warn", `Not yet known to refuse it: ${unaware.join(", ")}.`),
  );
}

const shortKey = (fingerprint) => fingerprint.slice(0, 12);

export function revokeButton({ name, fingerprint, last_contact }) {
  async function revoke() {
    const heard = last_contact ? `, last heard ${exact(last_contact)}` : "";
    const consequence = [
      `This is for a lost machine. Every machine that hears of it refuses ${name} ` +
        `(${shortKey(fingerprint)}${heard}), even with a new code.`,
      "It keeps the memories that it has. This cannot be undone.",
    ];
    if (await confirmed(`Revoke ${name}?`, consequence, "Revoke"))
      inform(`Revoked ${name}`, await call("revoke", { name: fingerprint }));
  }
  return button("Revoke", revoke, { look: "ghost", key: `revoke ${fingerprint}` });
}
