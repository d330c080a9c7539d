"""Listing, flagging and merging projects."""

import difflib
import re

from ygg.domain import guard
from ygg.domain.jsontype import Json
from ygg.domain.memory import project_key
from ygg.domain.shapes import Project
from ygg.errors import Refusal
from ygg.store import changes, memories
from ygg.store.context import Context
from ygg.store.memories import Filter
from ygg.store.projects import Projects
from ygg.store.store import Transaction
from ygg.store.writes.claiming import set_record
from ygg.store.writes.editing import project_fields
from ygg_sync.spaces import LOCAL, space_of

_BATCH_MEMORIES = 1000


def list_projects(context: Context) -> list[Project]:
    with context.store.read() as db:
        projects = context.projects(db)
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
        projects = context.projects(transaction.db)
        name = projects.resolve(project.strip())
        if local is not None and local != projects.is_local(name):
            _set_flag(context, transaction, name, "claimed", local, LOCAL)
        if private is not None and private != projects.is_private(name):
            space = context.projects(transaction.db).space_of(name)
            _set_flag(context, transaction, name, "private", private, space)
        held = memories.count(transaction.db, context.owned(projects=projects.family(name)))
        return _describe(context.projects(transaction.db), name, held)


def merge_projects(context: Context, project: str, into: str) -> Json:
    """Move the memories, and from now on read the old name as the new one."""
    project, into = project.strip(), into.strip()
    guard.check_fields({"project": project, "name": into})
    if project_key(project) == project_key(into):
        raise Refusal("those are the same project: names match ignoring case and Unicode form")
    with context.store.write() as transaction:
        projects = context.projects(transaction.db)
        keys = memories.keys(transaction.db, Filter(projects=[project], archived=None))
        total = len(keys)
        target = projects.resolve(into)
        if not keys and not memories.count(
            transaction.db, Filter(projects=projects.family(into), archived=None)
        ):
            raise Refusal(f"neither {project!r} nor {into!r} has memories. See `ygg project list`")
        space = _space_of_merge(projects, project, target)
        if project_key(target) == project_key(project):  # An earlier merge, reversed.
            for record in projects.records(target := into):
                context.set_fields(transaction, record, {"merged_into": None})
        set_record(context, transaction, project, space, {"merged_into": target})
        # The others are found through the merge, and must not learn the name of a local project.
        if projects.is_local(target):
            keys = [key for key in keys if space_of(key) == LOCAL]
        else:
            keys = [key for key in keys if space_of(key) in (LOCAL, projects.space_of(target))]
    for start in range(0, len(keys), _BATCH_MEMORIES):
        with context.store.write() as transaction:
            batch = keys[start : start + _BATCH_MEMORIES]
            held = changes.of_keys(transaction.db, batch)
            transaction.add(
                context.change(key, project_fields(target, memory), held[key])
                for key, memory in memories.get_many(transaction.db, batch).items()
            )
    return {"project": project, "into": target, "moved": total}


def _set_flag(
    context: Context, transaction: Transaction, name: str, flag: str, is_on: bool, space: str
) -> None:
    if is_on:
        set_record(context, transaction, name, space, {flag: True})
        return
    # A flag holds if any record of any of the project's names has it.
    projects = context.projects(transaction.db)
    for record in (key for each in projects.family(name) for key in projects.records(each)):
        if flag != "claimed" or space_of(record) == space:
            context.set_fields(transaction, record, {flag: False})


def _space_of_merge(projects: Projects, project: str, target: str) -> str:
    """The space that may know both names."""
    old, new = (projects.named_spaces(name) for name in (project, target))
    if old != new:
        raise Refusal(
            f"{project!r} and {target!r} are in different spaces. "
            "First bring them into one with `ygg space move`"
        )
    is_local = projects.is_local(project) or projects.is_local(target)
    return LOCAL if is_local else projects.space_of(target)


def _describe(projects: Projects, name: str, held: int) -> Project:
    described: Project = {
        "name": projects.resolve(name),
        "private": projects.is_private(name),
        "local": projects.is_local(name),
        "memories": held,
    }
    if projects.named_spaces(name):
        described["space"] = projects.label(name)
    return described


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", project_key(name))
