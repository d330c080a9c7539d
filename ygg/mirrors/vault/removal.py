"""What happens to a file when its memory is deleted, or moves to another space.

A delete removes the file. If the memory goes to a space that the folder must not hold, only ygg's
text and properties are taken out. What the person wrote stays, with a property that keeps it from
becoming a memory, since it is about a text of that space.
"""

import itertools
import os
import re
from collections.abc import Collection
from pathlib import Path

from ygg.domain import frontmatter
from ygg.mirrors.vault import file_names, files, hashes, markdown, versions
from ygg.mirrors.vault.index import File
from ygg.system.files import userfiles
from ygg_sync import atomic

_TRIES = 3
_KEPT_NAME = "kept-note"
_OF_VAULT = (*versions.RELATIONS, markdown.VERSION, versions.CONFLICT)
_OF_MATERIALIZED = ("type", "project", "scope", "confidence", "created_at", "source")
_OWN_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\+00:00")
_EMPTY_HEAD = re.compile(r"(?:(?:---|\.\.\.)?[ \t]*\n)*")


def take_out(
    root: Path, file: File, known: Collection[str], *, is_own: bool, has_moved: bool
) -> bool:
    """Remove what ygg wrote in a file whose memory is gone. False if the file has to stay as it is.

    After a move, what the person wrote stays. A delete takes the note (`is_own`), its backups, and
    each copy that has one of the memory's texts. `known` are the memory's hashes.
    """
    path = root / file.name
    if has_moved and not file.is_backup:
        if not known:  # Nothing tells ygg's text from the person's.
            return False
        _keep_persons_part(root, path, file.entry.key, known)
    elif is_own or file.is_backup or file.is_sync_conflict or hashes.holds_text(path, known):
        atomic.remove(path)
    else:
        return False
    return True


def drop_links(path: Path, short_ids: set[str]) -> None:
    for _ in range(_TRIES):
        seen = files.read(path)[0]
        content = markdown.without_links_to(seen, short_ids)
        if content == seen or userfiles.replace(path, seen, content, keep_appended=True):
            return
    raise userfiles.InUse(path)


def _keep_persons_part(root: Path, path: Path, key: str, known: Collection[str]) -> None:
    """Reduces the note to the person's part, or removes it if there is none."""
    raw, _ = files.read(path)
    text = _with_rulers(markdown.decode(raw))
    content = _persons_part(text, key, known).encode(errors="replace")
    if b"\r\n" in raw[:256]:
        content = content.replace(b"\n", b"\r\n")
    # A name that ygg gave holds the text's first words, the project or the id.
    if content and (file_names.short_id(key) in path.name or file_names.has_given_name(path, key)):
        project = str(markdown.split(text).fields.get("project", ""))
        folder = root if path.parent == root / file_names.folder_name(project) else path.parent
        free = (folder / f"{_KEPT_NAME}-{number}.md" for number in itertools.count(1))
        userfiles.create(new := next(itertools.filterfalse(os.path.lexists, free)), content)
        is_done = False
        try:
            is_done = userfiles.replace(path, raw, None)
        finally:
            if not is_done:
                atomic.remove(new)
    else:
        is_done = userfiles.replace(path, raw, content or None)
    if not is_done:
        raise userfiles.InUse(path)


def _with_rulers(text: str) -> str:
    """Front matter that has lost a ruler is taken to end with its first blank line."""
    if markdown.split(text).body != text or not markdown.key_in(text):
        return text
    head, _, body = text.lstrip().partition("\n\n")
    return f"---\n{head.strip('-').strip()}\n---\n{body}"


def _persons_part(text: str, key: str, known: Collection[str]) -> str:
    note = markdown.split(text)
    head, body = text.removesuffix(note.body), note.body
    is_materialized = markdown.is_materialized(note)
    if is_materialized:
        heading = markdown.heading(note.fields.get("type"), note.fields.get("project"))
        body = re.sub(rf"(?m)^{re.escape(heading)}\n", "", body, count=1)
    if head:
        changed = (
            dict.fromkeys(_OF_MATERIALIZED) if is_materialized else _without_ours(note, known)
        ) | {name: None for name in markdown.ID_NAMES if note.fields.get(name) == key}
        head = markdown.with_properties(head, changed)
    body = markdown.plain(hashes.without_text(body, known, within_lines=is_materialized))
    if _EMPTY_HEAD.fullmatch(head) and not body:
        return ""
    head = markdown.with_properties(head or "---\n---\n", {frontmatter.IGNORED: True})
    return f"{head}\n{body}\n" if body else head


def _without_ours(note: frontmatter.Note, known: Collection[str]) -> versions.Properties:
    """A tag or a value that the person set since ygg last read the note stays."""
    changed: versions.Properties = dict.fromkeys(_OF_VAULT)
    if _OWN_TIME.fullmatch(str(note.fields.get("created_at"))):  # Else the note began as theirs.
        changed |= dict.fromkeys(("created_at", "source"))
    for name in (*versions.NAMES, *versions.FLAGS):
        value = str(note.fields.get(name, ""))
        if value.lower() in ("", "false") or hashes.has_property(known, name, value):
            changed[name] = None
    tags = frontmatter.listed(note.fields.get("tags"))
    theirs = [tag for tag in tags if not hashes.has_property(known, "tags", markdown.tag_name(tag))]
    return changed | {"tags": theirs or None}


def relabel(path: Path, old: str, new: str, version: str) -> None:
    """Give a note the new id and version of a memory that moved. Nothing else in it changes."""
    raw, _ = files.read(path)
    text = markdown.decode(raw)
    note = markdown.split(text)
    changed: versions.Properties = {
        name: new for name in markdown.ID_NAMES if note.fields.get(name) == old
    }
    if markdown.VERSION in note.fields:
        changed[markdown.VERSION] = version or None
    if changed:
        text = markdown.with_properties(text.removesuffix(note.body), changed) + note.body
        if not userfiles.replace(path, raw, markdown.encode(text, like=raw)):
            raise userfiles.InUse(path)
