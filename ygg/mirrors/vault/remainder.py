"""What is left of a note when its memory goes to a space that the folder must not hold.

ygg's text and properties are taken out, told by their marks. What the person wrote stays, with a
property that keeps it from becoming a memory: it is about a text of that space.
"""

import itertools
import os
import re
from collections.abc import Collection
from pathlib import Path

from ygg.domain import frontmatter
from ygg.mirrors.vault import files, markdown, marks, names, versions
from ygg.system.files import userfiles
from ygg_sync import atomic

_NAME = "kept-note"
_OF_VAULT = (*versions.RELATIONS, versions.VERSION, versions.CONFLICT)
_OF_MATERIALIZED = ("type", "project", "scope", "confidence", "created_at", "source")
_OWN_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\+00:00")
_EMPTY_HEAD = re.compile(r"(?:(?:---|\.\.\.)?[ \t]*\n)*")


def leave(root: Path, path: Path, key: str, known: Collection[str]) -> None:
    """Reduces the note to the person's part, or removes it if there is none."""
    raw, _ = files.read(path)
    text = _with_rulers(markdown.decode(raw))
    content = _persons_part(text, key, known).encode(errors="replace")
    if b"\r\n" in raw[:256]:
        content = content.replace(b"\n", b"\r\n")
    # A name that ygg gave holds the text's first words, the project or the id.
    if content and (names.short_id(key) in path.name or marks.has_given_name(path, key)):
        is_named_by_ygg = path.parent.parent == root and path.parent.name == names.folder(
            str(markdown.split(text).fields.get("project", ""))
        )
        new = _create(root if is_named_by_ygg else path.parent, content)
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


def _create(folder: Path, content: bytes) -> Path:
    paths = (folder / f"{_NAME}-{number}.md" for number in itertools.count(1))
    path = next(path for path in paths if not os.path.lexists(path))
    files.create(path, content)
    return path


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
        heading = " ".join(f"# {note.fields.get('type')}: {note.fields.get('project')}".split())
        body = re.sub(rf"(?m)^{re.escape(heading)}\n", "", body, count=1)
    if head:
        changed = (
            dict.fromkeys(_OF_MATERIALIZED) if is_materialized else _without_ours(note, known)
        ) | {name: None for name in markdown.ID_NAMES if note.fields.get(name) == key}
        head = markdown.with_properties(head, changed)
    body = markdown.plain(marks.without_text(body, known, within_lines=is_materialized))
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
        if value.lower() in ("", "false") or marks.has_property(known, name, value):
            changed[name] = None
    tags = frontmatter.listed(note.fields.get("tags"))
    theirs = [tag for tag in tags if not marks.has_property(known, "tags", names.tag(tag))]
    return changed | {"tags": theirs or None}
