"""Finding and reading notes in a folder that other programs write to as well."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from ygg.domain import frontmatter
from ygg.mirrors.vault import markdown

# Far above any memory, even in UTF-32.
MAX_NOTE_BYTES = 16 * 1024 * 1024
_HEAD_BYTES = 64 * 1024
# FAT's clock step. A file read within it can change again and keep its signature.
_TICK_S = 2
_NEVER_NOTES = frozenset((".git", ".hg", ".obsidian", ".venv", "lost+found", "node_modules"))


def root_of(folder: str) -> Path:
    return Path(os.path.realpath(os.path.expanduser(folder)))


def is_inside(path: Path, vault: str) -> bool:
    """`vault` is the setting, which is empty if there is none."""
    return bool(vault) and path.resolve().is_relative_to(root_of(vault))


def walk(
    root: Path, on_error: Callable[[OSError], None] = lambda _: None
) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Markdown files and editors' backups of them, by relative path. Links are not followed."""
    folders = [""]
    while folders:
        folder = folders.pop()
        try:
            with os.scandir(root / folder) as listing:
                entries = list(listing)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            on_error(error)
            continue
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                if entry.name not in _NEVER_NOTES:
                    folders.append(f"{folder}{entry.name}/")
            elif ".md" in entry.name.lower() and entry.is_file(follow_symlinks=False):
                yield folder + entry.name, entry


def signature(stat: os.stat_result) -> str:
    """Sync tools set the time of modification, but cannot set that of the last status change."""
    return f"{stat.st_size:x} {stat.st_mtime_ns:x} {stat.st_ctime_ns:x}"


def digest(content: bytes) -> str:
    return sha256(content).hexdigest()[:16]


def read(path: Path, limit_bytes: int = MAX_NOTE_BYTES) -> tuple[bytes, str]:
    """The signature is taken first, so a write that overlaps the read shows as a change later."""
    with path.open("rb") as file:
        stat = os.fstat(file.fileno())
        is_settled = abs(time.time() - stat.st_mtime) > _TICK_S
        return file.read(min(limit_bytes, stat.st_size + 1)), signature(stat) if is_settled else ""


def read_note(path: Path) -> frontmatter.Note:
    """As far as it can be read. `markdown.parse` refuses a broken one."""
    return markdown.split(markdown.decode(read(path)[0]))


def key_of(path: Path) -> str | None:
    return markdown.key_in(markdown.decode(read(path, _HEAD_BYTES)[0]))


def remove_if_empty(root: Path, folder: Path) -> None:
    """A folder at the top of a vault has its project's name, which goes with the last note."""
    if folder.parent == root:
        with suppress(OSError):
            folder.rmdir()
