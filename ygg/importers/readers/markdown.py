"""Markdown notes, as Obsidian and basic-memory keep them: one memory for each note."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import msgspec

from ygg.domain import frontmatter, markup
from ygg.domain.jsontype import Json
from ygg.errors import Refusal, explain
from ygg.importers import jsonstream, own_output
from ygg.importers.reading import Reading
from ygg.importers.record import (
    Item,
    LeftOut,
    SourceRecord,
    as_text,
    as_time,
    as_type,
    paragraphs,
    present,
    skipping,
)
from ygg.importers.report import Report
from ygg.system.files import textfiles
from ygg.system.text import normalise

VAULT_MARK = ".obsidian"
_TIMES = {"created": ("created", "created_at", "date"), "updated": ("modified", "updated")}
_READ = {"title", "tags", "tag", "aliases", "alias", "description"}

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


def read_basic_memory(path: Path, report: Report) -> Iterator[Item]:
    root = path if path.is_dir() else path.parent
    return each_file(files_under(path, report), partial(note_record, root), report)


def read_obsidian(path: Path, report: Report) -> Iterator[Item]:
    root = vault_of(path) or (path if path.is_dir() else path.parent)
    settings = jsonstream.rows(root / VAULT_MARK / "templates.json", Report())
    templates = [root / name for row, _ in settings if (name := row.text("folder").strip("/"))]

    def convert(file: Path) -> SourceRecord:
        if any(file.absolute().is_relative_to(folder.absolute()) for folder in templates):
            raise LeftOut("it is a template")
        return note_record(root, file, has_comments=True)

    return each_file(files_under(path, report), convert, report)


def vault_of(path: Path) -> Path | None:
    places = (path.absolute(), *path.absolute().parents)
    return next((place for place in places if (place / VAULT_MARK).is_dir()), None)


def each_file(
    files: Iterable[Path], convert: Callable[[Path], SourceRecord], report: Report
) -> Iterator[SourceRecord]:
    for file in files:
        with skipping(report, where := opening(file, report)):
            yield msgspec.structs.replace(convert(file), where=where)


def opening(file: Path, report: Report) -> Json:
    """Notes that the file is read whole, so its memories follow it. Gives its records' `where`."""
    report.readings.setdefault(str(file), Reading(file))
    return {"file": str(file)}


def note_record(
    root: Path, path: Path, *, has_comments: bool = False, is_rule: bool = False
) -> SourceRecord:
    """A rule's description is its title, and its other properties are settings, never text."""
    if ".sync-conflict-" in path.name:
        raise LeftOut("it is a sync tool's copy of another note")
    (fields, body, _), modified = load(path)
    if path.name.endswith(".excalidraw.md") or "excalidraw-plugin" in fields:
        raise LeftOut("it is a drawing")
    body = without_comments(body) if has_comments else body
    if is_rule and body.strip():
        fields = {"title": fields.get("description"), **fields, "description": ""}
    aliases = frontmatter.listed(fields.get("aliases") or fields.get("alias"))
    properties = {name: value for name, value in fields.items() if value and name not in _READ}
    text = paragraphs(
        as_text(fields.get("description")), f"Also: {', '.join(aliases)}" if aliases else ""
    )
    text = f"{body.strip(chr(10)).rstrip()}\n\n{text}".strip("\n")
    if not text.strip() and (is_rule or not (text := _as_lines(properties))):
        raise LeftOut("it is empty")
    times = {
        name: next(filter(None, (as_time(fields.get(key)) for key in keys)), None)
        for name, keys in _TIMES.items()
    }
    name = name_of(path.absolute().relative_to(root.absolute()))
    return SourceRecord(
        text=text,
        identity=name,
        unique="in its source",
        title=", ".join(_flat(fields.get("title"))).strip() or name_of(path.stem),
        type=as_type(fields.get("type")),
        tags=tags_of(fields, body),
        created=times["created"],
        updated=times["updated"] or modified,
        metadata=present(path=name, properties=properties),
    )


def _flat(value: object) -> list[str]:
    """YAML reads an unquoted `[[Note]]` as lists in a list."""
    if isinstance(value, list):
        return [text for item in value for text in _flat(item)]
    return [as_text(value)]


def _as_lines(properties: Json) -> str:
    """For a note that is all properties, such as a contact or a book."""
    said = {name: value for name, value in properties.items() if name not in ("permalink", "type")}
    return "\n".join(f"{name}: {as_text(value)}" for name, value in said.items())


def files_under(path: Path, report: Report, suffixes: tuple[str, ...] = SUFFIXES) -> Iterator[Path]:
    """In a stable order. Skips what is hidden, and names the links to folders that it skips.

    Given a file, it yields that one, whatever its name.
    """

    def unreadable(error: OSError) -> None:
        report.skip(error.filename, f"it cannot be read: {error.strerror}")

    if not path.is_dir():
        yield path
        return
    for parent, folders, names in os.walk(path, onerror=unreadable):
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
            raise Refusal("it is not a file of at most 64 MiB")
        text = textfiles.decode_prose(path.read_bytes()).rstrip("\x00")
    except OSError as error:
        raise Refusal(f"it cannot be read: {error.strerror or explain(error)}") from None
    if "\x00" in text:
        raise Refusal("it is not text: it holds a NUL character")
    textfiles.checked(text)
    if markup.has_conflict(text):
        raise Refusal("it holds git's conflict markers. Resolve the conflict first")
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


def sections(body: str) -> Iterator[tuple[str, str]]:
    """Each title, made of the headings that lead to it, and its text. Skips empty sections."""
    trail: dict[int, str] = {}
    start = 0
    for found in [*(each for each in _HEADINGS.finditer(body) if each["level"]), None]:
        if text := body[start : found.start() if found else None].strip("\n").rstrip():
            yield " › ".join(trail.values()), text
        if found:
            level, start = len(found["level"]), found.end()
            trail = {above: heading for above, heading in trail.items() if above < level}
            trail[level] = found["heading"].strip()
