"""Adding a memory."""

from collections.abc import Mapping, Sequence
from typing import Any

from ygg.domain import limits
from ygg.domain.jsontype import Json
from ygg.domain.keys import new_key
from ygg.domain.memory import (
    BRANCH,
    BY_FENCE,
    DEFAULTS,
    EXACT_SUBJECT,
    FILE,
    FILES_SEEN_IN,
    KEPT_HERE,
    META,
    PACKAGE,
    SUBJECT,
    TAG,
    WHEN,
    Memory,
    exactly,
    project_key,
    text_hash,
)
from ygg.errors import Refusal
from ygg.store.context import Context
from ygg.store.placing.projects import Projects
from ygg.store.projections import memories
from ygg.store.projections.memories import Filter
from ygg.store.sqlite.sql import Db
from ygg.store.transaction import Transaction
from ygg.store.writes import approval
from ygg.store.writes.claiming import note_traces, space_for_new
from ygg.system.places.projects import GLOBAL
from ygg_sync.space_keys import SHARED

DERIVED_METADATA = frozenset(
    "project scope type source content_hash skip_extraction confidence tags pinned status".split()
)


def save(context: Context, transaction: Transaction, fields: Json) -> tuple[str, bool]:
    """The memory's key, and whether it is new. A duplicate gains tags, pin, cue and files."""
    scope = context.scope(transaction.db)
    projects = scope.projects
    fields = fields | {"project": projects.resolve(fields["project"])}
    space = space_for_new(context, transaction, projects, fields["project"])
    note_traces(context, transaction, projects, fields["project"], space)
    twin = find_duplicate(transaction.db, fields, projects)
    if scope.holds_back(fields["project"]):
        fields[META + KEPT_HERE] = BY_FENCE
    if approval.is_needed(context, fields) and (not twin or _gains(twin, fields)):
        whole = approval.fields_of(twin) | _gains(twin, fields) if twin else fields
        return approval.propose(context, transaction, whole, space, twin), True
    if twin:
        context.set_fields(transaction, twin.key, _gains(twin, fields))
        return twin.key, False
    key = new_key(space)
    transaction.add_new(context.change(key, fields))
    return key, True


def new_fields(
    context: Context,
    *,
    content: str,
    project: str | None = None,
    scope: str | None = None,
    tags: Sequence[str] = (),
    metadata: Mapping[str, Any] | None = None,
    **plain: Any,
) -> Json:
    """The fields of a memory's first change. Values equal to the default are left out."""
    project = GLOBAL if project is None else project.strip()
    given = {
        "user_id": context.user_id,
        "namespace": context.namespace,
        "scope": scope or ("global" if project_key(project) == GLOBAL else "project"),
        **plain,
    }
    fields = {
        name: value
        for name, value in given.items()
        if value is not None and (name == "type" or value != DEFAULTS.get(name))
    }
    kept_tags = limits.clean_tags(tags)
    limits.check_tag_count(len(kept_tags))
    return (
        {"content": content, "project": project, **fields}
        | {TAG + tag: True for tag in kept_tags}
        | metadata_fields(
            {name: value for name, value in (metadata or {}).items() if value is not None}
        )
    )


def subject_fields(subject: str) -> Json:
    """An empty subject removes it."""
    if len(subject) > limits.MAX_NAME_CHARACTERS:
        raise Refusal(f"the subject is longer than {limits.MAX_NAME_CHARACTERS} characters")
    return {META + SUBJECT: " ".join(subject.split()) or None}


def metadata_fields(metadata: Mapping[str, Any]) -> Json:
    return {META + name: value for name, value in metadata.items() if name not in DERIVED_METADATA}


def find_duplicate(db: Db, fields: Mapping[str, Any], projects: Projects) -> Memory | None:
    """A live memory with the same owner, project, type and text, that applies where this does.

    Two keys of a framework are no duplicates, whatever they hold.
    """
    new = DEFAULTS | dict(fields)
    if key := _exact_subject_in(new):
        held = memories.by_age(db, Filter(subjects=[exactly(key)]), None, oldest_first=True)
    else:
        held = memories.with_text_hash(db, text_hash(new["content"]))
    for memory in held:
        same = all(
            getattr(memory, name) == new[name]
            for name in ("content", "user_id", "namespace", "type")
        )
        if (
            same
            and memory.exact_subject == key
            and not memory.archived
            and memory.package in ("", new.get(META + PACKAGE))
            and memory.branch in ("", new.get(META + BRANCH))
            and projects.same(memory.project, new["project"])
            and _stands_in(memory, projects, new["project"])
        ):
            return memory
    return None


def _exact_subject_in(fields: Json) -> str:
    return given if isinstance(given := fields.get(META + EXACT_SUBJECT), str) else ""


def _stands_in(copy: Memory, projects: Projects, project: str) -> bool:
    """A copy must reach the same machines. For a local project, one saved earlier will do."""
    is_earlier = copy.space == SHARED and projects.is_local(project)
    return is_earlier or copy.space == projects.space_of(project)


def _gains(twin: Memory, fields: Json) -> Json:
    tags = [name for name in fields if name.startswith(TAG) and name[len(TAG) :] not in twin.tags]
    limits.check_tag_count(len(twin.tags) + len(tags))
    pin = ["pinned"] if fields.get("pinned") and not twin.pinned else []
    applies = {
        name: value
        for name, value in fields.items()
        if name.startswith((META + WHEN, META + SUBJECT, META + FILE, META + FILES_SEEN_IN))
        and twin.extra.get(name[len(META) :]) != value
    }
    return dict.fromkeys(tags + pin, True) | applies
