"""Taking back a split, and keeping whatever was edited since.

A journal in the repository records what each split wrote.
"""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

import msgspec

from ygg.loadout import edits, model
from ygg.loadout.document import Document
from ygg.loadout.edits import Edit
from ygg.loadout.model import LoadoutError
from ygg.loadout.rules.folders import JOURNAL, confined
from ygg.loadout.rules.sections import TABLE_OPENING, find_table, with_memories_of, without_memories


class Written(msgspec.Struct):
    path: str
    """From the repository's root."""
    sha256: str

    @classmethod
    def of(cls, root: Path, path: Path, content: bytes | None) -> "Written":
        return cls(path.relative_to(root).as_posix(), _digest(content))


class Part(msgspec.Struct):
    """One instruction file's share of a split."""

    file: Written
    backup: Written
    rules: dict[str, Written]
    """By id."""


class Run(msgspec.Struct):
    """What one split did."""

    index: str
    made_index: bool
    parts: list[Part]


def _digest(content: bytes | None) -> str:
    return "" if content is None else hashlib.sha256(content).hexdigest()


def read_journal(root: Path) -> list[Run]:
    if not (root / JOURNAL).exists():
        return []
    try:
        return msgspec.convert(model.read_json(root / JOURNAL), list[Run])
    except (msgspec.ValidationError, LoadoutError):
        message = f"{root / JOURNAL} is damaged. Delete it; the .bak files hold the earlier texts"
        raise LoadoutError("PARSE_ERROR", message) from None


def journal_edit(root: Path, runs: list[Run]) -> Edit:
    after = model.encoded(msgspec.to_builtins(runs)) if runs else None
    return Edit(root / JOURNAL, edits.content_of(root / JOURNAL), after)


class Undo(NamedTuple):
    edits: list[Edit]
    """The instruction files come first, so that a crash never leaves text in neither place."""
    restored: list[Path]
    merged: list[Path]
    """Those that were edited since, or whose rule files were. Their backups stay."""


def plan_undo(root: Path, file: Path | None) -> Undo:
    """Of the latest split in the repository, or the latest of one file."""
    runs = read_journal(root)
    matching = [
        run
        for run in runs
        if not file
        or any(_inside(root, p.file.path).resolve() == file.resolve() for p in run.parts)
    ]
    if not matching:
        raise LoadoutError("NOTHING_TO_UNDO", f"no split of {file or root} is on record")
    run = matching[-1]
    undo, removals = Undo([], [], []), []
    for part in run.parts:
        removals += _plan_part(root, part, undo)
    undo.edits.extend([*_without_entries(root, run), *removals])
    undo.edits.append(journal_edit(root, [each for each in runs if each is not run]))
    return undo


def _inside(root: Path, path: str) -> Path:
    """The journal may have come with a clone, so its paths are not trusted."""
    return confined(root, Path(os.path.normpath(root / path)))


def _plan_part(root: Path, part: Part, undo: Undo) -> list[Edit]:
    """Adds the instruction file's edit to `undo`, and returns the removals."""
    file, backup = _inside(root, part.file.path), _inside(root, part.backup.path)
    now, original = model.read_bytes(file), edits.content_of(backup)
    paths = {written.path: _inside(root, written.path) for written in part.rules.values()}
    found = {name: edits.content_of(path) for name, path in paths.items()}
    rules = {name: content for name, content in found.items() if content is not None}
    edited = [w.path for w in part.rules.values() if _digest(found[w.path]) not in ("", w.sha256)]
    removals = [Edit(paths[name], content, None) for name, content in rules.items()]
    has_backup = _digest(original) == part.backup.sha256
    present = _digest(without_memories(now))  # ygg rewriting its block is no edit.
    # The second is what a split leaves when it is cut short, or when git took the file back.
    is_untouched = present == part.file.sha256 and has_backup
    is_back = present == part.backup.sha256
    if not edited and (is_untouched or is_back):
        back = now if is_back else with_memories_of(original or b"", now)
        undo.edits.append(Edit(file, now, back))
        undo.restored.append(file)
        return removals + ([Edit(backup, original, None)] if has_backup else [])
    undo.edits.append(Edit(file, now, _merged(Document(now), rules, list(paths))))
    undo.merged.append(file)
    # Front matter does not go back into the file, so an edited rule file is kept aside.
    aside = [Edit(edits.free_backup(paths[name]), None, rules[name]) for name in edited]
    return aside + removals


def _merged(document: Document, rules: dict[str, bytes], paths: list[str]) -> bytes:
    """The rule files' text takes the place of their rows."""
    at, dropped = len(document.raw), set()
    if found := find_table(document):
        section, end = found
        at, span = section.start, range(section.start, end)
        names = [f"{path}`" for path in paths]
        dropped = {line for line in span if any(name in document.lines[line] for name in names)}
        if tuple(document.lines[line] for line in span if line not in dropped) == TABLE_OPENING:
            dropped = set(span)
    lines = document.raw[:at]
    for content in rules.values():
        rule = Document(content)
        start = rule.body_start
        while start < len(rule.lines) and not rule.lines[start].strip():
            start += 1
        same = rule.encoding == document.encoding
        _close(lines, document.newline)
        lines += rule.raw[start:] if same else document.written(rule.lines[start:])
    if rest := [raw for line, raw in enumerate(document.raw[at:], at) if line not in dropped]:
        _close(lines, document.newline)
    return document.encode(lines + rest)


def _close(lines: list[str], newline: str) -> None:
    """Ends the text with a blank line, so that a heading can follow."""
    if lines and not lines[-1].endswith(("\n", "\r")):
        lines[-1] += newline
    if lines and lines[-1].strip():
        lines.append(newline)


def _without_entries(root: Path, run: Run) -> list[Edit]:
    path = _inside(root, run.index)
    if (before := edits.content_of(path)) is None:
        return []
    index, ids = model.read_index(path), {key for part in run.parts for key in part.rules}
    records = model.records_of(index)
    kept = [raw for raw in records if model.text_or_blank(raw.get("id")) not in ids]
    if run.made_index and not kept:
        return [Edit(path, before, None)]
    inline = sum(Document.read(_inside(root, part.file.path)).tokens for part in run.parts)
    inline += sum(each.tokens for each in model.entries_of(records) if each.id in ids)
    index = model.with_entries(index, kept, inline, model.observed_in(index))
    return [Edit(path, before, model.encoded(index))]
