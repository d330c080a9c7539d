"""What an agent is told after a tool call: a fix or a cure, notes on a file, or to save a fix."""

from collections.abc import Sequence
from typing import cast

from ygg.domain import framing
from ygg.domain.jsontype import Json
from ygg.domain.memory import Memory
from ygg.domain.shapes import Hit
from ygg.operations.chats import offering
from ygg.operations.hooks import applicability, nudges, prompt_hook, recent_failures
from ygg.operations.memories import successors
from ygg.operations.memories.records import records
from ygg.search import fixes
from ygg.store.context import Context
from ygg.store.projections import search_index
from ygg.store.sqlite.sql import Db
from ygg.system import activity
from ygg.system.marks import FIX_SHOWN
from ygg.system.places import anchors
from ygg.system.places.projects import GLOBAL

_MOST_FIXES = 2
_MOST_NOTES = 5
_FIXES = "That error was met before:"
_NOTES = "Saved notes on {}:"


def answer_tool_hook(
    context: Context,
    current_project: str,
    errors: Sequence[str] = (),
    files: Sequence[str] = (),
    now_passes: bool = False,
    shown: Sequence[str] = (),
    marks: Sequence[str] = (),
    settings: dict[str, str] | None = None,
    command: str = "",
    output: str = "",
    session: str = "",
) -> Json:
    """A fix comes even if the brief held it: the agent ran into the error all the same.

    `command` and `output` are those of the errors.
    """
    with context.store.read() as db:
        known = _fixes(context, db, errors, current_project)
        unshown = [memory for memory in known if _fix_mark(memory) not in marks]
        cure = offering.Offer()
        if command and not known:
            cure = offering.cure(context, command, output, current_project, session, marks)
        lines = [*_section(context, db, _FIXES, unshown, current_project), *cure.lines]
        noted: list[Memory] = []
        for path in files:
            seen = {*shown, *(memory.key for memory in unshown + noted)}
            name, about = _name(context, path), _about(context, db, path, current_project)
            about = [memory for memory in about if memory.key not in seen]
            room = _MOST_NOTES - len(noted)
            lines += _section(context, db, _NOTES.format(name), about[:room], current_project)
            if left_out := len(about[room:]):
                lines.append(f"{left_out} more on {name}: ygg_recall finds them.")
            noted += about[:room]
    if errors and not known:
        recent_failures.note(context, current_project, session, errors)
    ids = [memory.key for memory in unshown + noted]
    context.store.uses.count(ids, context.clock())
    is_due = now_passes and nudges.are_on(context, settings or {})
    nudge = nudges.for_fix(marks) if is_due else nudges.Nudge()
    return {
        "text": "\n".join(filter(None, [framing.wrapped(lines), nudge.text])),
        "ids": ids,
        "has_fix": bool(known),
        "marks": [*map(_fix_mark, unshown), *cure.marks, *nudge.marks],
        "counted": [
            *(activity.FIX for _ in (*unshown, *cure.marks)),
            *(activity.FILE_NOTE for _ in noted),
            *([activity.NUDGE] if nudge.text else []),
        ],
    }


def _fix_mark(memory: Memory) -> str:
    return FIX_SHOWN + memory.key


def _fixes(context: Context, db: Db, errors: Sequence[str], project: str) -> list[Memory]:
    """For each error, this project's come before those of others, and fixes before other types."""
    scope = context.scope(db)
    projects, where = scope.projects, scope.seen_from(project)

    def order(memory: Memory) -> tuple[bool, bool]:
        return not applicability.is_own(projects, project, memory.project), memory.type != "fix"

    found: dict[str, Memory] = {}
    for quoting in fixes.quoting(db, errors, where):
        for memory in sorted(quoting, key=order):
            if applicability.may_come(memory, projects, project):
                found.setdefault(memory.content, memory)
    return list(found.values())[:_MOST_FIXES]


def _about(context: Context, db: Db, path: str, project: str) -> list[Memory]:
    """Those of the project, of any repository around it, and of `global`.

    Each names the file from its own top.
    """
    scope = context.scope(db)
    projects = scope.projects
    found: dict[str, Memory] = {}
    for each in (project, *projects.around(project), GLOBAL):
        place = projects.place_in(each) or context.place
        if place and (name := anchors.relative(path, place)):
            where = scope.seen_from(project, projects=projects.family(each))
            found |= {memory.key: memory for memory in search_index.about_file(db, name, where)}
    return list(found.values())


def _name(context: Context, path: str) -> str:
    return framing.inert((context.place and anchors.relative(path, context.place)) or path)


def _section(
    context: Context, db: Db, heading: str, memories: list[Memory], project: str
) -> list[str]:
    if not memories:
        return []
    newer = successors.rivals_of(context, db, memories)
    shown = successors.together(memories, newer, (), 2 * len(memories))
    hits = cast(list[Hit], records(context, db, shown))
    successors.note_on(context, db, hits, newer)
    return [heading, *prompt_hook.notes(hits, project, context.projects(db))]
