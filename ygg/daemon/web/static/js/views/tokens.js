// The named tokens and remote clients, which reach this machine's memories by MCP.

import { call } from "../api.js";
import { coalesced, h } from "../dom.js";
import { sentence, when } from "../format.js";
import { icon } from "../icons.js";
import { badge, button, confirmed, group, load, notice, toast } from "../widgets.js";

export function tokenList(signal) {
  const element = h("div.group");
  const draw = (tokens) =>
    tokens.length > 0 &&
    group(
      "Tokens",
      h(
        "div.card",
        {},
        tokens.map((token) => row(token, refresh)),
      ),
    );
  const refresh = coalesced(() => signal.aborted || load(element, call("tokens"), draw, refresh));
  // One is made in a terminal, which tells the page nothing.
  addEventListener("focus", refresh, { signal });
  return { element, refresh };
}

export function whatItOpens({ space, project, read_only, chats }) {
  const where = project ? `the project ${project}` : space ? `the space ${space}` : "every space";
  return `${read_only ? "reads" : "reads and writes"} ${where}${chats ? ", and reads its chats" : ""}`;
}

export async function revokeToken(token) {
  const consequence = [
    `It ${whatItOpens(token)}. From its next call on, it opens nothing.`,
    "Whoever used it keeps what they have read. This cannot be undone.",
  ];
  if (!(await confirmed(`Revoke the token ${token.name}?`, consequence, "Revoke"))) return;
  await call("revoke_token", { name: token.name });
  toast(`Revoked the token ${token.name}`);
}

function row(token, refresh) {
  const { name, client, created_at, lapsed } = token;
  // Its own name comes last and in quotes, so that it cannot pass for ygg's words.
  const who =
    client && ` · a client at ${client.returns_to} that calls itself “${client.calls_itself}”`;
  const revoke = () => revokeToken(token).then(refresh);
  return h(
    "div.peer",
    {},
    icon("token"),
    h(
      "div",
      {},
      h("h3", {}, name, client && badge("remote"), lapsed && badge("lapsed", "warn")),
      h("p.hint", {}, whatItOpens(token), " · made ", when(created_at), who),
    ),
    button("Revoke", revoke, { look: "ghost", key: `token ${name}` }),
    lapsed && notice("warn", sentence(`it opens nothing now: ${lapsed}`)),
  );
}
