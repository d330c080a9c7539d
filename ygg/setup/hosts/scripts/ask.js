// An error here would fail the user's prompt, so every failure becomes an empty answer.
const ask = (kind, event, timeout = 5000) =>
  new Promise((resolve) => {
    try {
      const [program, ...words] = [...ygg.command, "hook", kind, "--host", ygg.host];
      const options = { env: { ...process.env, ...ygg.env }, timeout, windowsHide: true };
      const child = execFile(program, words, options, (_error, reply, said) => {
        // Any earlier, it would be drawn over the host's own screen.
        if (said && event.hook_event_name === "SessionEnd") console.error(said.trim());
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
