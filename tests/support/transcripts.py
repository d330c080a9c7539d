import json
import shutil
import sqlite3
from contextlib import closing

from tests.support.samples import FIXTURES

SAMPLES = FIXTURES / "transcripts"


def install_samples(home):
    """Each host's sample, where that host keeps it. Returns the files by host."""
    for name, folder in (
        ("claude-code", ".claude"),
        ("codex", ".codex"),
        ("gemini-cli", ".gemini"),
    ):
        shutil.copytree(SAMPLES / name, home / folder, dirs_exist_ok=True)
    database = home / ".local/share/opencode/opencode.db"
    database.parent.mkdir(parents=True)
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript((SAMPLES / "opencode/opencode.sql").read_text("utf-8"))
    files = {
        host: next((home / f".{host}").rglob("*.jsonl")) for host in ("claude", "codex", "gemini")
    }
    return files | {"opencode": database}


def claude_row(content, speaker="user", cwd="/srv/kiln", **more):
    message = {"role": speaker, "content": content}
    return {"type": speaker, "sessionId": "s-1", "cwd": cwd, "message": message, **more}


def append(path, *rows):
    with path.open("a", encoding="utf-8") as file:
        file.writelines(json.dumps(row) + "\n" for row in rows)


def memories(*texts):
    return {"memories": [{"type": "lesson", "content": text} for text in texts]}


def claude_tool(name, result, *, is_error=False, **arguments):
    """The two rows of one call."""
    call = {"type": "tool_use", "id": "t", "name": name, "input": arguments}
    answer = {"type": "tool_result", "tool_use_id": "t", "content": result, "is_error": is_error}
    return claude_row([call], "assistant"), claude_row([answer])
