"""Which project a folder belongs to. Reads git's files: starting git costs a hook too much."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from ygg.errors import YggError
from ygg.system import textfiles

GLOBAL = "global"
MARKER_FILE = ".ygg-project"
_MAX_FILE_BYTES = 1024 * 1024
_ORIGIN_SECTION = re.compile(r'^\s*\[(?i:remote)\s+"origin"\s*\](.*?)(?=^\s*\[|\Z)', re.M | re.S)
_REMOTE_SECTION = re.compile(r'^\s*\[(?i:remote)\s+"[^"]*"\s*\](.*?)(?=^\s*\[|\Z)', re.M | re.S)
_SCHEME_AND_USER = re.compile(r"^(?:[a-z][a-z0-9+.-]*://)?(?:[^/]*@)?")
_URL = re.compile(r'^\s*(?i:url)\s*=\s*(?:"([^"\n]*)"|([^#;\n]*))', re.M)


class Place(NamedTuple):
    """Where a caller stands. The caller works it out, since the daemon may not see its folder."""

    project: str = ""
    folder: str = ""
    remotes: tuple[str, ...] = ()
    """Each as `host/owner/name`."""


def locate(folder: str | os.PathLike[str] | None = None, project: str = "") -> Place:
    try:
        start = Path(os.path.abspath(folder or os.getcwd()))
    except OSError:  # The folder was removed under us.
        return Place(project or detect(folder))
    repositories = filter(None, (_repository(each / ".git") for each in (start, *start.parents)))
    repository = next(repositories, None)
    sections = _REMOTE_SECTION.findall(_read(repository / "config")) if repository else []
    urls = (quoted or bare for section in sections for quoted, bare in _URL.findall(section))
    remotes = tuple(dict.fromkeys(map(plain_remote, urls)))
    return Place(project or detect(start), os.fsencode(start).decode(errors="replace"), remotes)


def plain_remote(url: str) -> str:
    """Any form of git URL as `host/owner/name`, in lower case, without user, password or port."""
    url = url.strip().lower().replace("\\", "/")
    host, slash, path = _SCHEME_AND_USER.sub("", url).partition("/")
    host, _, after = host.partition(":") if not host.endswith("]") else (host, "", "")
    owner = "" if "://" in url else after  # In a URL, a port follows the colon.
    parts = [host, owner, *path.split("/")] if slash or owner else [host]
    return "/".join(filter(None, parts)).removesuffix(".git")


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
