"""Whether a folder of rule files still agrees with its index."""

import os
from collections.abc import Iterator
from pathlib import Path

from ygg.domain import frontmatter
from ygg.loadout import checks, model, reports
from ygg.loadout.checks import Issue, error, warning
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
        return [error("MISSING_INDEX", message, file=str(path))]
    try:
        records = model.records_of(model.read_index(path))
    except LoadoutError as cause:
        return [error("INVALID_INDEX", str(cause), file=str(path))]
    entries = [Entry.read(raw, folders=(str(root), str(folder))) for raw in records]
    issues, seen = [], set[str]()
    for raw, entry in zip(records, entries, strict=True):
        issues += checks.about(_drift(entry), entry.id, file=entry.file)
        own = [*checks.of_routing_fields(entry.id, raw), *checks.of_repeated_id(entry.id, seen)]
        issues += checks.about(own, entry.id)
    indexed = {os.path.realpath(entry.file) for entry in entries}
    for file in sorted(folder.glob("*.md")):
        if os.path.realpath(file) not in indexed:
            issues.append(warning("ORPHAN_FILE", f"no entry leads to {file}", file=str(file)))
    for shared in reports.overlaps(entries):
        message = f"{', '.join(shared['entries'])} share the keyword {shared['keyword']}"
        issues.append(warning("DUPLICATE_KEYWORD", message))
    return issues


def _drift(entry: Entry) -> Iterator[Issue]:
    if not os.path.isfile(entry.file):
        yield error("MISSING_REF", f"{entry.id} leads to {entry.path}, which is gone")
        return
    fields = Document.read(Path(entry.file)).note.fields
    if not fields.get("id"):
        yield error("MISSING_FRONTMATTER", f"{entry.path} starts with no `id:`")
        return

    def differs(what: str, in_file: object, in_index: object) -> str:
        return f"{entry.path} has the {what} {in_file}, but the index has {in_index}"

    if fields["id"] != entry.id:
        yield error("DRIFT_ID", differs("id", fields["id"], entry.id))
    if (priority := priority_in(fields)) != entry.priority:
        yield warning("DRIFT_PRIORITY", differs("priority", priority, entry.priority))
    if set(keywords := frontmatter.listed(fields.get("keywords"))) != set(entry.keywords):
        message = differs("keywords", keywords, list(entry.keywords))
        yield warning("DRIFT_KEYWORDS", message)
