"""What each host sends to a hook, and the reply that it understands."""

import json
import os
import re
from typing import Any

from ygg.agents.hooks.pipe import Invocation
from ygg.system import projects, textfiles
from ygg.system.home import Home

SESSION_START, PROMPT, STOP = "session-start", "prompt", "stop"
KINDS = (SESSION_START, PROMPT, STOP)
HOSTS = ("claude", "codex", "gemini", "opencode", "cursor", "vscode")
_KIND_OF_EVENT = {
    "sessionstart": SESSION_START,
    **dict.fromkeys(("userpromptsubmit", "beforeagent", "beforesubmitprompt"), PROMPT),
    **dict.fromkeys(("stop", "afteragent"), STOP),
}
# Search reads less than this of a prompt.
_PROMPT_CHARACTERS = 32 * 1024
# Gemini puts one hook's context into the next one's prompt.
_INJECTED = r"(?s)<(hook_context|ygg-context)>.*?(?:</\1>|\Z)"


class Event:
    """Anything unknown or of the wrong kind is ignored: a hook never refuses."""

    def __init__(self, invocation: Invocation) -> None:
        words = " ".join(invocation.arguments).lower().replace("=", " ").split()
        parsed = _parse(invocation.stdin)
        self.is_garbled = not isinstance(parsed, dict)
        self.payload = payload = {} if self.is_garbled else parsed
        self.environ, self.deadline = invocation.environ, invocation.deadline
        self.name = self._text("hook_event_name", "hookEventName")
        self.kind = next(
            (word for word in words if word in KINDS), _KIND_OF_EVENT.get(self.name.lower(), "")
        )
        # Cursor also runs the hooks that were registered for Claude Code.
        named = next((word for word in words if word in HOSTS), HOSTS[0])
        self.host = "cursor" if "cursor_version" in payload else named
        self.carries_brief = "--brief" in words
        self.session = self._text("session_id", "sessionId", "conversation_id")
        self.source = self._text("source")
        roots = payload.get("workspace_roots")
        root = roots[0] if isinstance(roots, list) and roots and isinstance(roots[0], str) else ""
        # Cursor on Windows writes /c:/folder.
        root = root.removeprefix("/") if root[2:3] == ":" else root
        self._root = _encodable(root)
        folder = os.path.join(invocation.cwd, self._text("cwd") or self._root)
        self.folder = os.path.normpath(folder.replace("\0", ""))

    def place(self, home: Home) -> projects.Place:
        return projects.locate(self.folder, home=home, host_root=self._root, environ=self.environ)

    def setting(self, key: str) -> str:
        """From the hook's environment, or empty."""
        return self.environ.get(f"YGG_{key.upper()}", "").strip()

    def prompt(self) -> str:
        text = self._text("prompt")
        if "context>" in text:
            text = re.sub(_INJECTED, " ", text)
        return text.strip()[:_PROMPT_CHARACTERS]

    def reply(self, context: str) -> str:
        """Codex drops a reply that has any key beyond these."""
        body: dict[str, Any] = {}
        if self.host == "cursor":
            body = {"continue": True} if self.kind == PROMPT else {}
            body |= {"additional_context": context} if context else {}
        elif self.kind == STOP:
            body = {"continue": True}
        elif context:
            on_prompt = "BeforeAgent" if self.host == "gemini" else "UserPromptSubmit"
            name = on_prompt if self.kind == PROMPT else "SessionStart"
            body = {"hookSpecificOutput": {"hookEventName": name, "additionalContext": context}}
        return json.dumps(body) + "\n" if body else ""

    def _text(self, *names: str) -> str:
        for name in names:
            if isinstance(value := self.payload.get(name), str) and value:
                return _encodable(value)
        return ""


def _encodable(text: str) -> str:
    return text.encode(errors="ignore").decode()


def _parse(stdin: bytes) -> Any:
    try:
        return json.loads(textfiles.decode(stdin).strip() or "{}", strict=False)
    except (ValueError, RecursionError):
        return None
