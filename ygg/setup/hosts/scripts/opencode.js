const watched = ["bash", "read", "edit", "write", "multiedit", "patch", "apply_patch", "webfetch", "websearch"];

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
    dispose: async () => {
      const session_id = [...briefs.keys()].findLast((each) => !subagents.has(each));
      if (session_id) await handOver(session_id, "SessionEnd");
    },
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
      const prompt = typed.map((part) => part.text).join("\n");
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
      if (text) output.output += "\n\n" + text;
    },
    event: async ({ event }) => {
      const about = event?.properties;
      if (event?.type === "session.created" && about?.info?.parentID) subagents.add(about.info.id);
      if (event?.type === "session.idle") await handOver(about?.sessionID, "Stop");
      if (event?.type === "session.compacted") await brief(about?.sessionID, "compact");
    },
  };
};
