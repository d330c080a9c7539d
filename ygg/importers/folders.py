"""Naming the folders that sources come from, and their projects."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from ygg.errors import YggError
from ygg.system.files import textfiles
from ygg.system.places import projects
from ygg.system.places.claude_folders import SLUG_CHARACTERS, dashed, slug_of

UNNAMED = "imported"
"""The project of records for which neither the source nor the user names one."""


def project_of(directory: str) -> str:
    """Falls back to the folder's name for a path from another kind of system."""
    return (
        projects.of_folder(directory) if _is_native(directory) else PureWindowsPath(directory).name
    )


def place_of(directory: str, project: str = "") -> projects.Place | None:
    """What the spaces' rules are held against. None for a path from another kind of system."""
    return projects.locate(directory, project) if _is_native(directory) else None


def is_same_project(one: str, other: str) -> bool:
    """Only checkouts can show it: two folders of one name may be in different spaces."""
    first, second = place_of(one), place_of(other)
    if not (first and second and first.is_checkout):
        return False
    return first.top == second.top or bool(first.remotes and first.remotes == second.remotes)


def _is_native(directory: str) -> bool:
    return os.path.isabs(directory) and "\x00" not in directory


def around(path: str) -> str:
    """The folder itself, or the one that a file lies in."""
    return path if os.path.isdir(path) else os.path.dirname(path)


def is_lost(directory: str) -> bool:
    """Whether it is gone, or on another machine, with no checkout around it to ask."""
    if os.path.isabs(directory) and os.path.isdir(directory):
        return False
    place = place_of(directory)
    return not (place and place.is_checkout) or Path(place.top) == Path.home()


def real_name(path: Path) -> str:
    return os.fsencode(os.path.realpath(path)).decode(errors="replace")


def gemini_directory(folder: Path) -> str:
    try:
        return textfiles.read_text(folder / ".project_root", 4096).strip()
    except (OSError, YggError):
        return ""


def matching_slug(slug: str) -> Iterator[str]:
    """The folders that Claude Code names `slug`."""
    drive = re.match(r"([A-Za-z])--", slug)
    trying = [f"{drive[1]}:{os.sep}" if drive else "/"] if drive or slug[:1] == "-" else []
    start = slug[:SLUG_CHARACTERS]
    while trying:
        folder = trying.pop()
        if len(dashed(folder)) > SLUG_CHARACTERS:  # From here on, only the hash tells them apart.
            yield from (each for each, _, _ in os.walk(folder) if slug_of(each) == slug)
        elif slug_of(folder) == slug:
            yield folder
        else:
            with suppress(OSError):
                for path in (os.path.join(folder, name) for name in os.listdir(folder)):
                    if start.startswith(dashed(path)[:SLUG_CHARACTERS]) and os.path.isdir(path):
                        trying.append(path)
