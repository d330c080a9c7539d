"""Reading a Markdown note: its tags, its hidden comments and its sections."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from ygg.domain import frontmatter, markup
from ygg.domain.jsontype import Json
from ygg.errors import Refusal, explain
from ygg.importers import own_output
from ygg.importers.record import LeftOut, Unusable
from ygg.importers.report import Report
from ygg.system.files import textfiles
from ygg.system.unicode import normalise

SUFFIXES = (".md", ".markdown")
_MAX_NOTE_BYTES = 64 * 1024 * 1024
_NOT_NOTES = ("node_modules", "__pycache__", "site-packages", "__MACOSX")
_CODE = rf"{markup.FENCE}|(?<!`)(?P<ticks>`++).{{1,2000}}?(?<!`)(?P=ticks)(?!`)"
_HEADING = r"^(?P<level>\#{1,6})[ \t]+(?P<heading>.*)"
_COMMENTS = re.compile(rf"{_CODE}|(?P<comment>%%(?s:.*?)%%)", re.M)
_HEADINGS = re.compile(rf"{markup.FENCE}|{_HEADING}", re.M)
# Anything but white space and punctuation, since `\w` lacks the marks that many scripts need.
_TAG_NAME = r"[^\s!-,.:-@\[-^`{-~\u2000-\u206f\u3000-\u3003\uff01-\uff1f]++"
_TAG = rf"(?<!\S)(?P<tags>(?:\#{_TAG_NAME})++)"
_TAGS = re.compile(rf"{_CODE}|{_HEADING}|\[\[[^\[\]\n]*\]\]|{_TAG}", re.M)
# Hex digits are a colour unless they spell something, as in #facade, #cafe and #e2e.
_COLOUR = re.compile(
    r"(?!(?:[bcde]2[bce]|2fa|ec2|d3d)$)(?=(?:[0-9a-f]{3,4}|[0-9a-f]{6}|[0-9a-f]{8})$)"
    r"(?:.*\d.*|(..?)\1+|(?:(.)\2)+)",
    re.I,
)


def files_under(
    folder: Path, report: Report, suffixes: tuple[str, ...] = SUFFIXES
) -> Iterator[Path]:
    """In a stable order. Skips what is hidden, and names the links to folders that it skips."""

    def unreadable(error: OSError) -> None:
        report.skip(error.filename, f"it cannot be read: {error.strerror}")

    for parent, folders, names in os.walk(folder, onerror=unreadable):
        folders[:] = sorted(name for name in folders if name[0] != "." and name not in _NOT_NOTES)
        for link in filter(Path.is_symlink, (Path(parent, name) for name in folders)):
            report.skip(link, "it is a link to a folder. Import that by itself", unreadable=False)
        for name in sorted(names):
            if name[0] != "." and name.lower().endswith(suffixes):
                yield Path(parent, name)


def load(path: Path) -> tuple[frontmatter.Note, float]:
    """The note without what ygg wrote in it, and the time of its last change."""
    try:
        status = path.stat()
        if not path.is_file() or status.st_size > _MAX_NOTE_BYTES:
            raise Unusable("it is not a file of at most 64 MiB")
        text = textfiles.decode_prose(path.read_bytes()).rstrip("\x00")
    except OSError as error:
        raise Unusable(f"it cannot be read: {error.strerror or explain(error)}") from None
    if "\x00" in text:
        raise Unusable("it is not text: it holds a NUL character")
    try:
        textfiles.checked(text)
    except Refusal as error:
        raise Unusable(str(error)) from None
    if markup.has_conflict(text):
        raise Unusable("it holds git's conflict markers. Resolve the conflict first")
    note = frontmatter.split(text.lstrip("\n"), stacked=True)
    body = own_output.strip(note.body)
    key = note.fields.get("ygg_id") or note.fields.get("id")
    if own_output.ID.fullmatch(str(key)) or (body != note.body and not body.strip()):
        raise LeftOut("ygg wrote it")
    if frontmatter.IGNORED in note.fields:
        raise LeftOut(f"it has the property {frontmatter.IGNORED}")
    return note._replace(body=body), status.st_mtime


def name_of(path: str | Path) -> str:
    """The same on every system: macOS decomposes names, and Windows has its own separator."""
    text = os.fsencode(Path(path).as_posix()).decode(errors="replace")
    return normalise("NFC", text)


def without_comments(body: str) -> str:
    if "%%" not in body:
        return body
    return _COMMENTS.sub(lambda found: "" if found["comment"] else found[0], body)


def tags_of(fields: Json, body: str) -> list[str]:
    listed = frontmatter.listed(fields.get("tags")) + frontmatter.listed(fields.get("tag"))
    runs = [found["tags"] or "" for found in _TAGS.finditer(body)] if "#" in body else []
    inline = (tag for run in runs for tag in markup.tags_in(run) if tag.strip("-/_"))
    return [tag for entry in listed for tag in markup.tags_in(entry)] + [
        tag for tag in inline if not (tag.strip("-/").isdigit() or _COLOUR.fullmatch(tag))
    ]


def sections(body: str) -> Iterator[tuple[list[str], str]]:
    """The text under each heading, with the headings that lead to it. Skips empty sections."""
    trail: list[tuple[int, str]] = []
    start = 0
    for found in [*(each for each in _HEADINGS.finditer(body) if each["level"]), None]:
        if text := body[start : found.start() if found else None].strip("\n").rstrip():
            yield [heading for _, heading in trail], text
        if found:
            level, start = len(found["level"]), found.end()
            trail = [
                *(each for each in trail if each[0] < level),
                (level, found["heading"].strip()),
            ]
