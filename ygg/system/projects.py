"""Which project a folder belongs to. Reads git's files: starting git costs a hook too much."""

import os
import re
from pathlib import Path

from ygg.errors import YggError
from ygg.system import textfiles

GLOBAL = "global"
MARKER_FILE = ".ygg-project"
_MAX_FILE_BYTES = 1024 * 1024
_ORIGIN_SECTION = re.compile(r'^\s*\[(?i:remote)\s+"origin"\s*\](.*?)(?=^\s*\[|\Z)', re.M | re.S)
_URL = re.compile(r'^\s*(?i:url)\s*=\s*(?:"([^"\n]*)"|([^#;\n]*))', re.M)


def detect(folder: str | os.PathLike[str] | None = None) -> str:
    """The current project."""
    return os.environ.get("YGG_PROJECT", "").strip() or of_folder(folder)


def of_folder(folder: str | os.PathLike[str] | None = None) -> str:
    try:
        start = Path(os.path.abspath(folder or os.getcwd()))
    except OSError:  # The folder was removed under us.
        return GLOBAL
    upward = [start, *start.parents]
    for place in upward:
        if name := _read(place / MARKER_FILE).strip():
            return name.splitlines()[0].strip()
    for place in upward:
        if repository := _repository(place / ".git"):
            return _origin_name(repository) or _main_folder(repository).name or GLOBAL
    return start.name or GLOBAL


def _read(path: Path) -> str:
    try:
        return textfiles.read_text(path, _MAX_FILE_BYTES) if os.path.isfile(path) else ""
    except (OSError, YggError):
        return ""


def _repository(dot_git: Path) -> Path | None:
    """The git directory that all worktrees share."""
    if os.path.isdir(dot_git):
        return dot_git
    pointer = _read(dot_git)
    if not pointer.startswith("gitdir:"):
        return None
    own = dot_git.parent / pointer.removeprefix("gitdir:").strip()
    return Path(os.path.normpath(own / _read(own / "commondir").strip()))


def _origin_name(repository: Path) -> str:
    section = _ORIGIN_SECTION.search(_read(repository / "config"))
    url = _URL.search(section[1]) if section else None
    if not url:
        return ""
    address = (url[1] or url[2] or "").strip().rstrip("/\\").removesuffix(".git").rstrip("/\\")
    return re.split(r"[/\\:]", address)[-1].strip(".")


def _main_folder(repository: Path) -> Path:
    if repository.name.startswith("."):
        return repository.parent
    return repository.with_name(repository.name.removesuffix(".git"))
