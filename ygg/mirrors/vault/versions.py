"""What a note shows of a memory, and which of its changes the note was written from.

A note lists the changes that decided what it shows. Folding just those gives its base again, on any
machine and whatever arrived since, so the difference from the base is exactly a person's edit.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from ygg.domain.memory import DEFAULTS, RELATION, RELATION_TYPES, TAG, usable
from ygg.mirrors.vault import markdown, names
from ygg_sync import merge
from ygg_sync.change import Change, is_key
from ygg_sync.merge import TEXT_FIELD

VERSION = "ygg_version"
CONFLICT = "ygg_conflict"
NAMES = ("type", "project")
FLAGS = ("pinned", "archived")
RELATIONS = tuple(relation.lower() for relation in RELATION_TYPES)
_SHOWN = (TEXT_FIELD, *NAMES, *FLAGS)
_ID_BYTES = 4

Fields = dict[str, Any]
Properties = dict[str, markdown.Value | None]


def deciders(held: Iterable[Change]) -> dict[str, Change]:
    """For each field that a note shows, the change that decides it."""
    return {
        name: change
        for change in merge.in_order(held)
        for name, value in change.set.items()
        if (name in _SHOWN or name.startswith((TAG, RELATION))) and usable(name, value)
    }


def fields_of(held: Iterable[Change]) -> Fields:
    defaults = {name: DEFAULTS[name] for name in (*NAMES, *FLAGS)}
    return defaults | {name: change.set[name] for name, change in deciders(held).items()}


def version_of(held: Iterable[Change]) -> str:
    return " ".join(sorted({change.id[:_ID_BYTES].hex() for change in deciders(held).values()}))


def stamps_of(held: Iterable[Change]) -> dict[str, int]:
    """By the name that each change has in a version."""
    return {change.id[:_ID_BYTES].hex(): change.stamp for change in held}


def translated(version: str, stamps: Mapping[str, int], held: Collection[Change]) -> str:
    """The same version after a move, which gives each change a new id but keeps its stamp.

    So an edit that was not yet read still counts as that edit. Empty if it cannot be told.
    """
    wanted = {stamps.get(part) for part in version.split()}
    base = [change for change in held if change.stamp in wanted]
    return version_of(base) if TEXT_FIELD in deciders(base) else ""


def changes_in(version: str, held: Collection[Change]) -> list[Change] | None:
    """None while one of them has not reached this machine."""
    by_id = {change.id[:_ID_BYTES].hex(): change for change in held}
    found = [by_id[part] for part in version.split() if part in by_id]
    return found if len(found) == len(version.split()) and TEXT_FIELD in deciders(found) else None


def tags_in(fields: Fields) -> list[str]:
    return _set_under(TAG, fields)


def targets_in(fields: Fields, relation: str) -> list[str]:
    return list(filter(is_key, _set_under(relation_prefix(relation), fields)))


def relation_prefix(relation: str) -> str:
    return f"{RELATION}{relation.upper()}:"


def properties_of(fields: Fields, link_to: Callable[[str], str | None]) -> Properties:
    """None for a property that the note should not have."""
    links = {
        relation: [link for key in targets_in(fields, relation) if (link := link_to(key))] or None
        for relation in RELATIONS
    }
    return {
        **{name: fields[name] for name in NAMES},
        "tags": sorted({names.tag(tag) for tag in tags_in(fields)}),
        **{name: fields[name] for name in FLAGS},
        **links,
    }


def _set_under(prefix: str, fields: Fields) -> list[str]:
    return sorted(
        name[len(prefix) :] for name in fields if name.startswith(prefix) and fields[name]
    )
