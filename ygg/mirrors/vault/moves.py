"""Giving a note the new id of a memory that moved to another space.

A move gives each change a new id and keeps its stamp. So the stamps tell which changes a note was
written from, and an edit that was not yet read still counts as exactly that edit.
"""

from collections.abc import Collection, Mapping
from pathlib import Path

from ygg.mirrors.vault import edits, files, markdown, versions
from ygg.system import userfiles
from ygg_sync.change import Change
from ygg_sync.merge import TEXT_FIELD


def translated(version: str, stamps: Mapping[str, int], held: Collection[Change]) -> str:
    """The same version in the new history. Empty if that cannot be told."""
    wanted = {stamps.get(part) for part in version.split()}
    base = [change for change in held if change.stamp in wanted]
    return versions.version_of(base) if TEXT_FIELD in versions.deciders(base) else ""


def claimed_in(path: Path) -> str:
    return str(edits.parse(files.read(path)[0]).fields.get(versions.VERSION, ""))


def relabel(path: Path, old: str, new: str, version: str | None = None) -> None:
    """Nothing else in the file changes. With no `version`, that line stays too."""
    raw, _ = files.read(path)
    text = markdown.decode(raw)
    note = markdown.split(text)
    changed: versions.Properties = {
        name: new for name in markdown.ID_NAMES if note.fields.get(name) == old
    }
    if version is not None and versions.VERSION in note.fields:
        changed[versions.VERSION] = version or None
    if changed:
        text = markdown.with_properties(text.removesuffix(note.body), changed) + note.body
        if not userfiles.replace(path, raw, markdown.encode(text, like=raw)):
            raise userfiles.InUse(path)
