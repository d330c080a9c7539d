// Entering another machine's code. It asks before memories go there, and before many are deleted.

import { call } from "../api.js";
import { fill, h } from "../dom.js";
import { memories, number } from "../format.js";
import { live } from "../live.js";
import {
  PRIVATE_INPUT,
  confirmed,
  errorNotice,
  field,
  notice,
  terms,
  toast,
  whileBusy,
} from "../widgets.js";
import { contents } from "./holdings.js";

const LISTED_LOSSES = 40;

export function enterCode(signal) {
  const code = h("input", {
    placeholder: "7-maple-otter-quilt, or ygg://…",
    required: true,
    ...PRIVATE_INPUT,
  });
  const host = h("input", { placeholder: "HOST:PORT", ...PRIVATE_INPUT });
  const problem = h("div");
  const submit = h("button.button.plain", { type: "submit" }, "Link");
  let awaited = null;

  async function link() {
    const given = { code: code.value, host: host.value.trim() };
    clear();
    try {
      if (!(await maySend(await call("offer", given)))) return;
      const peer = await settled(await call("join", { ...given, ask: true }));
      if (code.value === given.code) code.value = "";
      if (!peer) return toast("Nothing was linked or deleted. The code is spent.");
      const { name, received, sent, error, in_sync } = peer;
      if (in_sync) return toast(`Linked with ${name}: received ${received}, sent ${sent}`);
      fill(
        problem,
        notice("warn", `${name} is linked, but not in sync yet: ${error ?? "syncing"}.`),
      );
      awaited = peer.fingerprint;
    } catch (error) {
      fill(problem, errorNotice(error));
    }
  }

  function clear() {
    awaited = null;
    fill(problem);
  }

  function onPeers() {
    if (awaited && !live.peers.some((peer) => peer.fingerprint === awaited && !peer.in_sync))
      clear();
  }

  function onsubmit(event) {
    event.preventDefault();
    whileBusy(submit, link);
  }

  live.addEventListener("standing", onPeers, { signal });
  return h(
    "form.card.padded",
    { onsubmit, oninput: clear, autocomplete: "off" },
    h("h3", {}, "Or enter one"),
    field("The code that the other machine shows", code),
    h("div.spread", {}, field("Its address", host, "for words from another network"), submit),
    problem,
  );
}

async function maySend(offer) {
  const held = await call("spaces");
  const going = held.filter((space) => space.memories && offer.some(({ id }) => id === space.id));
  const consequence = [
    "It will get these, and can change or delete them.",
    terms(going.map(contents)),
  ];
  return !going.length || confirmed("Link with that machine?", consequence, "Link", "primary");
}

/** The peer after its first sync, or null if the person turns down what that would delete. */
async function settled(met) {
  if (!met.losses) return met;
  const { name, fingerprint, losses } = met;
  const line = ([, isHere, project, text]) =>
    h(
      "li",
      {},
      h("span", {}, isHere ? "here" : "there"),
      h("span.text", { dir: "auto" }, `${project}: ${text}`),
    );
  const more = losses.length - LISTED_LOSSES;
  const consequence = [
    "They were deleted on one of the two machines, and the first sync erases them on the other.",
    h("ul.card.lines", {}, losses.slice(0, LISTED_LOSSES).map(line)),
    more > 0 && `And ${number(more)} more.`,
  ];
  const title = `Linking with ${name} deletes ${memories(losses.length)}`;
  const is_approved = await confirmed(title, consequence, "Link and delete");
  const peer = await call("verdict", { name: fingerprint, is_approved });
  return is_approved ? peer : null;
}
