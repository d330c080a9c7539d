"""The text of an instruction file's block. The same store always gives the same text."""

import re
from typing import NamedTuple

from ygg.domain import framing
from ygg.domain.framing import estimate_tokens
from ygg.domain.memory import STATUS, Memory
from ygg.mirrors.instructions.file import BEGIN, END
from ygg.search import essentials
from ygg.store.context import Context
from ygg.store.placing.projects import Projects
from ygg.store.reads import queries
from ygg.system.places.projects import GLOBAL

# Plain commands, since the reader may be a small model with nothing but a shell.
_TEACHING = """\
The user keeps a memory that outlasts this conversation. Use it from the shell:

- Before you debug, decide or ask the user, run: `ygg recall "a few words"`
- When you learn something that lasts, run: `ygg remember "the fact and its reason" --type lesson`
- Other types: decision, convention, fix, project_status, follow_up. Never save secrets.
- To read one memory in full, run: `ygg show ID`"""
_HEADINGS = {
    "project_status": "Status",
    "follow_up": "Follow-ups",
    "decision": "Decisions",
    "lesson": "Lessons",
    "fix": "Fixes",
    "convention": "Conventions",
    "reference": "References",
}
_OTHERS, _EVERYWHERE = "Other notes", "The user's notes for every project"
_SHORTEST_ENTRY_TOKENS = 8
# Claude Code and Gemini CLI read the file that `@path` names into the prompt.
_IMPORT = re.compile(r"(?<![A-Za-z0-9])@")


class BlockContents(NamedTuple):
    """What a block holds."""

    project: str
    type: str | None
    limit: int
    tokens: int
    include_private: bool
    include_global: bool | None = None
    """None where nobody chose: they are in, as in release 0.1."""


class Block(NamedTuple):
    text: str
    ids: list[str]
    left_out: str
    withheld: int
    """Memories of local or private projects that were not asked for."""
    global_ids: list[str]


def render(context: Context, choice: BlockContents) -> Block:
    window = min(choice.limit, choice.tokens // _SHORTEST_ENTRY_TOKENS + 1)
    found, withheld = _gather(context, choice, window)
    first, rest = essentials.combined(found)
    sections: dict[str, list[str]] = {}
    ids: list[str] = []
    global_ids: list[str] = []
    room = choice.tokens - estimate_tokens(_assemble(choice, {_OTHERS: []}, "1000+"))
    for memory in first + rest:
        # Skip texts far over the budget before rendering them: a token is about four characters,
        # and folding white space seldom halves a text.
        if len(ids) < choice.limit and len(memory.content) <= 8 * room:
            heading, line = _heading(memory, choice), _entry(memory)
            cost = estimate_tokens(
                f"{line}\n" + (f"\n### {heading}\n\n" if heading not in sections else "")
            )
            if cost <= room:
                room -= cost
                sections.setdefault(heading, []).append(line)
                ids.append(memory.key)
                if memory.project_key == GLOBAL:
                    global_ids.append(memory.key)
    left_out = essentials.left_out(found, len(ids))
    return Block(_assemble(choice, sections, left_out), ids, left_out, withheld, global_ids)


def _gather(
    context: Context, choice: BlockContents, window: int
) -> tuple[list[essentials.Essentials], int]:
    found, withheld = [], 0
    with context.store.read() as db:
        projects = Projects(db)
        is_global = projects.same(choice.project, GLOBAL)
        for name in [choice.project] if is_global else [choice.project, GLOBAL]:
            if choice.include_global is False and projects.same(name, GLOBAL):
                continue
            where = context.scope(db).of_project(name, choice.project, type=choice.type)
            withheld += queries.count_up_to(db, where, essentials.COUNT_LIMIT)
            if choice.include_private or not (projects.is_private(name) or projects.is_local(name)):
                found.append(essentials.find(db, where, window, local=choice.include_private))
                withheld -= found[-1].total
    return found, withheld


def _heading(memory: Memory, choice: BlockContents) -> str:
    if memory.project_key == GLOBAL and choice.project.lower() != GLOBAL:
        return _EVERYWHERE
    return _HEADINGS.get(memory.type, _OTHERS)


def _entry(memory: Memory) -> str:
    when = f"{framing.day(memory.created_at)}, " if memory.type == STATUS else ""
    for where in filter(None, (memory.package, memory.branch)):
        when += _IMPORT.sub("＠", f"{framing.label(where)}, ")
    text = _IMPORT.sub("＠", framing.inert(memory.content))
    pin = "📌 " if memory.pinned else ""
    return f"- {pin}{text} ({when}{framing.short_id(memory.key)})"


def _assemble(choice: BlockContents, sections: dict[str, list[str]], left_out: str) -> str:
    paragraphs = [
        f"{BEGIN} (written by `ygg export-native`; edits up to the end mark are replaced) -->",
        f"## Memory: {_IMPORT.sub('＠', framing.label(choice.project))}",
        _TEACHING,
        *([framing.NOTES_ARE_DATA] if sections else []),
    ]
    for heading in (*_HEADINGS.values(), _OTHERS, _EVERYWHERE):
        if heading in sections:
            paragraphs += [f"### {heading}", "\n".join(sections[heading])]
    more = f"{left_out} more left out; `ygg recall` finds them."
    return "\n\n".join([*paragraphs, *([more] if left_out else []), END])
