"""Naming the folders that sources come from, and their projects."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from ygg.errors import YggError
from ygg.system import projects, textfiles


def project_of(directory: str) -> str:
    """Falls back to the folder's name for a path from another kind of system."""
    if os.path.isabs(directory) and "\x00" not in directory:
        return projects.of_folder(directory)
    return PureWindowsPath(directory).name


def place_of(directory: str, project: str = "") -> projects.Place | None:
    """What the spaces' rules are held against. None for a path from another kind of system."""
    is_usable = os.path.isabs(directory) and "\x00" not in directory
    return projects.locate(directory, project) if is_usable else None


def real_name(path: Path) -> str:
    return os.fsencode(os.path.realpath(path)).decode(errors="replace")


def gemini_directory(folder: Path) -> str:
    try:
        return textfiles.read_text(folder / ".project_root", 4096).strip()
    except (OSError, YggError):
        return ""


def slug_of(path: str) -> str:
    """Claude Code's name for a folder: `-` for each UTF-16 unit but ASCII letters and digits."""
    return re.sub(r"[^A-Za-z0-9]", lambda other: "--" if other[0] > "\uffff" else "-", path)


def matching_slug(slug: str) -> Iterator[Path]:
    """The folders that Claude Code names `slug`."""
    drive = re.match(r"([A-Za-z])--", slug)
    trying = [(Path(f"{drive[1]}:/"), slug[2:])] if drive else [(Path("/"), slug)]
    while trying:
        folder, rest = trying.pop()
        if not rest:
            yield folder
            continue
        with suppress(OSError):
            for name in os.listdir(folder):
                step = "-" + slug_of(name)
                if f"{rest}-".startswith(f"{step}-") and os.path.isdir(folder / name):
                    trying.append((folder / name, rest[len(step) :]))
