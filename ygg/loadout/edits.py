"""Changing several files so that all of the changes are made, or none."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ygg.errors import explain
from ygg.loadout import model
from ygg.loadout.model import LoadoutError
from ygg.system.files import userfiles
from ygg.system.home import Home
from ygg_sync.locks import Lock

_LOCK_WAIT_S = 30


class Edit(NamedTuple):
    path: Path
    before: bytes | None
    """What the plan saw there. None stands for no file."""
    after: bytes | None
    mode: int = model.FILE_MODE


def content_of(path: Path) -> bytes | None:
    return model.read_bytes(path) if os.path.lexists(path) else None


def free_backup(file: Path) -> Path:
    backup, number = file.with_name(f"{file.name}.bak"), 1
    while os.path.lexists(backup):
        number += 1
        backup = file.with_name(f"{file.name}.{number}.bak")
    return backup


@contextmanager
def write_lock(*, skip: bool = False) -> Iterator[None]:
    """One writing command at a time: two that read the same index would lose entries."""
    home = Home()
    if skip or not home.is_writable():  # In a sandbox, `apply` still notices most overlaps.
        yield
        return
    busy = LoadoutError("BUSY", "another `ygg loadout` command is writing. Run this after it")
    with Lock(home.run / "loadout.lock", _LOCK_WAIT_S, busy):
        yield


def apply(edits: Sequence[Edit]) -> None:
    """In order. Each file is replaced whole, so a crash leaves only the first few done."""
    for edit in edits:
        if content_of(edit.path) != edit.before:
            message = f"{edit.path} changed meanwhile, so nothing was written. Run this again"
            raise LoadoutError("FILE_CHANGED", message)
    done: list[Edit] = []
    folders: list[Path] = []
    try:
        for edit in edits:
            folders += reversed([each for each in edit.path.parents if not os.path.lexists(each)])
            if not _write(edit.path, edit.before, edit.after, edit.mode):
                raise LoadoutError("FILE_CHANGED", f"{edit.path} changed meanwhile")
            done.append(edit)
    except BaseException as error:
        stuck = _take_back(done, folders)
        outcome = f"{stuck} could not be put back" if stuck else "Nothing was changed"
        if isinstance(error, LoadoutError):
            raise LoadoutError(error.code, f"{error}. {outcome}. Run this again") from None
        if not isinstance(error, OSError):
            raise
        raise LoadoutError("WRITE_FAILED", f"cannot write {explain(error)}. {outcome}") from None


def _write(path: Path, seen: bytes | None, content: bytes | None, mode: int) -> bool:
    if content is not None:
        path.parent.mkdir(parents=True, exist_ok=True)
    is_done = userfiles.replace(path, seen, content, mode)
    if content is None:
        with suppress(OSError):  # Only if that was its last file.
            path.parent.rmdir()
    return is_done


def _take_back(done: list[Edit], folders: list[Path]) -> Path | None:
    for edit in reversed(done):
        with suppress(OSError):
            if _write(edit.path, edit.after, edit.before, edit.mode):
                continue
        return edit.path  # The earlier edits stay too: they hold its text and its backup.
    for folder in reversed(folders):
        with suppress(OSError):
            folder.rmdir()
    return None
