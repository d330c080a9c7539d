"""What each host sends to a hook, and the reply that it understands."""

import json
import os
from typing import Any

from ygg.agents.hooks.tool_event import parse
from ygg.agents.hosts import BY_KEY, HANDOVER, HOOKED, HOSTS, KINDS, PROMPT, START, STOP, TOOL
from ygg.domain import notices
from ygg.system.home import Home
from ygg.system.places import off_list, projects
from ygg.system.places.checkouts import HOOK_GIT_WAIT_S
from ygg.system.thin_client import Invocation

_KIND_OF_EVENT = {
    "sessionstart": START,
    **dict.fromkeys(("userpromptsubmit", "beforeagent", "beforesubmitprompt"), PROMPT),
    **dict.fromkeys(("posttooluse", "posttoolusefailure", "aftertool"), TOOL),
    **dict.fromkeys(("precompact", "sessionend"), HANDOVER),
    **dict.fromkeys(("stop", "afteragent"), STOP),
}
_USUAL_EVENTS = {START: "SessionStart", PROMPT: "UserPromptSubmit", TOOL: "PostToolUse"}
# Search reads less than this of a prompt.
_PROMPT_CHARACTERS = 32 * 1024
# Claude Code may say that nobody typed a prompt.
_UNTYPED_SOURCES = ("system", "loop_wakeup", "schedule_wakeup", "poll_event")


class Event:
    """Anything unknown or of the wrong kind is ignored: a hook never refuses."""

    def __init__(self, invocation: Invocation) -> None:
        words = " ".join(invocation.arguments).lower().replace("=", " ").split()
        parsed = parse(invocation.stdin) if invocation.stdin.strip() else {}
        self.is_garbled = parsed is None
        payload: dict[str, Any] = parsed or {}
        self.payload = payload
        self.environ, self.deadline = invocation.environ, invocation.deadline
        self.name = self.text("hook_event_name", "hookEventName")
        self.kind = next(
            (word for word in words if word in KINDS), _KIND_OF_EVENT.get(self.name.lower(), "")
        )
        self.ends_conversation = self.name.lower() == "sessionend"
        self.written_for = next((word for word in words if word in HOOKED), HOOKED[0])
        signed = (host.key for host in HOSTS if (host.dialect.payload_sign or None) in payload)
        self.host = next(signed, self.written_for)
        self.dialect = BY_KEY[self.host].dialect
        self.carries_brief = "--brief" in words
        self.session = self.text("session_id", "sessionId", "conversation_id")
        self.source = self.text("source")
        roots = payload.get("workspace_roots")
        root = roots[0] if isinstance(roots, list) and roots and isinstance(roots[0], str) else ""
        # Cursor on Windows writes /c:/folder.
        root = root.removeprefix("/") if root[2:3] == ":" else root
        # Whichever host is running: it may be running another's hook.
        named = (self.environ.get(host.dialect.folder_variable) for host in HOSTS)
        self._root = _encodable(root or next(filter(None, named), ""))
        folder = os.path.join(invocation.cwd, self.text("cwd") or self._root)
        self.folder = os.path.normpath(folder.replace("\0", ""))

    def place(self, home: Home, folder: str = "") -> projects.Place:
        return projects.locate(
            folder or self.folder,
            home=home,
            host_root=self._root,
            environ=self.environ,
            git_wait_s=HOOK_GIT_WAIT_S,
        )

    def is_off(self, home: Home) -> bool:
        """Also when a conversation that the host opened in such a project has stepped out of it."""
        if not off_list.read(home):
            return False
        opened = [self._root.replace("\0", ""), *map(self.environ.get, projects.HOST_ROOTS)]
        folders = dict.fromkeys(filter(None, [self.folder, *opened]))
        return any(off_list.covering(home, self.place(home, folder)) for folder in folders)

    def setting(self, key: str) -> str:
        """From the hook's environment, or empty."""
        return self.environ.get(f"YGG_{key.upper()}", "").strip()

    def prompt(self) -> str:
        """What the person typed."""
        text = "" if self.source in _UNTYPED_SOURCES else self.text("prompt")
        return notices.typed(text)[:_PROMPT_CHARACTERS]

    def reply(self, context: str) -> str:
        """Codex drops a reply that has any key beyond these."""
        body: dict[str, Any] = {}
        if self.dialect.reply == "text":
            return context and f"{context}\n"
        if self.dialect.reply == "cursor":
            body = {"continue": True} if self.kind == PROMPT else {}
            body |= {"additional_context": context} if context else {}
        elif self.kind == STOP:
            body = {"continue": True}
        elif context:
            name = self._reply_name()
            body = {"hookSpecificOutput": {"hookEventName": name, "additionalContext": context}}
            body |= {"additionalContext": context} if self.dialect.reply == "both" else {}
        return json.dumps(body) + "\n" if body else ""

    def text(self, *names: str) -> str:
        for name in names:
            if isinstance(value := self.payload.get(name), str) and value:
                return _encodable(value)
        return ""

    def _reply_name(self) -> str:
        if self.kind == TOOL and self.name:
            return self.name
        hooks = BY_KEY[self.host].hooks
        triggers = hooks.triggers(self.kind) if hooks else []
        return triggers[0].event if triggers else _USUAL_EVENTS[self.kind]


def _encodable(text: str) -> str:
    return text.encode(errors="ignore").decode()
