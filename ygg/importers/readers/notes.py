"""Folders of Markdown notes, as basic-memory and Obsidian keep them: one memory for each note."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from ygg.domain import frontmatter
from ygg.domain.jsontype import Json
from ygg.importers import jsonstream
from ygg.importers.readers import markdown
from ygg.importers.record import (
    Item,
    LeftOut,
    Row,
    SourceRecord,
    as_text,
    as_time,
    as_type,
    converted,
    paragraphs,
    present,
)
from ygg.importers.report import Report

VAULT_MARK = ".obsidian"
_TIMES = {"created": ("created", "created_at", "date"), "updated": ("modified", "updated")}
_READ = {"title", "tags", "tag", "aliases", "alias", "description"}


def read_basic_memory(path: Path, report: Report) -> Iterator[Item]:
    root = path if path.is_dir() else path.parent
    return each_file(_files(path, report), partial(note_record, root), report)


def read_obsidian(path: Path, report: Report) -> Iterator[Item]:
    root = vault_of(path) or (path if path.is_dir() else path.parent)
    settings = jsonstream.rows(root / VAULT_MARK / "templates.json", Report())
    templates = [root / name for row, _ in settings if (name := row.text("folder").strip("/"))]

    def convert(file: Path) -> SourceRecord:
        if any(file.absolute().is_relative_to(folder.absolute()) for folder in templates):
            raise LeftOut("it is a template")
        return note_record(root, file, has_comments=True)

    return each_file(_files(path, report), convert, report)


def vault_of(path: Path) -> Path | None:
    places = (path.absolute(), *path.absolute().parents)
    return next((place for place in places if (place / VAULT_MARK).is_dir()), None)


def each_file(
    files: Iterable[Path], convert: Callable[[Path], SourceRecord], report: Report
) -> Iterator[Item]:
    rows = ((Row(path=file), {"file": str(file)}) for file in files)
    return converted(rows, lambda row: convert(row["path"]), report)


def _files(path: Path, report: Report) -> Iterable[Path]:
    return markdown.files_under(path, report) if path.is_dir() else [path]


def note_record(
    root: Path, path: Path, *, has_comments: bool = False, is_rule: bool = False
) -> SourceRecord:
    """A rule's description is its title, and its other properties are settings, never text."""
    if ".sync-conflict-" in path.name:
        raise LeftOut("it is a sync tool's copy of another note")
    (fields, body, _), modified = markdown.load(path)
    if path.name.endswith(".excalidraw.md") or "excalidraw-plugin" in fields:
        raise LeftOut("it is a drawing")
    body = markdown.without_comments(body) if has_comments else body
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
    name = markdown.name_of(path.absolute().relative_to(root.absolute()))
    return SourceRecord(
        text=text,
        identity=name,
        unique="in its source",
        title=", ".join(_flat(fields.get("title"))).strip() or markdown.name_of(path.stem),
        type=as_type(fields.get("type")),
        tags=markdown.tags_of(fields, body),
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
