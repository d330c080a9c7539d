export default (pi) =>
  pi.on("agent_settled", async (_event, ctx) => {
    await ask("stop", { transcript_path: ctx.sessionManager.getSessionFile(), cwd: ctx.cwd });
  });
