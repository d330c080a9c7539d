import { homedir } from "node:os";
import { join } from "node:path";

// Cline gives a plugin's hook three seconds.
const askInTime = (kind, event) => ask(kind, event, 2500);

const sessionOf = (context) => {
  const { CLINE_DIR, CLINE_DATA_DIR, CLINE_SESSION_DATA_DIR } = process.env;
  const data = CLINE_DATA_DIR || join(CLINE_DIR || join(homedir(), ".cline"), "data");
  const id = context?.session?.sessionId ?? "";
  const folder = join(CLINE_SESSION_DATA_DIR || join(data, "sessions"), id);
  return {
    session_id: id,
    transcript_path: join(folder, `${id}.messages.json`),
    cwd: context?.cwd ?? context?.workspaceInfo?.rootPath,
  };
};
