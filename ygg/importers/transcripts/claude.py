"""Claude Code's transcripts. Most of their bytes are tool output, which is never decoded."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from ygg.domain.chat import FAILED, PASSED, UNKNOWN, Outcome
from ygg.domain.tool_calls import SHELL_TOOLS
from ygg.importers.report import Report
from ygg.importers.transcripts.events import Branches, Event, Is, decoded, text_in

_SPEAKERS = ("user", "assistant")
_OUTPUT_IS_READ = (*SHELL_TOOLS, "taskcreate")
_IN_BACKGROUND = "Command running in background"


class _Block(msgspec.Struct, gc=False):
    type: str = ""
    text: str = ""
    id: str = ""
    name: str = ""
    input: Any = None
    tool_use_id: str = ""
    content: msgspec.Raw = msgspec.Raw(b"null")
    is_error: bool | None = None


class _Message(msgspec.Struct, gc=False):
    role: Any = None
    content: str | list[_Block | str] | None = None


class _Attachment(msgspec.Struct, rename="camel", gc=False):
    type: str = ""
    command_mode: str = "prompt"
    prompt: Any = None
    is_meta: bool | None = None


class _Row(msgspec.Struct, rename="camel", gc=False):
    type: str = ""
    uuid: str = ""
    parent_uuid: str | None = ""
    timestamp: Any = None
    cwd: str | None = None
    git_branch: str | None = None
    message: _Message | str | None = None
    attachment: _Attachment | None = None
    is_sidechain: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    is_api_error_message: bool | None = None
    custom_title: str | None = None
    ai_title: str | None = None
    summary: Any = None
    leaf_uuid: str | None = None


_ROW = msgspec.json.Decoder(_Row)


def events(path: Path, report: Report) -> Iterator[Event]:
    branches, tools = Branches(), dict[str, str]()
    summaries: dict[str | None, str] = {}
    folder = branch = chosen_title = made_title = ""
    command: list[Event] = []
    has_strange_rows = False
    for row in decoded(path, report, _ROW):
        if row.type == "summary":
            summaries[row.leaf_uuid] = text_in(row.summary)
        elif row.uuid and row.type not in _SPEAKERS and isinstance(row.message, _Message):
            has_strange_rows |= row.message.role in _SPEAKERS
        chosen_title, made_title = row.custom_title or chosen_title, row.ai_title or made_title
        if row.uuid and row.uuid in branches.prompt_of:  # Resuming can write a row again.
            continue
        if row.cwd and row.cwd != folder:
            yield Event(Is.FOLDER, folder := row.cwd)
        if row.git_branch and row.git_branch != branch:
            yield Event(Is.BRANCH, branch := row.git_branch)
        found = _said(row, tools)
        is_prompt = bool(found) and found[0].kind is Is.PROMPT
        if is_prompt and row.uuid and not row.is_sidechain:
            yield from branches.start(row.uuid, row.parent_uuid)
        else:
            branches.follow(row.uuid, row.parent_uuid)
        # A slash command is a prompt only if the agent gets to answer it.
        if is_prompt and found[0].text.startswith(("<command-name>", "<command-message>")):
            command = found
        elif found:
            yield from found if is_prompt else command + found
            command = []
    if has_strange_rows:
        report.skip(path, "some of its messages are of a type that ygg does not know")
    # A summary may describe any conversation of the project.
    own = [text for leaf, text in summaries.items() if leaf and leaf in branches.prompt_of]
    yield Event(Is.TITLE, chosen_title or made_title or "".join(own[-1:]))


def _said(row: _Row, tools: dict[str, str]) -> list[Event]:
    time, by_subagent = row.timestamp, bool(row.is_sidechain)
    if (queued := row.attachment) and queued.type == "queued_command":
        is_typed = queued.command_mode == "prompt" and not (queued.is_meta or by_subagent)
        return [Event(Is.PROMPT, text_in(queued.prompt), time)] if is_typed else []
    is_hosts = row.is_meta or row.is_compact_summary or row.is_api_error_message
    if is_hosts or row.type not in _SPEAKERS or not isinstance(row.message, _Message):
        return []
    content, texts, found = row.message.content or "", [], []
    for block in [content] if isinstance(content, str) else content:
        if isinstance(block, str):
            texts.append(block)
        elif block.type == "text":
            texts.append(block.text)
        elif block.type == "tool_use":
            tools[block.id] = block.name
            found.append(
                Event(Is.CALL, block.name, time, block.id, block.input, UNKNOWN, by_subagent)
            )
        elif block.type == "tool_result":
            found += _result(block, tools.pop(block.tool_use_id, ""), time)
    if any(texts):
        kind = Is.PROMPT if row.type == "user" else Is.ANSWER
        said = Event(kind, "\n".join(texts), time, by_subagent=by_subagent)
        return [*found, said] if kind is Is.PROMPT else [said, *found]
    return found


def _result(block: _Block, tool: str, time: object) -> list[Event]:
    output = ""
    if tool.lower() in _OUTPUT_IS_READ:
        output = text_in(json.loads(bytes(block.content).decode(errors="replace")))
    if block.is_error and not output.startswith("Exit code "):
        return []
    outcome: Outcome = FAILED if block.is_error else PASSED
    if output.startswith(_IN_BACKGROUND):
        outcome = UNKNOWN
    return [Event(Is.RESULT, output, time, block.tool_use_id, None, outcome)]
