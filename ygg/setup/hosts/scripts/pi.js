const watched = ["bash", "powershell", "read", "edit", "write"];
const about = (ctx) => ({
  session_id: ctx.sessionManager.getSessionId(),
  transcript_path: ctx.sessionManager.getSessionFile(),
  cwd: ctx.cwd,
});

export default (pi) => {
  let brief = "";
  const begin = async (ctx, source) => {
    brief = await ask("session-start", { ...about(ctx), source });
  };
  const handOver = (hook_event_name) => async (_event, ctx) => {
    await ask("handover", { ...about(ctx), hook_event_name });
  };
  pi.on("session_start", (_event, ctx) => begin(ctx));
  pi.on("session_compact", (_event, ctx) => begin(ctx, "compact"));
  pi.on("before_agent_start", async (event, ctx) => {
    const content = await ask("prompt", { ...about(ctx), prompt: event.prompt });
    return {
      ...(brief && { systemPrompt: `${event.systemPrompt}\n\n${brief}` }),
      ...(content && { message: { customType: "ygg", content, display: false } }),
    };
  });
  pi.on("tool_result", async (event, ctx) => {
    if (!watched.includes(event.toolName)) return;
    const output = event.content.map((part) => part.text ?? "").join("\n");
    const text = await ask("tool", {
      ...about(ctx),
      tool_name: event.toolName,
      tool_input: event.input,
      tool_response: { output, error: event.isError },
    });
    if (!text) return;
    return { content: [...event.content, { type: "text", text }], structuredContent: event.structuredContent };
  });
  pi.on("agent_settled", handOver("Stop"));
  pi.on("session_before_compact", handOver("PreCompact"));
  pi.on("session_shutdown", handOver("SessionEnd"));
};
