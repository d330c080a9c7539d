let session;
const watched = ["editor", "apply_patch", "fetch_web_content"];

const textOf = (message) => (message?.content ?? []).map((part) => part.text ?? "").join("\n");

// One call may run several commands or read several files.
const uses = (name, input, output) => {
  const results = [output].flat();
  if (name === "run_commands") {
    return results.map((each) => ({
      tool_name: "bash",
      tool_input: { command: each?.query },
      tool_response: { output: each?.result, error: each?.success === false },
    }));
  }
  if (name === "read_files") {
    const paths = [input?.files ?? input].flat().map((file) => file?.path ?? file);
    return [{ tool_name: "read", tool_input: { paths } }];
  }
  return watched.includes(name) ? [{ tool_name: name, tool_input: input }] : [];
};

export default {
  name: ygg.id,
  manifest: { capabilities: ["hooks", "rules"] },
  setup(api, context) {
    const own = (session = sessionOf(context));
    let brief;
    api.registerRule({ id: ygg.id, content: () => (brief ??= ask("session-start", own)) });
  },
  hooks: {
    async beforeRun({ snapshot }) {
      const last = snapshot?.messages?.at(-1);
      if (snapshot?.parentAgentId || last?.role !== "user") return;
      const text = await askInTime("prompt", { ...session, prompt: textOf(last) });
      if (text) return { appendContext: text };
    },
    async afterTool({ snapshot, toolCall, input, result }) {
      const agent_id = snapshot?.parentAgentId && snapshot.agentId;
      const asked = uses(toolCall?.toolName, input, result?.output).map((use) =>
        askInTime("tool", { ...session, agent_id, ...use }),
      );
      const text = (await Promise.all(asked)).filter(Boolean).join("\n");
      if (text) return { appendContext: text };
    },
    async afterRun({ snapshot, result }) {
      if (snapshot?.parentAgentId) return;
      await askInTime("handover", { ...session, last_assistant_message: result?.outputText });
    },
  },
};
