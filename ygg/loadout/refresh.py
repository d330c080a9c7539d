"""Publishing a store's index into a layer that other stores may share."""

import os
from pathlib import Path
from typing import NamedTuple

from ygg.domain.jsontype import Json
from ygg.loadout import checks, edits, layers, model, names, usage
from ygg.loadout.edits import Edit
from ygg.loadout.memories import FILE_NAME, MemoryFolder
from ygg.loadout.model import Entry, LoadoutError


class Publication(NamedTuple):
    edits: list[Edit]
    kept: int
    """Entries of other stores."""
    renamed: dict[str, str]
    """Ids that another store had taken, and what this store's entries are called instead."""


def open_store(place: Path) -> MemoryFolder:
    if not place.is_file() and not (place / FILE_NAME).is_file():
        message = f"there is no {FILE_NAME} in {place}. Give --store the folder that holds one"
        raise LoadoutError("STORE_NOT_FOUND", message, 2)
    return MemoryFolder(place)


def publication(store: MemoryFolder, dest: Path) -> Publication:
    if errors := checks.errors_in(store.issues()):
        message = f"{store.file} has errors ({len(errors)}), so nothing was written"
        raise LoadoutError("VALIDATION_FAILED", message)
    own = store.folder / model.INDEX_NAME
    own_before, dest_before = edits.content_of(own), edits.content_of(dest)
    published = _records_at(dest, dest_before)
    if not store.records and (published or store.previous):
        raise LoadoutError(
            "EMPTY_INDEX",
            f"{store.file} names no topic file, and {dest if published else own} has entries, so "
            "nothing was written. `ygg loadout memories validate` shows what is understood",
        )
    observed = usage.average(usage.read(layers.usage_log()).events)
    index = store.index(observed=observed)
    planned = []
    if os.path.realpath(own) != os.path.realpath(dest):
        if own_before and not store.previous:  # It may be another program's file.
            planned.append(_backup(own, own_before))
        planned.append(Edit(own, own_before, model.encoded(index)))
    records, renamed = _merged(store, published, dest)
    merged = model.with_entries(index, records, store.document.tokens, observed)
    if dest_before is not None:
        planned.append(_backup(dest, dest_before))
    planned.append(Edit(dest, dest_before, model.encoded(merged)))
    return Publication(planned, len(records) - len(store.records), renamed)


def _backup(path: Path, content: bytes) -> Edit:
    backup = path.with_name(path.name + ".bak")
    return Edit(backup, edits.content_of(backup), content, path.stat().st_mode & 0o666)


def _records_at(dest: Path, content: bytes | None) -> list[Json]:
    if not content or content.strip() in (b"", b"{}"):
        return []
    try:
        return model.records_of(model.read_index(dest))
    except LoadoutError as error:
        message = f"{error}. It may hold other stores' entries; to start afresh, move it away"
        raise LoadoutError(error.code, message) from None


def _merged(
    store: MemoryFolder, published: list[Json], dest: Path
) -> tuple[list[Json], dict[str, str]]:
    def absolute(path: str) -> str:
        return os.path.normpath(store.folder / path)

    paths = [*store.previous, *(record["path"] for record in store.records)]
    named = {os.path.realpath(absolute(path)) for path in paths}

    def is_ours(raw: Json) -> bool:
        file = Entry.read(raw, folders=(str(dest.parent),)).file
        return os.path.realpath(file) in named or _was_in(store, Path(file), raw)

    ours = [is_ours(raw) for raw in published]
    others = [raw for raw, is_own in zip(published, ours, strict=True) if not is_own]
    theirs = {entry.id for entry in model.entries_of(others)}
    taken = theirs | {record["id"] for record in store.records}
    fresh, renamed = [], {}
    for record in store.records:
        entry_id = record["id"]
        if entry_id in theirs:
            entry_id = renamed[record["id"]] = names.unique(entry_id, taken)
            taken.add(entry_id)
        fresh.append(record | {"id": entry_id, "path": absolute(record["path"])})
    place = ours.index(True) if any(ours) else len(others)
    return others[:place] + fresh + others[place:], renamed


def _was_in(store: MemoryFolder, file: Path, raw: Json) -> bool:
    """Whether this store is the nearest one above the file. Only `refresh` writes whole paths."""
    if not os.path.isabs(model.text_or_blank(raw.get("path"))):
        return False
    for folder in file.parents:
        if os.path.realpath(folder) == os.path.realpath(store.folder):
            return True
        if os.path.isfile(folder / FILE_NAME):
            break
    return False
