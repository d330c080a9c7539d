export const Ygg = async ({ directory }) => ({
  event: async ({ event }) => {
    if (event?.type !== "session.idle") return;
    await ask("stop", { session_id: event.properties?.sessionID, cwd: directory });
  },
});
