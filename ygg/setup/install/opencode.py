"""OpenCode has no hook commands, so small plugins run them."""

import json
from collections.abc import Mapping
from pathlib import Path

from ygg.setup.install import launch

MARK = "// Written by ygg, and removed by `ygg uninstall`. Edits are overwritten."
_LAUNCH = "const ygg = "
_ASK = """
// An error here would fail the user's prompt, so every failure becomes an empty answer.
const ask = (kind, event) =>
  new Promise((resolve) => {
    try {
      const [program, ...words] = [...ygg.command, "hook", kind, "--host", "opencode"];
      const options = { env: { ...process.env, ...ygg.env }, timeout: 5000, windowsHide: true };
      const child = execFile(program, words, options, (_error, reply) => {
        try {
          resolve(JSON.parse(reply).hookSpecificOutput.additionalContext ?? "");
        } catch {
          resolve("");
        }
      });
      child.stdin.on("error", () => {});
      child.stdin.end(JSON.stringify(event));
    } catch {
      resolve("");
    }
  });
"""
_RECALL = """
const watched = ["bash", "read", "edit", "write", "multiedit", "patch", "apply_patch"];

export const Ygg = async ({ directory }) => {
  const briefs = new Map();
  const brief = (session_id, source) => {
    if (source || !briefs.has(session_id)) {
      briefs.set(session_id, ask("session-start", { session_id, cwd: directory, source }));
    }
    return briefs.get(session_id);
  };
  const subagents = new Set();
  const handOver = (session_id, hook_event_name) =>
    subagents.has(session_id) || ask("handover", { session_id, cwd: directory, hook_event_name });
  return {
    "experimental.session.compacting": async (input) => {
      await handOver(input?.sessionID, "PreCompact");
    },
    "experimental.chat.system.transform": async (input, output) => {
      const text = input?.sessionID && (await brief(input.sessionID));
      if (text) output?.system?.push(text);
    },
    "chat.message": async (input, output) => {
      const typed = (output?.parts ?? []).filter((part) => part.type === "text" && !part.synthetic);
      const [sessionID, messageID] = [input?.sessionID, output?.message?.id];
      const lastID = output?.parts?.at(-1)?.id;
      if (!typed.length || !sessionID || !messageID || !lastID) return;
      await brief(sessionID); // First, so that the prompt's memories do not repeat it.
      const prompt = typed.map((part) => part.text).join("\\n");
      const text = await ask("prompt", { session_id: sessionID, cwd: directory, prompt });
      const part = { id: lastID + "y", sessionID, messageID, type: "text", synthetic: true, text };
      if (text) output.parts.push(part);
    },
    "tool.execute.after": async (input, output) => {
      if (!watched.includes(input?.tool) || typeof output?.output !== "string") return;
      const text = await ask("tool", {
        session_id: input.sessionID,
        cwd: directory,
        tool_name: input.tool,
        tool_input: input.args,
        tool_response: { output: output.output, exit_code: output.metadata?.exit },
      });
      if (text) output.output += "\\n\\n" + text;
    },
    event: async ({ event }) => {
      const about = event?.properties;
      if (event?.type === "session.created" && about?.info?.parentID) subagents.add(about.info.id);
      if (event?.type === "session.idle") await handOver(about?.sessionID, "Stop");
      if (event?.type === "session.compacted") await brief(about?.sessionID, "compact");
    },
  };
};
"""
_STOP = """
export const YggStop = async ({ directory }) => ({
  event: async ({ event }) => {
    if (event?.type !== "session.idle") return;
    await ask("stop", { session_id: event.properties?.sessionID, cwd: directory });
  },
});
"""


def stop_script_beside(path: Path) -> Path:
    return path.with_stem(f"{path.stem}-stop")


def script(variables: Mapping[str, str], *, stop: bool) -> bytes:
    started = json.dumps({"command": launch.command(), "env": dict(variables)})
    imports = 'import { execFile } from "node:child_process";'
    return f"{MARK}\n{imports}\n\n{_LAUNCH}{started};\n{_ASK}{_STOP if stop else _RECALL}".encode()


def is_ours(content: bytes) -> bool:
    return MARK.encode() in content[:200]


def launch_of(content: bytes) -> tuple[list[str], dict[str, str]]:
    """The command and the variables in a script. Raises ValueError if it was edited."""
    try:
        line = content.decode().split(_LAUNCH)[1].splitlines()[0]
        found = json.loads(line.removesuffix(";"))
        return list(found["command"]), dict(found["env"])
    except (LookupError, TypeError) as error:
        raise ValueError(str(error)) from None
