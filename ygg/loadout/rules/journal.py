"""What each split did, kept in the repository so that it can be undone."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import msgspec

from ygg.loadout import edits, model
from ygg.loadout.edits import Edit
from ygg.loadout.model import LoadoutError
from ygg.loadout.rules import memory_block
from ygg.loadout.rules.places import JOURNAL, RulesFolder
from ygg.loadout.rules.proposals import Proposal


class Written(msgspec.Struct):
    path: str
    """From the repository's root."""
    sha256: str


class Part(msgspec.Struct):
    """One instruction file's share of a split."""

    file: Written
    backup: Written
    rules: dict[str, Written]
    """By id."""


class Run(msgspec.Struct):
    index: str
    made_index: bool
    parts: list[Part]


def digest(content: bytes | None) -> str:
    return "" if content is None else hashlib.sha256(content).hexdigest()


def part(
    folder: RulesFolder,
    main: Edit,
    backup: Edit,
    rules: Sequence[Edit],
    proposals: Sequence[Proposal],
) -> Part:
    def written(edit: Edit) -> Written:
        return Written(edit.path.relative_to(folder.root).as_posix(), digest(edit.after))

    by_id = {each.id: written(rule) for each, rule in zip(proposals, rules, strict=True)}
    file = written(main)
    file.sha256 = digest(memory_block.emptied(main.after or b""))
    return Part(file, written(backup), by_id)


def read(root: Path) -> list[Run]:
    if not (root / JOURNAL).exists():
        return []
    try:
        return msgspec.convert(model.read_json(root / JOURNAL), list[Run])
    except (msgspec.ValidationError, LoadoutError):
        message = f"{root / JOURNAL} is damaged. Delete it; the .bak files hold the earlier texts"
        raise LoadoutError("PARSE_ERROR", message) from None


def replaced(root: Path, runs: list[Run]) -> Edit:
    after = model.encoded(msgspec.to_builtins(runs)) if runs else None
    return Edit(root / JOURNAL, edits.content_of(root / JOURNAL), after)


def extended(folder: RulesFolder, parts: list[Part]) -> Edit:
    index = folder.index.relative_to(folder.root).as_posix()
    return replaced(folder.root, [*read(folder.root), Run(index, not folder.index.exists(), parts)])
