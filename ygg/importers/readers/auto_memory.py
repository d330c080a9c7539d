"""Claude Code's auto-memory: an index, MEMORY.md, and a file for each topic.

A folder usually belongs to one project. The setting `autoMemoryDirectory` can give all projects the
same one, and there each note belongs to the project of the conversations that wrote it.
"""

import itertools
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, cached_property, partial
from pathlib import Path, PureWindowsPath
from urllib.parse import unquote

from ygg.errors import Refusal
from ygg.importers import doubts, folders, jsonstream
from ygg.importers.readers import instructions, markdown
from ygg.importers.record import Item, LeftOut, SourceRecord, as_object, as_type
from ygg.importers.report import Report
from ygg.system.files import jsonc
from ygg.system.places import claude_folders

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
    return (folder / INDEX).is_file() or bool(_owners(folder))


def moved_by(settings: Iterable[Path]) -> set[Path]:
    """The memory folders that these settings files name."""
    named = (os.path.expanduser(jsonc.setting(file, "autoMemoryDirectory")) for file in settings)
    return {Path(each).resolve() for each in named if os.path.isabs(each) and os.path.isdir(each)}


def read(path: Path, report: Report, named_by: Iterable[str] = ()) -> Iterator[Item]:
    """`named_by` has the directories whose own settings name the folder."""
    common = moved_by(claude_folders.common_settings())
    if path.is_file():
        found = {path.parent: [path]}
    else:
        found = {
            folder: list(markdown.files_under(folder, report))
            for folder in memory_folders(path) or [path]
        }
    for folder, files in found.items():
        owners, origin = _owners(folder), folders.real_name(folder)
        users = {} if folder.resolve() in common else _by_project(named_by) | owners
        if users != owners:  # A setting sends other projects' notes here.
            owners = {}
        only_user = next(iter(users.values())) if len(users) == 1 else ""
        home = folder.absolute().parent if owners else claude_folders.home() / "projects"
        conversations = _Conversations(home)
        for file in sorted(files, key=lambda file: file.name == INDEX):
            if len(owners) == 1:
                writers, is_sure = owners, True
            else:
                writers, is_sure = conversations.writers_of(file, only_user)
            project, directory = next(iter(writers.items())) if len(writers) == 1 else ("", "")
            if owners and not project and path != file:
                report.skip(file, _SHARED.format(" and ".join(sorted(owners))))
                continue
            directory = directory if is_sure or owners else ""
            doubt = doubts.about(directory)
            for item in _items(folder, file, report):
                item.project, item.folder, item.doubt = project, directory, doubt
                item.origin, item.is_refiled = origin, not owners
                if not (project or owners):  # As `global`, every project would see it.
                    item.project = folders.UNNAMED
                yield item


def _owners(folder: Path) -> dict[str, str]:
    """The projects that a host made this folder for, each with its directory.

    Its parent's name is a lossy form of the path: 日本 and 中国 are both `--`.
    """
    owner = folder.absolute().parent
    if directory := folders.gemini_directory(owner):
        return _by_project([directory])
    if not re.match(r"-|[A-Za-z]--", owner.name):
        return {}
    started = list(filter(None, map(_started_in, sorted(owner.glob("*.jsonl")))))
    # A session that began elsewhere, such as in a worktree, does not count as another project.
    own = [each for each in started if claude_folders.slug_of(each) == owner.name]
    if known := [*own, *folders.matching_slug(owner.name)] or started[:1]:
        return _by_project(known)
    return {owner.name.strip("-"): owner.name}


def _by_project(directories: Iterable[str]) -> dict[str, str]:
    return {folders.project_of(each): each for each in sorted(set(directories) - {""})}


class _Conversations:
    """The transcripts under a folder. They are read only once a note's writer is asked for.

    Not through `transcripts`, which skips a file that it does not recognise: a writer who is
    missed could send a note to the wrong space.
    """

    def __init__(self, home: Path) -> None:
        self._home = home
        self._started_in = cache(_started_in)

    def writers_of(self, file: Path, otherwise: str) -> tuple[dict[str, str], bool]:
        """Their projects and directories, and whether the one that the note names is among them.

        Transcripts expire, so without that one an unknown project may have written most of it.
        """
        transcript = self._transcripts.get(_session_in(file))
        named = self._started_in(transcript) if transcript else otherwise
        others = map(self._started_in, self._edits.get(file.name, ()))
        return _by_project([named, *others]), bool(named)

    @cached_property
    def _transcripts(self) -> dict[str, Path]:
        return {path.stem: path for path in sorted(self._home.rglob("*.jsonl"))}

    @cached_property
    def _edits(self) -> dict[str, list[Path]]:
        """By a file's name, the transcripts in which it was written."""
        found: dict[str, list[Path]] = {}
        for transcript in self._transcripts.values():
            for row, _ in jsonstream.rows(transcript, Report()):
                for block in row.object("message").objects("content"):
                    if block.get("name") in ("Write", "Edit", "MultiEdit"):
                        target = PureWindowsPath(block.object("input").text("file_path"))
                        found.setdefault(target.name, []).append(transcript)
        return found


def _started_in(transcript: Path) -> str:
    rows = itertools.islice(jsonstream.rows(transcript, Report()), _ROWS_BEFORE_DIRECTORY)
    return next((row.text("cwd") for row, _ in rows if row.get("cwd")), "")


def _session_in(file: Path) -> str:
    try:
        fields = markdown.load(file)[0].fields
    except (Refusal, LeftOut):  # Reported when its text is read.
        return ""
    return as_object(as_object(fields.get("metadata")) | fields).text("originSessionId")


def _items(folder: Path, file: Path, report: Report) -> Iterator[SourceRecord]:
    if file.name == INDEX:
        return _index(file, report)
    return markdown.each_file([file], partial(_topic, folder), report)


def _topic(root: Path, path: Path) -> SourceRecord:
    record = markdown.note_record(root, path)
    properties = as_object(record.metadata.get("properties"))
    record.title = properties.text("name") or record.title
    record.type = as_type(properties.get("type") or properties.object("metadata").get("type"))
    return record


def _index(path: Path, report: Report) -> Iterator[SourceRecord]:
    with suppress(Refusal, LeftOut):  # Reported below.
        for target in re.findall(_POINTER, markdown.load(path)[0].body, re.M):
            if not any(os.path.exists(path.parent / name) for name in (target, unquote(target))):
                report.skip(
                    path.parent / target, "it is in the index, but absent", unreadable=False
                )
    return instructions.section_records(path, report, type="reference", without=_POINTER)
