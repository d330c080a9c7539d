"""Listing, flagging, merging and parting projects."""

from ygg.domain import limits, repository_identity
from ygg.domain.jsontype import Json
from ygg.domain.memory import fold, project_key
from ygg.domain.shapes import CurrentProject, Project
from ygg.errors import Refusal
from ygg.operations.placing import project_lookup
from ygg.store.context import Context
from ygg.store.log import changes
from ygg.store.placing.projects import KNOWN_REMOTE, NAME_TAKEN, SHARED_ROOT, Projects
from ygg.store.projections import memories
from ygg.store.projections.memories import Filter
from ygg.store.sqlite.sql import Db
from ygg.store.transaction import Transaction, batches
from ygg.store.writes.claiming import set_record
from ygg.store.writes.editing import project_fields
from ygg.system.places.projects import (
    BY_CALLER,
    BY_CHECKOUT,
    BY_FOLDER,
    BY_HOST,
    BY_MARKER,
    BY_ORIGIN,
    GLOBAL,
    MARKER_FILE,
    Place,
)
from ygg_sync.space_keys import LOCAL, SHARED, space_of

_WHY = {
    BY_CALLER: "YGG_PROJECT names it",
    BY_MARKER: f"a {MARKER_FILE} file names it",
    BY_ORIGIN: "the git origin is {place.origin}",
    BY_CHECKOUT: "that is the folder of this repository, which has no origin",
    BY_HOST: "that is the folder that the agent's host has open",
    BY_FOLDER: "that is this folder's name",
    KNOWN_REMOTE: "the git origin {place.origin} is known as this project's",
    SHARED_ROOT: "this repository has the same first commit, as after a rename or a fork",
    NAME_TAKEN: "the name {place.project!r} belongs to another repository",
}


def list_projects(context: Context) -> list[Project]:
    with context.store.read() as db:
        projects = context.projects(db)
        counts = memories.count_by(db, context.scope(db).all(), "project")
    listed: dict[str, Project] = {}
    for name, count in [*counts.items(), *((name, 0) for name in projects.flagged())]:
        entry = _describe(projects, name, 0)
        listed.setdefault(project_key(entry["name"]), entry)["memories"] += count
    return list(listed.values())


def near_projects(context: Context, project: str) -> list[str]:
    """Other projects whose names could be a spelling of this one."""
    with context.store.read() as db:
        return project_lookup.near(context, db, context.projects(db), project)


def current_project(context: Context) -> CurrentProject:
    """The project of the caller's folder, and why."""
    place = context.place or Place(GLOBAL)
    with context.store.read() as db:
        projects = context.projects(db)
    name, known = projects.resolve(projects.here), projects.traces_of(projects.here)
    why = _WHY[projects.why_here or place.named_by].format(place=place)
    if project_key(name) != project_key(projects.here):
        why += f", and {projects.here!r} was merged into it"
    return {
        "name": name,
        "why": why,
        "folder": place.top,
        "package": place.package or None,
        "branch": place.branch or None,
        "remotes": sorted(known.remotes),
        "inside": projects.around(name),
    }


def part_project(context: Context, name: str | None = None) -> Json:
    """Make the caller's repository a project of its own. No memory moves.

    It keeps the space and the flags of the project that it leaves, so nothing gets more readers.
    """
    place = context.place
    if not (place and place.origin):
        raise Refusal(
            "only a repository that is named by its origin can be parted. "
            f"Put a name for this folder in a {MARKER_FILE} file instead"
        )
    with context.store.write() as transaction:
        db = transaction.db
        projects = context.projects(db)
        old = projects.resolve(projects.here)
        new = _name_after_parting(db, projects, place, old) if name is None else name.strip()
        limits.check_fields({"project": new})
        _check_parting(db, projects, old, new)
        space = projects.space_of(old)
        # The root stays with the repositories that remain, which may have the same.
        is_last = projects.traces_of(old).remotes <= {place.origin, place.written_origin}
        leaving = repository_identity.fields_of(
            place if is_last else place._replace(root_commit="")
        )
        leaving.append(repository_identity.REMOTE + place.written_origin)
        for record in (key for each in projects.family(old) for key in projects.records(each)):
            folded = fold(changes.of_key(db, record))
            held = [field for field in leaving if folded and folded.fields.get(field)]
            context.set_fields(transaction, record, dict.fromkeys(held, False))
        for record in projects.records(new):
            context.set_fields(transaction, record, {"merged_into": None})
        kept = {"private": projects.is_private(old), "claimed": space != SHARED}
        fields = [*repository_identity.fields_of(place), *(flag for flag in kept if kept[flag])]
        set_record(context, transaction, new, space, dict.fromkeys(fields, True))
        stayed = memories.count(
            db, context.scope(db).all(projects=context.projects(db).family(old))
        )
    return {"project": new, "parted_from": old, "stayed": stayed}


def _name_after_parting(db: Db, projects: Projects, place: Place, old: str) -> str:
    names = [place.project, *repository_identity.longer_names(place)]
    free = (
        name
        for name in names
        if project_key(name) != project_key(old)
        and (projects.same(name, old) or not projects.exists(name))
    )
    return next(free, names[-1])


def _check_parting(db: Db, projects: Projects, old: str, new: str) -> None:
    if project_key(new) in (project_key(old), GLOBAL):
        raise Refusal(f"give a name other than {new!r}")
    if projects.exists(new) and not projects.same(new, old):
        raise Refusal(f"there is a project {new!r} already. Give another name")


def set_project(
    context: Context, project: str, private: bool | None = None, local: bool | None = None
) -> Project:
    limits.check_fields({"project": project})
    with context.store.write() as transaction:
        projects = context.projects(transaction.db)
        name = projects.resolve(project.strip())
        if local is not None and local != projects.is_local(name):
            _set_flag(context, transaction, name, "claimed", local, LOCAL)
            if not local and context.scope(transaction.db).holds_back(name):
                raise Refusal(
                    f"{name!r} has moved out of shared, or belongs to a space that is not here. "
                    "Choose where it goes with `ygg space move PROJECT SPACE`"
                )
        if private is not None and private != projects.is_private(name):
            space = context.projects(transaction.db).space_of(name)
            _set_flag(context, transaction, name, "private", private, space)
        held = memories.count(
            transaction.db, context.scope(transaction.db).all(projects=projects.family(name))
        )
        return _describe(context.projects(transaction.db), name, held)


def merge_projects(context: Context, project: str, into: str) -> Json:
    """Move the memories, and from now on read the old name as the new one."""
    project, into = project.strip(), into.strip()
    limits.check_fields({"project": project, "name": into})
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
    for batch in batches(keys):
        with context.store.write() as transaction:
            held = changes.of_keys(transaction.db, batch)
            transaction.add(
                context.change(key, project_fields(target, memory), held[key])
                for key, memory in memories.get_many(transaction.db, batch).items()
            )
    with context.store.read() as db:
        projects = context.projects(db)
    flags = {"private": projects.is_private(target), "local": projects.is_local(target)}
    return {"project": project, "into": target, "moved": total, **flags}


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
