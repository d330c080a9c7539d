"""Whether a folder of rule files still agrees with its index."""

import os
from collections.abc import Iterator
from pathlib import Path

from ygg.domain import frontmatter
from ygg.loadout import checks, model, reports
from ygg.loadout.checks import Issue
from ygg.loadout.document import Document
from ygg.loadout.layers import EAGER_FOLDER, LAZY_FOLDER
from ygg.loadout.memories import priority_in
from ygg.loadout.model import INDEX_NAME, Entry, LoadoutError


def indexed_folders(root: Path) -> list[Path]:
    folders = (root / LAZY_FOLDER, root / EAGER_FOLDER)
    return [folder for folder in folders if os.path.lexists(folder / INDEX_NAME)]


def issues_of(root: Path, folder: Path) -> list[Issue]:
    path = folder / INDEX_NAME
    if not os.path.lexists(path):
        message = f"there is no {path}; `ygg loadout rules split` makes one"
        return [checks.error("MISSING_INDEX", message, file=str(path))]
    try:
        records = model.records_of(model.read_index(path))
    except LoadoutError as error:
        return [checks.error("INVALID_INDEX", str(error), file=str(path))]
    entries = [Entry.read(raw, folders=(str(root), str(folder))) for raw in records]
    issues, seen = [], set()
    for raw, entry in zip(records, entries, strict=True):
        issues += [*_drift(entry), *checks.of_routing_fields(entry.id, raw)]
        if entry.id in seen:
            issues.append(checks.duplicate_id(entry.id))
        seen.add(entry.id)
    indexed = {os.path.realpath(entry.file) for entry in entries}
    for file in sorted(folder.glob("*.md")):
        if os.path.realpath(file) not in indexed:
            issues.append(
                checks.warning("ORPHAN_FILE", f"no entry leads to {file}", file=str(file))
            )
    for shared in reports.overlaps(entries):
        message = f"{', '.join(shared['entries'])} share the keyword {shared['keyword']}"
        issues.append(checks.warning("DUPLICATE_KEYWORD", message))
    return issues


def _drift(entry: Entry) -> Iterator[Issue]:
    where = {"entryId": entry.id, "file": entry.file}
    if not os.path.isfile(entry.file):
        yield checks.error(
            "MISSING_REF", f"{entry.id} leads to {entry.path}, which is gone", **where
        )
        return
    fields = Document.read(Path(entry.file)).note.fields
    if not fields.get("id"):
        yield checks.error("MISSING_FRONTMATTER", f"{entry.path} starts with no `id:`", **where)
        return

    def differs(what: str, in_file: object, in_index: object) -> str:
        return f"{entry.path} has the {what} {in_file}, but the index has {in_index}"

    if fields["id"] != entry.id:
        yield checks.error("DRIFT_ID", differs("id", fields["id"], entry.id), **where)
    if (priority := priority_in(fields)) != entry.priority:
        yield checks.warning(
            "DRIFT_PRIORITY", differs("priority", priority, entry.priority), **where
        )
    if set(keywords := frontmatter.listed(fields.get("keywords"))) != set(entry.keywords):
        message = differs("keywords", keywords, list(entry.keywords))
        yield checks.warning("DRIFT_KEYWORDS", message, **where)
