"""Listing, flagging and merging projects."""

import difflib
import re

from ygg.domain import guard
from ygg.domain.jsontype import Json
from ygg.domain.memory import project_key, project_record_key
from ygg.domain.shapes import Project
from ygg.errors import Refusal
from ygg.store import changes, memories, state
from ygg.store.context import Context
from ygg.store.memories import Filter
from ygg.store.projects import LOCAL_TOPIC, Projects
from ygg.store.store import Transaction
from ygg.store.writes.editing import project_fields

_BATCH_MEMORIES = 1000


def list_projects(context: Context) -> list[Project]:
    with context.store.read() as db:
        projects = Projects(db)
        counts = memories.count_by(db, context.owned(), "project")
    listed: dict[str, Project] = {}
    for name, count in [*counts.items(), *((name, 0) for name in projects.flagged())]:
        entry = _describe(projects, name, 0)
        listed.setdefault(project_key(entry["name"]), entry)["memories"] += count
    return list(listed.values())


def near_projects(context: Context, project: str) -> list[str]:
    """Other projects whose names could be a spelling of this one."""
    own = _letters(project)
    return [
        entry["name"]
        for entry in list_projects(context)
        if project_key(entry["name"]) != project_key(project)
        and difflib.SequenceMatcher(a=own, b=_letters(entry["name"])).ratio() >= 0.85
    ]


def set_project(
    context: Context, project: str, private: bool | None = None, local: bool | None = None
) -> Project:
    guard.check_fields({"project": project})
    with context.store.write() as transaction:
        projects = Projects(transaction.db)
        name = projects.resolve(project.strip())
        # A flag holds if any of the project's names has it, so clearing it clears them all.
        others = [key for key in projects.family(name) if key != project_key(name)]
        if private is not None and private != projects.is_private(name):
            for each in [name] if private else [name, *others]:
                _set_record(context, transaction, each, {"private": private})
        if local is not None:
            for each in [name] if local else [name, *others]:
                state.put(transaction.db, LOCAL_TOPIC, project_key(each), each if local else None)
        held = memories.count(transaction.db, context.owned(projects=projects.family(name)))
        return _describe(Projects(transaction.db), name, held)


def merge_projects(context: Context, project: str, into: str) -> Json:
    """Move the memories, and from now on read the old name as the new one."""
    project, into = project.strip(), into.strip()
    guard.check_fields({"project": project, "name": into})
    if project_key(project) == project_key(into):
        raise Refusal("those are the same project: names match ignoring case and Unicode form")
    with context.store.write() as transaction:
        projects = Projects(transaction.db)
        keys = memories.keys(transaction.db, Filter(projects=[project], archived=None))
        target = projects.resolve(into)
        if not keys and not memories.count(
            transaction.db, Filter(projects=projects.family(into), archived=None)
        ):
            raise Refusal(f"neither {project!r} nor {into!r} has memories. See `ygg project list`")
        if project_key(target) == project_key(project):  # An earlier merge, reversed.
            _set_record(context, transaction, target := into, {"merged_into": None})
        _set_record(context, transaction, project, {"merged_into": target})
    for start in range(0, len(keys), _BATCH_MEMORIES):
        with context.store.write() as transaction:
            batch = keys[start : start + _BATCH_MEMORIES]
            held = changes.of_keys(transaction.db, batch)
            transaction.add(
                context.change(key, project_fields(target, memory), held[key])
                for key, memory in memories.get_many(transaction.db, batch).items()
            )
    return {"project": project, "into": target, "moved": len(keys)}


def _set_record(context: Context, transaction: Transaction, name: str, fields: Json) -> None:
    context.set_fields(transaction, project_record_key(name), {"name": name, **fields})


def _describe(projects: Projects, name: str, held: int) -> Project:
    return {
        "name": projects.resolve(name),
        "private": projects.is_private(name),
        "local": projects.is_local(name),
        "memories": held,
    }


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", project_key(name))
