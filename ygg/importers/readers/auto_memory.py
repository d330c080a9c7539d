"""Claude Code's auto-memory: an index, MEMORY.md, and a file for each topic."""

import itertools
import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote

from ygg.importers import folders, jsonstream
from ygg.importers.readers import instructions, markdown, notes
from ygg.importers.record import Item, LeftOut, SourceRecord, Unusable, as_object, as_type
from ygg.importers.report import Report

INDEX = "MEMORY.md"
_POINTER = r"^[ \t]*[-*+][ \t]+\**\[[^\]\n]*\]\((?!\w+://)([^)\n#]+\.md)(?:#[^)\n]*)?\).*\n?"
_ROWS_BEFORE_DIRECTORY = 100
_SHARED = (
    "Claude Code keeps {} in one folder, and nothing shows whose this is. "
    "Import the file alone, with --project"
)


def memory_folders(path: Path) -> list[Path]:
    """From a memory folder, its project's folder, `projects`, or the host's own folder."""
    if path.name == "memory" or (path / INDEX).is_file():
        return [path]
    patterns = ("memory", "*/memory", "projects/*/memory")
    return sorted(found for pattern in patterns for found in path.glob(pattern) if found.is_dir())


def is_in_use(folder: Path) -> bool:
    return (folder / INDEX).is_file() or bool(_projects(folder, _sessions(folder)))


def read(path: Path, report: Report) -> Iterator[Item]:
    if path.is_file():
        found = {path.parent: [path]}
    else:
        found = {
            folder: list(markdown.files_under(folder, report))
            for folder in memory_folders(path) or [path]
        }
    for folder, files in found.items():
        sessions, origin = _sessions(folder), folders.real_name(folder)
        directories = _directories(folder)
        projects, written = _projects(folder, sessions), cache(_written)
        for file in sorted(files, key=lambda file: file.name == INDEX):
            project = _author(file, sessions, written) if len(projects) > 1 else "".join(projects)
            if len(projects) > 1 and not project and path != file:
                report.skip(file, _SHARED.format(" and ".join(projects)))
                continue
            topic = partial(_topic, folder)
            items = (
                _index(file, report)
                if file.name == INDEX
                else notes.each_file([file], topic, report)
            )
            for item in items:
                if isinstance(item, SourceRecord):
                    item.project, item.origin = project, origin
                    item.folder = directories.get(project, "")
                    yield item


def _sessions(folder: Path) -> dict[Path, str]:
    """The project of each transcript beside a memory folder."""
    project_of = cache(folders.project_of)
    return {path: project_of(directory) for path, directory in _started_in(folder).items()}


def _directories(folder: Path) -> dict[str, str]:
    """For each project that may own a memory folder, where it is worked on."""
    owner = folder.absolute().parent
    named = {folders.gemini_directory(owner), *_started_in(folder).values()} - {""}
    found = sorted(named or map(str, folders.matching_slug(owner.name)))
    return {folders.project_of(directory): directory for directory in found}


def _started_in(folder: Path) -> dict[Path, str]:
    owner, directories = folder.absolute().parent, {}
    for transcript in sorted(owner.glob("*.jsonl")):
        rows = itertools.islice(jsonstream.rows(transcript, Report()), _ROWS_BEFORE_DIRECTORY)
        if directory := next((row.text("cwd") for row, _ in rows if row.get("cwd")), ""):
            directories[transcript] = directory
    # A session that began elsewhere, as in a worktree, is no sign of a second project.
    own = {path: each for path, each in directories.items() if folders.slug_of(each) == owner.name}
    return own or dict(itertools.islice(directories.items(), 1))


def _projects(folder: Path, sessions: dict[Path, str]) -> list[str]:
    """Its parent's name is a lossy form of the path: 日本 and 中国 are both `--`."""
    owner = folder.absolute().parent
    if directory := folders.gemini_directory(owner):
        return [folders.project_of(directory)]
    if sessions or not re.match(r"-|[A-Za-z]--", owner.name):
        return sorted(set(sessions.values()))
    known = {folders.project_of(str(each)) for each in folders.matching_slug(owner.name)}
    return sorted(known) or [owner.name.strip("-")]


def _author(file: Path, sessions: dict[Path, str], written: Callable[[Path], set[str]]) -> str:
    """The project of the session that the file names, or of all that wrote it. Else empty."""
    with suppress(Unusable, LeftOut):
        fields = markdown.load(file)[0].fields
        session = (as_object(fields.get("metadata")) | fields).get("originSessionId")
        if named := next((name for path, name in sessions.items() if path.stem == session), ""):
            return named
    writers = {name for path, name in sessions.items() if file.name in written(path)}
    return writers.pop() if len(writers) == 1 else ""


def _written(transcript: Path) -> set[str]:
    """The names of the memory files that a session wrote."""
    names = set()
    for row, _ in jsonstream.rows(transcript, Report()):
        for block in row.object("message").objects("content"):
            if block.get("name") in ("Write", "Edit", "MultiEdit"):
                target = PureWindowsPath(block.object("input").text("file_path"))
                if "memory" in target.parts:
                    names.add(target.name)
    return names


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
