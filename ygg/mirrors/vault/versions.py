"""What a note shows of a memory, and taking a person's edit of that into the memory.

A note's version lists the changes that decided what it shows. Folding just those gives its base
again, on any machine and whatever arrived since, so the difference from the base is the edit.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any

from ygg.domain import frontmatter, markup
from ygg.domain.memory import DEFAULTS, RELATION, RELATION_TYPES, TAG, usable
from ygg.errors import Refusal
from ygg.mirrors.vault import file_names, markdown
from ygg.store.context import Context
from ygg.store.log import changes
from ygg.store.projections.finding import find_memory
from ygg.store.writes.editing import apply_edit
from ygg.store.writes.relating import add_edge, remove_edge
from ygg_sync import merge
from ygg_sync.change import Change, is_key
from ygg_sync.merge import TEXT_FIELD

CONFLICT = "ygg_conflict"
NAMES = ("type", "project")
FLAGS = ("pinned", "archived")
RELATIONS = tuple(relation.lower() for relation in RELATION_TYPES)
_SHOWN = (TEXT_FIELD, *NAMES, *FLAGS)
_ID_BYTES = 4

Fields = dict[str, Any]
Properties = dict[str, markdown.Value | None]
FindNote = Callable[[str], str | None]
"""The memory that a link's inside names."""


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
    return list(filter(is_key, _set_under(_relation_prefix(relation), fields)))


def all_targets_in(fields: Fields) -> list[str]:
    return [key for relation in RELATIONS for key in targets_in(fields, relation)]


def _relation_prefix(relation: str) -> str:
    return f"{RELATION}{relation.upper()}:"


def properties_of(fields: Fields, link_to: Callable[[str], str | None]) -> Properties:
    """None for a property that the note should not have."""
    links = {
        relation: [link for key in targets_in(fields, relation) if (link := link_to(key))] or None
        for relation in RELATIONS
    }
    return {
        **{name: fields[name] for name in NAMES},
        "tags": sorted({markdown.tag_name(tag) for tag in tags_in(fields)}),
        **{name: fields[name] for name in FLAGS},
        **links,
    }


def _set_under(prefix: str, fields: Fields) -> list[str]:
    return sorted(
        name[len(prefix) :] for name in fields if name.startswith(prefix) and fields[name]
    )


def edited_fields(
    note: frontmatter.Note, base: Fields, find_note: FindNote, gone: Collection[str]
) -> Fields:
    """The fields in which the note differs from its base. `gone` are deleted targets of links.

    In a note that ygg did not write, a property that is left out says nothing.
    """

    def speaks_of(name: str) -> bool:
        return name in note.fields or markdown.VERSION in note.fields

    text, base_text = markdown.plain(note.body), markdown.plain(base[TEXT_FIELD])
    if markup.count_conflict_marks(text) > markup.count_conflict_marks(base_text):
        raise Refusal(markdown.HAS_CONFLICT)
    said: Fields = {name: markdown.name_in(note, name) or base[name] for name in NAMES}
    said |= {name: markdown.flag_in(note, name) for name in FLAGS if speaks_of(name)}
    if text != base_text:
        said[TEXT_FIELD] = text
    if speaks_of("tags"):
        typed = {markdown.tag_name(tag): tag for tag in markdown.tags_in(note)}
        had = {tag: markdown.tag_name(tag) for tag in tags_in(base)}
        said |= {TAG + tag: shown in typed for tag, shown in had.items()}
        said |= {TAG + tag: True for shown, tag in typed.items() if shown not in had.values()}
    for relation in filter(speaks_of, RELATIONS):
        before = targets_in(base, relation)
        now = {
            _target(link, before, find_note, relation) for link in markdown.links_in(note, relation)
        }
        prefix = _relation_prefix(relation)
        said |= {prefix + key: key in now for key in {*before, *now} if key not in gone}
    return {name: value for name, value in said.items() if value != base.get(name, False)}


def save_edit(
    context: Context, key: str, held: list[Change], base: list[Change], fields: Fields
) -> list[Change]:
    """Write what is new of `fields`, and return the changes that the note now stands on.

    A machine that shares the folder may have read the same edit first, and sent it here.
    """
    new = {name: value for name, value in fields.items() if not _later(held, base, name, value)}
    if new:
        _write(context, key, deciders(base)[TEXT_FIELD], new)
        with context.store.read() as db:
            held = changes.of_key(db, key)
    found = (_later(held, base, name, value) for name, value in fields.items())
    return base + [change for change in found if change]


def _write(context: Context, key: str, text_base: Change, fields: Fields) -> None:
    edges = {name: holds for name, holds in fields.items() if name.startswith(RELATION)}
    wanted = {name: value for name, value in fields.items() if name not in edges}
    with context.store.write() as transaction:
        memory = find_memory(transaction.db, key)
        apply_edit(context, transaction, memory, wanted, base=text_base.id.hex())
    for name, holds in edges.items():
        _, relation, target = name.split(":")
        with context.store.write() as transaction:
            target = find_memory(transaction.db, target).key
            (add_edge if holds else remove_edge)(context, transaction, key, relation, target)


def _later(held: list[Change], base: list[Change], name: str, value: object) -> Change | None:
    """The last change after the base that gives the field this value."""
    start = deciders(base).get(name)
    for change in reversed(merge.in_order(held)):
        if change == start:
            break
        given = change.set.get(name)
        if value == (
            markdown.plain(given) if name == TEXT_FIELD and isinstance(given, str) else given
        ):
            return change
    return None


def _target(link: str, before: list[str], find_note: FindNote, relation: str) -> str:
    known = (key for key in before if link.endswith(file_names.short_id(key)))
    if key := next(known, None) or find_note(link):
        return key
    raise Refusal(f"a link under {relation} names no memory's note")
