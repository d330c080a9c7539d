"""Claude Code's auto-memory: an index, MEMORY.md, and a file for each topic."""

import itertools
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from urllib.parse import unquote

from ygg.importers import folders, jsonstream
from ygg.importers.readers import instructions, markdown, notes
from ygg.importers.record import Item, LeftOut, SourceRecord, Unusable, as_object, as_type
from ygg.importers.report import Report

INDEX = "MEMORY.md"
_POINTER = r"^[ \t]*[-*+][ \t]+\**\[[^\]\n]*\]\((?!\w+://)([^)\n#]+\.md)(?:#[^)\n]*)?\).*\n?"
_ROWS_BEFORE_DIRECTORY = 100


def memory_folders(path: Path) -> list[Path]:
    """From a memory folder, its project's folder, `projects`, or the host's own folder."""
    if path.name == "memory" or (path / INDEX).is_file():
        return [path]
    patterns = ("memory", "*/memory", "projects/*/memory")
    return sorted(found for pattern in patterns for found in path.glob(pattern) if found.is_dir())


def is_in_use(folder: Path) -> bool:
    return (folder / INDEX).is_file() or bool(project_of(folder))


def read(path: Path, report: Report) -> Iterator[Item]:
    if path.is_file():
        found = {path.parent: [path]}
    else:
        found = {
            folder: list(markdown.files_under(folder, report))
            for folder in memory_folders(path) or [path]
        }
    for folder, files in found.items():
        project, origin = project_of(folder), folders.real_name(folder)
        topics = [file for file in files if file.name != INDEX]
        items = notes.each_file(topics, partial(_topic, folder), report)
        indexes = (_index(file, report) for file in files if file.name == INDEX)
        for item in itertools.chain(items, *indexes):
            if isinstance(item, SourceRecord):
                item.project, item.origin = project, origin
                yield item


def project_of(folder: Path) -> str:
    """The project of a memory folder, or empty. Its parent's name is a lossy form of the path."""
    owner = folder.absolute().parent
    if directory := folders.gemini_directory(owner):
        return folders.project_of(directory)
    for transcript in sorted(owner.glob("*.jsonl")):
        rows = itertools.islice(jsonstream.rows(transcript, Report()), _ROWS_BEFORE_DIRECTORY)
        if directory := next((row.text("cwd") for row, _ in rows if row.get("cwd")), ""):
            return folders.project_of(directory)
    if not re.match(r"-|[A-Za-z]--", owner.name):
        return ""
    known = folders.matching_slug(owner.name)
    return folders.project_of(str(known)) if known else owner.name.strip("-")


def _topic(root: Path, path: Path) -> SourceRecord:
    record = notes.note_record(root, path)
    properties = as_object(record.metadata.get("properties"))
    record.title = properties.text("name") or record.title
    record.type = as_type(properties.get("type") or properties.object("metadata").get("type"))
    return record


def _index(path: Path, report: Report) -> Iterator[SourceRecord]:
    with suppress(Unusable, LeftOut):  # Reported below.
        for target in re.findall(_POINTER, markdown.load(path)[0].body, re.M):
            if not any(os.path.exists(path.parent / name) for name in (target, unquote(target))):
                report.skip(
                    path.parent / target, "it is in the index, but absent", unreadable=False
                )
    return instructions.section_records(path, report, type="reference", without=_POINTER)
