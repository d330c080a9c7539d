"""Taking what a person changed in a note into its memory."""

import re
from collections.abc import Callable, Collection, Iterator

from ygg.domain import frontmatter, markup
from ygg.domain.memory import RELATION, TAG
from ygg.errors import Refusal
from ygg.mirrors.vault import markdown, names, versions
from ygg.mirrors.vault.versions import Fields
from ygg.store.context import Context
from ygg.store.log import changes
from ygg.store.reads.finding import find_memory
from ygg.store.writes.editing import apply_edit
from ygg.store.writes.relating import add_edge, remove_edge
from ygg.system.files import textfiles
from ygg_sync import merge
from ygg_sync.change import Change
from ygg_sync.merge import TEXT_FIELD

_FLAG_WORDS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
HAS_CONFLICT = "it holds git's conflict markers. Resolve the conflict, or indent them if meant"
_NOTHING = ("", "null", "~")
_WIKILINK = re.compile(r"\[\[(.*?)\]\]")

FindNote = Callable[[str], str | None]
"""The memory that a link's inside names."""


def parse(raw: bytes) -> frontmatter.Note:
    text = textfiles.checked(markdown.decode(raw))
    note = markdown.split(text)
    named = markdown.key_in(text)
    if note.broken or (named and named not in map(note.fields.get, markdown.ID_NAMES)):
        if markup.has_conflict(text):
            raise Refusal(HAS_CONFLICT)
        raise Refusal("its front matter is not valid YAML between two lines of ---")
    return note


def name_in(note: frontmatter.Note, name: str) -> str | None:
    value = note.fields.get(name, "")
    if isinstance(value, list) and len(value) <= 1:
        value = value[0] if value else ""
    if not isinstance(value, str):
        raise Refusal(f"its {name} must be one name")
    return value if value.strip() else None


def flag_in(note: frontmatter.Note, name: str) -> bool:
    word = str(note.fields.get(name, "")).strip().lower()
    if word not in _FLAG_WORDS and word not in _NOTHING:
        raise Refusal(f"its {name} must be true or false")
    return _FLAG_WORDS.get(word, False)


def tags_in(note: frontmatter.Note) -> list[str]:
    value = note.fields.get("tags", [])
    if isinstance(value, str):
        value = [] if value in _NOTHING else value.replace(",", " ").split()
    if not isinstance(value, list) or not all(isinstance(tag, str) for tag in value):
        raise Refusal("its tags must be a list of names")
    return [tag for entry in value for tag in markup.tags_in(entry)]


def links_in(note: frontmatter.Note, relation: str) -> list[str]:
    """The insides of the links. Without quotes, YAML reads `[[name]]` as a list in a list."""

    def inside(value: object) -> Iterator[str]:
        if isinstance(value, list):
            for item in value:
                yield from inside(item)
        elif str(value) not in _NOTHING:
            yield from _WIKILINK.findall(str(value)) or [str(value)]

    return list(inside(note.fields.get(relation, "")))


def touched(
    note: frontmatter.Note, base: Fields, find_note: FindNote, gone: Collection[str]
) -> Fields:
    """The fields in which the note differs from its base. `gone` are deleted targets of links.

    In a note that ygg did not write, a property that is left out says nothing.
    """

    def speaks_of(name: str) -> bool:
        return name in note.fields or versions.VERSION in note.fields

    text = markdown.plain(note.body)
    if markup.count_conflict_marks(text) > markup.count_conflict_marks(
        markdown.plain(base[TEXT_FIELD])
    ):
        raise Refusal(HAS_CONFLICT)
    said: Fields = {name: name_in(note, name) or base[name] for name in versions.NAMES}
    said |= {name: flag_in(note, name) for name in versions.FLAGS if speaks_of(name)}
    if text != markdown.plain(base[TEXT_FIELD]):
        said[TEXT_FIELD] = text
    if speaks_of("tags"):
        typed = {names.tag(tag): tag for tag in tags_in(note)}
        had = {tag: names.tag(tag) for tag in versions.tags_in(base)}
        said |= {TAG + tag: shown in typed for tag, shown in had.items()}
        said |= {TAG + tag: True for shown, tag in typed.items() if shown not in had.values()}
    for relation in filter(speaks_of, versions.RELATIONS):
        before = versions.targets_in(base, relation)
        now = {_target(link, before, find_note, relation) for link in links_in(note, relation)}
        prefix = versions.relation_prefix(relation)
        said |= {prefix + key: key in now for key in {*before, *now} if key not in gone}
    return {name: value for name, value in said.items() if value != base.get(name, False)}


def save(
    context: Context, key: str, held: list[Change], base: list[Change], fields: Fields
) -> list[Change]:
    """Write what is new of `fields`, and return the changes that the note now stands on.

    A machine that shares the folder may have read the same edit first, and sent it here.
    """
    new = {name: value for name, value in fields.items() if not _later(held, base, name, value)}
    if new:
        _write(context, key, versions.deciders(base)[TEXT_FIELD], new)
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
    start = versions.deciders(base).get(name)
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
    known = (key for key in before if link.endswith(names.short_id(key)))
    if key := next(known, None) or find_note(link):
        return key
    raise Refusal(f"a link under {relation} names no memory's note")
