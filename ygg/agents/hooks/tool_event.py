"""A host's event after a tool call, and whether there can be anything to say about it.

This runs hundreds of times in a conversation, so it loads little.
"""

import json
import os

from ygg.domain.tool_calls import ToolUse, states_failure
from ygg.system.marks import RECORDS_FOLDER, checksum, file_mark, may_have_note, record_name

FAILED, PASSED, UNKNOWN = "failed", "passed", "unknown"
FAILURES_WORTH_SAVING = 2
# A command says why it failed at its start or its end.
_EDGE_CHARACTERS = 16_000
_OUTPUT_KEYS = ("llmContent", "text_result_for_llm", "output", "stdout", "stderr")
_UNFINISHED_KEYS = ("interrupted", "backgroundTaskId")
_TROUBLE = (
    *"error fail fatal panic exception denied refused cannot can't unable unknown err!".split(),
    *("not found", "no such", "no module", "could not", "couldn't", "timed out", "segmentation"),
)


class ToolEvent:
    def __init__(self, payload: dict[str, object]) -> None:
        def first(*names: str) -> object:
            return next((payload[name] for name in names if payload.get(name)), "")

        self.use = ToolUse(str(first("tool_name", "toolName")), first("tool_input", "toolArgs"))
        # A subagent has a context of its own, which holds nothing that its parent was shown.
        session, agent = first("session_id", "sessionId", "conversation_id"), first("agent_id")
        self.session = f"{session}/{agent}" if agent else str(session)
        self.output, self.outcome = "", UNKNOWN
        response = first("tool_response", "tool_result")
        if isinstance(encoded := first("tool_output"), str) and encoded:  # Cursor's is JSON text.
            response = parse(encoded) or encoded
        if payload.get("is_interrupt") or _is_unfinished(response):
            self.use.command = ""  # It has neither failed nor passed.
        if self.use.command:
            error = first("error", "error_message")
            self.output = _edges(_text_in(error or response))
            self.outcome = FAILED if error else self._outcome(response)

    def may_have_failed(self) -> bool:
        """A failure with no output, such as a search that found nothing, does not count."""
        if self.outcome == FAILED:
            lines = self.output.strip().splitlines()
            return any(not line.lower().startswith("exit code") for line in lines)
        if self.outcome == PASSED or not self.output or self.use.only_looks():
            return False
        output = self.output.lower()
        return any(sign in output for sign in _TROUBLE)

    def failure(self) -> dict[str, str]:
        """What it takes to find a cure."""
        return {"command": _edges(self.use.command), "output": self.output, "session": self.session}

    def failure_mark(self, count: int) -> str:
        return f"failed-{checksum(self.use.gist())}-{count}"

    def ended_mark(self) -> str:
        return f"passed-{checksum(self.use.gist())}"

    def may_end_failures(self, marks: list[str]) -> bool:
        return (
            bool(self.use.command and self.use.gist())
            and self.outcome != FAILED
            and self.failure_mark(FAILURES_WORTH_SAVING) in marks
            and self.ended_mark() not in marks
        )

    def new_files(self, folder: str, marks: list[str]) -> list[str]:
        moved = self.use.last_folder()
        paths = [os.path.normpath(_located(path, folder, moved)) for path in self.use.touched()]
        return [path for path in paths if _is_text(path) and file_mark(path) not in marks]

    def _outcome(self, response: object) -> str:
        if not isinstance(response, dict):
            return UNKNOWN  # Codex gives no exit code.
        code = response.get("exit_code", response.get("exitCode"))
        if code or response.get("error") or states_failure(self.output):
            return FAILED
        return UNKNOWN if self.use.hides_failure() else PASSED


def _located(path: str, folder: str, moved: str) -> str:
    """A host may give the folder in which a command began, or the one after its `cd`."""
    whole = os.path.join(folder, path)
    if os.path.isabs(path) or os.path.exists(whole):
        return whole
    return os.path.join(folder, path.removeprefix(os.path.join(moved, "")))


def is_uneventful(stdin: bytes, cwd: str, home: str) -> bool:
    """True only if a full look would say nothing and note nothing."""
    payload = parse(stdin)
    if payload is None:
        return False
    event = ToolEvent(payload)
    if event.may_have_failed() or event.use.reads_web():
        return False
    try:
        path = os.path.join(home, "run", RECORDS_FOLDER, record_name(event.session))
        with open(path, "rb") as file:
            marks = file.read().decode(errors="ignore").split()
    except OSError:
        marks = []
    files = event.new_files(os.path.join(cwd, str(payload.get("cwd") or "")), marks)
    return not (event.may_end_failures(marks) or any(may_have_note(home, each) for each in files))


def parse(text: str | bytes) -> dict[str, object] | None:
    """None unless it is a JSON object. Some hosts leave control characters raw in a string."""
    try:
        parsed = json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None
    return parsed if isinstance(parsed, dict) else None


def _is_text(path: str) -> bool:
    return "\0" not in path and path.encode(errors="ignore").decode() == path


def _is_unfinished(response: object) -> bool:
    return isinstance(response, dict) and any(map(response.get, _UNFINISHED_KEYS))


def _text_in(response: object) -> str:
    parts = (
        [response.get(key) for key in _OUTPUT_KEYS] if isinstance(response, dict) else [response]
    )
    return "\n".join(part for part in parts if isinstance(part, str) and part)


def _edges(text: str) -> str:
    if len(text) > 2 * _EDGE_CHARACTERS:
        text = f"{text[:_EDGE_CHARACTERS]}\n{text[-_EDGE_CHARACTERS:]}"
    return text.encode(errors="ignore").decode()
