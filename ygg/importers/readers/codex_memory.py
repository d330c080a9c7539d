"""Codex's own memory: MEMORY.md, grouped by task, and a summary of all that it has learned.

Each group names the folders of the conversations that it came from. The other files there are the
raw material of these two.
"""

import os
import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path, PureWindowsPath

from ygg.importers import doubts, folders
from ygg.importers.readers import instructions
from ygg.importers.record import Item, SourceRecord
from ygg.importers.report import Report
from ygg.system.places.projects import GLOBAL

HANDBOOK, SUMMARY = "MEMORY.md", "memory_summary.md"
_OF_CONVERSATION = re.compile(r"\(cwd=(.+?), rollout_path=")
_OF_GROUP = re.compile(r"^applies_to:\s*cwd=([^;\n]+)", re.M)
_ABOUT_GROUP = re.compile(r"^(?:scope|applies_to):.*", re.M)
_TASK_MARKS = r"[ \t]*(?:\[Task \d+\])+"
# Sections that only say where to find things.
_POINTERS = re.compile(r"(?:^| › )(?:rollout_summary_files|keywords|What.s in Memory)(?:$| › )")


def read(folder: Path, report: Report) -> Iterator[Item]:
    everywhere: dict[str, None] = {}
    sections = _sections(folder / HANDBOOK, report, "lesson")
    for _, grouped in groupby(sections, lambda each: each.title.partition(" › ")[0]):
        records = list(grouped)
        worked_in = _folders_of("\n".join(each.text for each in records))
        everywhere |= dict.fromkeys(worked_in)
        for record in records:
            record.text = _ABOUT_GROUP.sub("", record.text).strip()
            if record.text:
                yield from _placed(record, worked_in)
    # Not as rules, since a model wrote it unseen, and a global rule is in every brief.
    for record in _sections(folder / SUMMARY, report, "reference"):
        if record.title and not _POINTERS.search(record.title):
            record.project, record.doubt = GLOBAL, doubts.MIXED
            record.other_folders = list(everywhere)
            yield record


def _sections(path: Path, report: Report, type: str) -> Iterator[SourceRecord]:
    if os.path.lexists(path):
        yield from instructions.section_records(path, report, type=type, without=_TASK_MARKS)


def _folders_of(group: str) -> list[str]:
    own = _OF_GROUP.findall(group)
    # Where a heading is broken, two groups have run together.
    named = _OF_CONVERSATION.findall(group) + (own if own[1:] else []) or own
    paths = [os.path.expanduser(each.strip(" `").removeprefix("\\\\?\\")) for each in named]
    # In place of one path, its model may have written several, or described them.
    is_clear = all(
        (os.path.isabs(path) or PureWindowsPath(path).drive) and not re.search(", |cwd=", path)
        for path in paths
    )
    return sorted(set(paths), key=lambda path: (folders.is_lost(path), path)) if is_clear else []


def _placed(record: SourceRecord, worked_in: list[str]) -> Iterator[SourceRecord]:
    if _POINTERS.search(record.title):
        return
    record.folder, *record.other_folders = worked_in or [""]
    record.project = folders.project_of(record.folder) if worked_in else folders.UNNAMED
    is_one = all(folders.is_same_project(record.folder, each) for each in record.other_folders)
    record.doubt = doubts.about(record.folder) if is_one else doubts.MIXED
    yield record
