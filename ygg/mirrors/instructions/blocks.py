"""Blocks in instruction files such as AGENTS.md: their text, and keeping all of them current.

The same store always gives the same text.
"""

import logging
import os
import re
import subprocess
import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ygg.domain import framing
from ygg.domain.framing import estimate_tokens
from ygg.domain.jsontype import Json
from ygg.domain.memory import Memory
from ygg.domain.origin import IMPORT_NODE
from ygg.errors import Refusal, YggError
from ygg.mirrors.followers import BLOCKS
from ygg.mirrors.instructions.file import BEGIN, END, BeingWritten, InstructionFile, put_block
from ygg.search import essentials
from ygg.store.context import Context
from ygg.store.placing import spaces
from ygg.store.placing.projects import Projects
from ygg.store.projections import queries
from ygg.store.sqlite import state
from ygg.system.places.projects import GLOBAL
from ygg.system.text import digest_of
from ygg_sync import programs
from ygg_sync.locks import Lock

log = logging.getLogger(__name__)

_TURN_S = 10.0
_GIT_TIMEOUT_S = 10.0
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
    withheld: int
    """Memories of local or private projects that were not asked for."""
    global_ids: list[str]


def export(
    context: Context, path: Path, choice: BlockContents, *, allow_empty: bool = True
) -> Json:
    path = Path(os.path.realpath(path))
    with _turn(context):
        if not (allow_empty or _has_own_memories(context, choice)):
            raise Refusal(f"there are no such memories in {choice.project!r}. See `ygg list`")
        global_ids = []
        if choice.include_global is None and _would_be_committed(path):
            global_ids = _render(context, choice).global_ids
            choice = choice._replace(include_global=False)
        block = _render(context, choice)
        InstructionFile(path).has_block()  # A file that will be refused is not recorded.
        before = context.facts(BLOCKS).get(_name(path))
        owner = {"user_id": context.user_id, "namespace": context.namespace}
        entry = {"choice": choice._asdict(), "owner": owner, "digest": ""}
        entry["spaces"] = _spaces_of(context, choice.project)
        # Recorded first: after a crash, no block may exist that a delete would not reach.
        _record(context, path, entry)
        try:
            outcome = put_block(path, block.text)
        except YggError:
            _record(context, path, before)
            raise
        _record(context, path, entry | {"digest": digest_of(block.text)})
    return {
        "status": outcome,
        "path": str(path),
        "ids": block.ids,
        "tokens": framing.estimate_tokens(block.text),
        "withheld": block.withheld,
        "withheld_global": len(global_ids),
    }


def exposing_blocks(context: Context) -> list[Json]:
    """Those that hold global memories unasked, in a file that git would commit."""
    found = []
    for name, entry in context.facts(BLOCKS).items():
        path, choice = _path(name), BlockContents(**entry["choice"])
        if choice.include_global is None and os.path.isfile(path):
            ids = _render(replace(context, **entry["owner"]), choice).global_ids
            if _may_name(path, ids) and _would_be_committed(path):
                found.append({"path": str(path), "project": choice.project, "memories": len(ids)})
    return found


def _spaces_of(context: Context, project: str) -> list[str]:
    with context.store.read() as db:
        return Projects(db).named_spaces(project)


def _has_own_memories(context: Context, choice: BlockContents) -> bool:
    """Global memories do not count, since every block has them."""
    with context.store.read() as db:
        where = context.scope(db).all(
            projects=Projects(db).family(choice.project), type=choice.type
        )
        return queries.count_up_to(db, where, 1) > 0


def remove(context: Context, path: Path) -> Json:
    path = Path(os.path.realpath(path))
    with _turn(context):
        outcome = put_block(path, None)
        _record(context, path, None)
    return {"status": "unchanged" if outcome == "absent" else outcome, "path": str(path)}


def refresh(context: Context, deleted: list[str]) -> bool:
    """False if a file was being written, and is worth another try.

    A missing block is not put back, but stays recorded: it may return with a git branch.
    """
    stuck, is_done = [], True
    with _turn(context):
        with context.store.read() as db:
            entries, left = state.all_of(db, BLOCKS), spaces.left(db)
        for name, entry in entries.items():
            path = _path(name)
            try:
                if left.isdisjoint(entry.get("spaces", ())):
                    _refresh_one(context, path, entry, bool(deleted))
                else:  # Its heading and its record name a project of that space.
                    put_block(path, None)
                    _record(context, path, None)
            except YggError as error:
                is_done &= not isinstance(error, BeingWritten)
                if _may_name(path, deleted):
                    stuck.append(str(error))
                elif context.in_daemon:
                    log.warning("a block was not refreshed: %s", error)
    if stuck:
        raise YggError(f"deleted text is still in an instruction file: {'; '.join(stuck)}")
    return is_done


def _refresh_one(context: Context, path: Path, entry: Json, after_delete: bool) -> None:
    if (claiming := _spaces_of(context, entry["choice"]["project"])) != entry.get("spaces", []):
        entry = entry | {"spaces": claiming}
        _record(context, path, entry)
    if not os.path.isfile(path):
        return
    block = _render(replace(context, **entry["owner"]), BlockContents(**entry["choice"]))
    # Touch the file only if the block changed: another git branch's copy must stay clean.
    is_new = digest_of(block.text) != entry["digest"]
    if is_new or after_delete:
        outcome = put_block(path, block.text, only_existing=True)
        if outcome == "absent" and BEGIN in InstructionFile(path).text:
            raise YggError(f"{path} has a block's marks only in quotes or in a code fence")
        if is_new and outcome != "absent":
            _record(context, path, entry | {"digest": digest_of(block.text)})


def _may_name(path: Path, keys: list[str]) -> bool:
    if not keys:
        return False
    try:
        text = InstructionFile(path).text
    except YggError:
        return True
    return any(framing.short_id(key) in text for key in keys)


def _name(path: Path) -> str:
    """A path need not be valid Unicode."""
    return os.fsencode(path).hex()


def _path(name: str) -> Path:
    return Path(os.fsdecode(bytes.fromhex(name)))


def _record(context: Context, path: Path, entry: Json | None) -> None:
    context.save_facts(BLOCKS, {_name(path): entry})


def _turn(context: Context) -> Lock:
    """One writer at a time, or an older text could land on a newer one."""
    if context.store.read_only:
        raise YggError(
            f"{context.home.path} is read-only here, so a block could not be kept current. "
            "Run this outside the sandbox"
        )
    return context.home.lock("instructions", "writing instruction files", _TURN_S)


def _would_be_committed(path: Path) -> bool:
    """It is in a working tree and not ignored. If git cannot say, it counts as not ignored."""
    top = next((each for each in path.parents if os.path.exists(each / ".git")), None)
    if top is None:
        return False
    try:
        asked = programs.run(
            ["git", "-c", "core.fsmonitor=", "check-ignore", "-q", "--", path.relative_to(top)],
            None,
            _GIT_TIMEOUT_S,
            cwd=top,
            creationflags=programs.NO_WINDOW,
        )
    except (OSError, subprocess.TimeoutExpired):
        return True
    return asked.returncode != 0


def _render(context: Context, choice: BlockContents) -> Block:
    window = min(choice.limit, choice.tokens // essentials.SHORTEST_ENTRY_TOKENS + 1)
    found, withheld = _gather(context, choice, window)
    first, rest = essentials.combined(found)

    def entry(memory: Memory) -> str:
        return _entry(memory, is_earlier=bool(chosen.successor_of(memory)))

    def cost_of(memory: Memory, room: int) -> int:
        # A text far over the room is not rendered: a token is about four characters, and folding
        # white space seldom halves a text.
        if len(memory.content) > 8 * room:
            return room + 1
        heading = _heading(memory, choice)
        is_new = all(_heading(each, choice) != heading for each in chosen.taken.values())
        return estimate_tokens(f"{entry(memory)}\n" + f"\n### {heading}\n\n" * is_new)

    chosen = essentials.Selection(found, cost_of)
    current, earlier, earliest = chosen.apart(first, choice.tokens)
    room = choice.tokens - estimate_tokens(_assemble(choice, {_OTHERS: []}, "1000+"))
    chosen.take(current + earlier + rest + earliest, room, choice.limit, with_related=False)
    sections: dict[str, list[str]] = {}
    for group in chosen.groups():
        sections.setdefault(_heading(group[0], choice), []).extend(map(entry, group))
    global_ids = [key for key, memory in chosen.taken.items() if memory.project_key == GLOBAL]
    left_out = essentials.left_out(found, len(chosen.taken))
    return Block(_assemble(choice, sections, left_out), list(chosen.taken), withheld, global_ids)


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


def _entry(memory: Memory, *, is_earlier: bool) -> str:
    """The file may be committed, so it reads the same on every machine, in any time zone."""
    when = time.strftime("%Y-%m-%d, ", time.gmtime(memory.stated_at))
    by = f"by {memory.author}" if memory.author not in ("", IMPORT_NODE) else ""
    for where in filter(None, (framing.EARLIER * is_earlier, by, memory.package, memory.branch)):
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
