"""From a host's events to a chat's turns, without secrets or what ygg and the host put in.

Each turn is first a draft, which is cheap to make. Masking and finding an error cost the most, so
they are done only for the drafts that stand at the end and that the caller does not have yet.
"""

import hashlib
import heapq
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from ygg.domain import notices
from ygg.domain.chat import (
    ANSWER,
    COMMAND,
    EDIT,
    FAILED,
    PASSED,
    PROMPT,
    TODOS,
    UNKNOWN,
    Kind,
    Outcome,
    Turn,
)
from ygg.domain.failures import counts_failures, errors_in
from ygg.domain.handover import ends_of
from ygg.domain.secrets import MASK, mask_secrets
from ygg.domain.tool_calls import ToolUse
from ygg.importers import own_output
from ygg.importers.record import as_object, as_time
from ygg.importers.report import Report
from ygg.importers.transcripts.events import PLAIN, Event, Is, Transcript
from ygg.importers.transcripts.places import Trail
from ygg.system.files.textfiles import well_formed
from ygg.system.places import projects
from ygg.system.text import one_line

# A prompt may hold a whole bug report. A longer command is a script, and its start tells of what.
MOST_CHARACTERS = {PROMPT: 4000, ANSWER: 2000, COMMAND: 300, EDIT: 300, TODOS: 1000}
_LINE_CHARACTERS = 200
# So much is masked beyond what is kept, since half a secret is not recognised.
_MARGIN_CHARACTERS = 8000
# A command says why it failed at its start or its end.
_OUTPUT_CHARACTERS = 4000
_LAST_LINES = 10
_HOST_ELEMENTS = """hook_context session_context system-reminder user-prompt-submit-hook
    environment_context user_instructions local-command-stdout local-command-caveat""".split()
_HOST_SPANS = {name: own_output.element(name) for name in _HOST_ELEMENTS}
_WRAPPER = re.compile(r"</?untrusted_context>")
_OWN_TOOL = re.compile(r"(?<![a-z])ygg(?:drasil)?(?![a-z])", re.I)
_OWN_COMMAND = re.compile(r"""(?:^|[\s;&|("'/])ygg +[a-z-]""")
_LONG_RUN = re.compile(r"(?<![\w+/])(?:[0-9a-fA-F]{32,}+(?!\w)|[A-Za-z0-9+/]{40,}+=*)")
_PATH_WORD = re.compile(r"/[A-Za-z][a-z]{2,}/[A-Za-z][a-z]{2,}")
_COMMIT = re.compile(r"[0-9a-f]{7,64}")
_LIST_TOOLS = ("todowrite", "todo_write", "write_todos", "update_plan")
_TODO_TOOLS = (*_LIST_TOOLS, "taskcreate", "taskupdate")
_CLOSED = ("completed", "cancelled", "deleted")
_TASK_NUMBER = re.compile(r"#(\w+)")


class Bookmark(msgspec.Struct, frozen=True, array_like=True):
    """Which turns a caller has. It holds no text."""

    drafts: int
    digest: str


class Reading(NamedTuple):
    turns: list[Turn]
    replaces: bool
    """The turns are the whole chat. Otherwise they follow those of the bookmark."""
    bookmark: Bookmark
    title: str
    """The host's, or else the start of the first prompt."""
    started_at: int
    ended_at: int
    branch: str
    commit: str
    trail: Trail
    """Where the whole conversation worked, also in turns that were taken back."""


def read(
    transcript: Transcript,
    report: Report,
    bookmark: Bookmark | None = None,
    tops: Sequence[str] = (),
) -> Reading:
    """The report gets what cannot be read. Edited paths are relative to the first fitting top.

    Without `tops`, that is the project in which the conversation began.
    """
    trail, parts, problems = Trail(), [], len(report.skipped)
    tops = tops or tops_of(transcript)
    drafters = [Drafter(each, tops) for each in (transcript, *transcript.subagents)]
    for drafter in drafters:
        drafts = [_within_margin(draft) for draft in drafter.drafts(report, trail)]
        parts.append([drafts[number] for number in drafter.standing()])
    main = drafters[0]
    if not main.has_talk and len(report.skipped) == problems:
        report.skip(transcript.file, "it holds no turn that ygg can read", unreadable=False)
    subagents = [part for part in parts[1:] if part and not main.took_back(part[0].at)]
    drafts = list(heapq.merge(parts[0], *subagents, key=lambda draft: draft.at))
    goes_on = bookmark and bookmark == _bookmark(drafts[: bookmark.drafts])
    new = list(map(finished, drafts[bookmark.drafts :] if bookmark and goes_on else drafts))
    times = [draft.at for draft in drafts if draft.at]
    prompts = (finished(each) for each in drafts if each.kind == PROMPT) if goes_on else new
    task = next((turn.text for turn in prompts if turn.kind == PROMPT), "")
    commit = main.facts.get(Is.COMMIT, "")
    return Reading(
        turns=[replace(t, text=ends_of(t.text, MOST_CHARACTERS[t.kind])) for t in new],
        replaces=not goes_on,
        bookmark=_bookmark(drafts),
        title=_line(own_output.strip(main.facts.get(Is.TITLE, "")))
        or one_line(task, _LINE_CHARACTERS),
        started_at=min(times, default=0),
        ended_at=max(times, default=0),
        branch=_line(main.facts.get(Is.BRANCH, "")),
        commit=commit if _COMMIT.fullmatch(commit) else "",
        trail=trail,
    )


def trail_of(transcript: Transcript) -> Trail:
    """For a caller that needs no turns."""
    trail = Trail()
    for each in (transcript, *transcript.subagents):
        for _ in Drafter(each, ()).drafts(Report(), trail):
            pass
    return trail


def tops_of(transcript: Transcript) -> list[str]:
    start = transcript.directory
    is_here = os.path.isabs(start) and os.path.isdir(start)
    return [str(projects.name_and_top(Path(start))[1]), start] if is_here else [start]


def _bookmark(drafts: list[Turn]) -> Bookmark:
    digest = hashlib.sha256()
    for draft in drafts:
        digest.update(msgspec.msgpack.encode(draft))
    return Bookmark(len(drafts), digest.hexdigest()[:32])


class _Point(NamedTuple):
    """The conversation as it stood at some time."""

    last: int
    """The number of its last draft, or -1."""
    todos: dict[str, str]
    """By number. One that is done is empty."""


class Drafter:
    """Makes drafts of one file's events: turns that are not masked or shortened yet.

    A command's draft has its output in place of its error.
    """

    def __init__(self, transcript: Transcript, tops: Sequence[str]) -> None:
        self.facts = {Is.FOLDER: transcript.directory}
        self.has_talk = False
        self._transcript = transcript
        self._tops = [os.path.join(os.path.normpath(top), "") for top in tops if top]
        self._point = _Point(-1, {})
        self._before: list[int] = []
        """For each draft, the number of the one that it follows."""
        self._times: list[int] = []

    def drafts(self, report: Report, trail: Trail | None = None) -> Iterator[Turn]:
        """In the file's order, with those that are taken back later. A number never changes."""
        marks: dict[str, _Point] = {}
        calls: dict[str, Event] = {}
        if trail:
            trail.note_folder(self._transcript.directory)
        for event in self._transcript.events(report):
            kind, made = event.kind, []
            if kind is Is.CALL:
                if not _OWN_TOOL.search(event.text):
                    calls[event.id] = event
                    if trail and event.text.lower() not in _TODO_TOOLS:
                        trail.note_call(self.facts[Is.FOLDER], event.arguments)
            elif kind is Is.RESULT:
                made = self._of_call(calls.pop(event.id), event) if event.id in calls else []
            elif kind is Is.PROMPT or kind is Is.ANSWER:
                self.has_talk = True
                made = self._of_talk(event)
                if trail and kind is Is.PROMPT:
                    trail.note_prompt(self.facts[Is.FOLDER], notices.with_attachments(event.text))
            elif kind is Is.MARK:
                marks[event.id] = self._point
            elif kind is Is.BACK:
                self._point = marks.get(event.id, self._point)
            elif event.text and event.text != self.facts.get(kind):
                self.facts[kind] = event.text
                if trail and kind is Is.FOLDER:
                    trail.note_folder(event.text)
            for draft in made:
                self._before.append(self._point.last)
                self._times.append(draft.at)
                self._point = _Point(len(self._before) - 1, self._point.todos)
                yield draft

    def standing(self) -> list[int]:
        """The numbers of the drafts so far that were not taken back."""
        numbers = [self._point.last]
        while numbers[-1] >= 0:
            numbers.append(self._before[numbers[-1]])
        return numbers[-2::-1]

    def took_back(self, time: int) -> bool:
        """Whether the turn that was under way at this time was taken back."""
        earlier = [number for number, at in enumerate(self._times) if 0 < at <= time]
        return bool(earlier) and earlier[-1] not in self.standing()

    def _turn(self, kind: Kind, text: str, event: Event, time: object) -> Turn:
        by_subagent = event.by_subagent or bool(self._transcript.parent)
        return Turn(kind, well_formed(text), int(as_time(time) or 0), UNKNOWN, "", by_subagent)

    def _of_talk(self, event: Event) -> list[Turn]:
        text = without_injected(event.text)
        if event.kind is Is.ANSWER:
            return [self._turn(ANSWER, text, event, event.time)] if text else []
        if self._transcript.host != PLAIN:
            text = notices.typed(text)
        turn = self._turn(PROMPT, text, event, event.time)
        return [turn] if text and not turn.by_subagent else []  # No person prompts a subagent.

    def _of_call(self, call: Event, result: Event) -> list[Turn]:
        use = ToolUse(call.text, call.arguments)
        if result.outcome != FAILED and (edited := use.edited()):
            return [self._turn(EDIT, self._path(path), call, result.time) for path in edited]
        if use.command:
            if "ygg" in use.command and _OWN_COMMAND.search(use.command):
                return []  # What it says is in the store already, or was deleted.
            may_fail = result.outcome == FAILED or (use.hides_failure() and not use.only_looks())
            output = _ends(_output(result.text), _OUTPUT_CHARACTERS) if may_fail else ""
            turn = self._turn(COMMAND, use.command, call, result.time)
            return [replace(turn, outcome=result.outcome, error=output)]
        if use.tool not in _TODO_TOOLS or call.by_subagent or self._transcript.parent:
            return []
        before, todos = self._point.todos, _todos_after(self._point.todos, use, result.text)
        self._point = _Point(self._point.last, todos)
        left = [text for text in todos.values() if text]
        if left == [text for text in before.values() if text]:
            return []
        return [self._turn(TODOS, "\n".join(map(one_line, left)), call, result.time)]

    def _path(self, path: str) -> str:
        folder = self.facts[Is.FOLDER]
        whole = os.path.normpath(os.path.join(folder if os.path.isabs(folder) else "", path))
        for top in self._tops:
            if os.path.normcase(whole).startswith(os.path.normcase(top)):
                return whole[len(top) :].replace(os.sep, "/")
        return whole


def _todos_after(todos: dict[str, str], use: ToolUse, output: str) -> dict[str, str]:
    given = as_object(use.arguments)
    if use.tool in _LIST_TOOLS:
        return {
            str(number): item.text("content", "description") or item.text("step")
            for number, item in enumerate([*given.objects("todos"), *given.objects("plan")], 1)
            if item.get("status") not in _CLOSED
        }
    if use.tool == "taskcreate":  # Conversations can share a list, so the host picks the number.
        found = _TASK_NUMBER.search(output)
        return todos | {found[1] if found else str(len(todos) + 1): given.text("subject")}
    if use.tool == "taskupdate" and (id := given.text("taskId")) in todos:
        is_closed = given.get("status") in _CLOSED
        return todos | {id: "" if is_closed else given.text("subject") or todos[id]}
    return todos


def without_injected(text: str) -> str:
    text = own_output.strip(text)
    for name, span in _HOST_SPANS.items() if "<" in text or "&" in text else ():
        if name in text:
            text = own_output.without(span, text)
    return text.strip()


def _output(text: str) -> str:
    if "ygg" in text and (own_output.ID.search(text) or own_output.MARKED.search(text)):
        return ""  # Such as a note of the vault.
    return _WRAPPER.sub("", without_injected(text))


def _ends(text: str, limit: int) -> str:
    """Its first and last whole lines."""
    if len(text) <= limit:
        return text
    start, end = text[: limit // 2], text[-limit // 2 :]
    return start[: start.rfind("\n") + 1 or None] + "\n" + end.partition("\n")[2]


def _within_margin(draft: Turn) -> Turn:
    limit = MOST_CHARACTERS[draft.kind] + 2 * _MARGIN_CHARACTERS
    return draft if len(draft.text) <= limit else replace(draft, text=ends_of(draft.text, limit))


def finished(draft: Turn) -> Turn:
    """Masked, and with a command's error, but not shortened."""
    if draft.error and draft.outcome != FAILED:
        draft = replace(draft, outcome=_hidden_outcome(draft.error) if draft.outcome else UNKNOWN)
    error = _error(draft.error) if draft.outcome == FAILED else ""
    return replace(draft, text=masked(draft.text), error=error)


def _hidden_outcome(output: str) -> Outcome:
    """For a command such as `make | tail`. An error that more output follows may be harmless."""
    *before, last = output.rstrip().rsplit("\n", _LAST_LINES)[-_LAST_LINES:]
    if errors_in(last, has_failed=False) or counts_failures("\n".join([*before, last])):
        return FAILED
    return UNKNOWN if errors_in("\n".join(before), has_failed=False) else PASSED


def _error(output: str) -> str:
    line = "".join(errors_in(output, has_failed=True)[:1])
    # Masking all output would be slow. A secret's label may be on the line before.
    at = output.rfind(line)
    around = output[max(0, at - _LINE_CHARACTERS) : at + len(line) + _LINE_CHARACTERS]
    if at < 0 or "PRIVATE KEY" in output or masked(around) != around:
        line = "".join(errors_in(masked(output), has_failed=True)[:1])
    return one_line(line, _LINE_CHARACTERS)


def _line(text: str) -> str:
    return one_line(masked(text[:_MARGIN_CHARACTERS]), _LINE_CHARACTERS)


def masked(text: str) -> str:
    """Stricter than the guard: nobody is there to say that a long random run is no key."""
    return _LONG_RUN.sub(_mask_run, mask_secrets(text))


def _mask_run(found: re.Match[str]) -> str:
    is_random = any(map(str.isdigit, found[0])) and not _PATH_WORD.search(found[0])
    return MASK if is_random else found[0]
