"""Where a caller stands: its folder's project name, checkout, package and branch."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ygg.errors import YggError
from ygg.system import caller
from ygg.system.files import textfiles
from ygg.system.home import Home
from ygg.system.places import checkouts
from ygg.system.places.checkouts import Checkout
from ygg.system.places.remotes import as_written, behind_alias, has_domain
from ygg.system.places.remotes import plain_remote as plain_remote

GLOBAL = "global"
MARKER_FILE = ".ygg-project"
_MAX_MARKER_BYTES = 64 * 1024
# What gave the name.
BY_CALLER, BY_MARKER, BY_ORIGIN = "caller", "marker", "origin"
BY_CHECKOUT, BY_HOST, BY_FOLDER = "checkout", "host", "folder"
HOST_ROOTS = ("CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR")
_MANIFESTS = (
    "package.json deno.json pyproject.toml setup.py Cargo.toml go.mod pom.xml build.gradle "
    "build.gradle.kts composer.json Gemfile mix.exs pubspec.yaml Package.swift"
).split()
# At a repository's top, each folder inside one of these is a package even with no manifest.
_PACKAGE_FOLDERS = ("packages", "apps", "services", "crates", "libs")


class Place(NamedTuple):
    """Where a caller stands. The caller works it out, since the daemon may not see its folder."""

    project: str = ""
    """The name that the folder gives. The store may know the repository by another."""
    folder: str = ""
    remotes: tuple[str, ...] = ()
    """Each as `host/owner/name` in every spelling that it has here, the origin first."""
    named_by: str = BY_CALLER
    top: str = ""
    """The project's folder. Packages and a memory's files are relative to it."""
    package: str = ""
    branch: str = ""
    root_commit: str = ""
    is_checkout: bool = False
    outer: "Place | None" = None
    """For a submodule, the repository around it."""
    former_origins: tuple[str, ...] = ()
    """Digests of the origins that this very clone had before."""
    written_origin: str = ""
    """The origin as the checkout spells it, which is how release 0.2 recorded it."""

    @property
    def origin(self) -> str:
        return self.remotes[0] if self.named_by == BY_ORIGIN and self.remotes else ""


class _Naming(NamedTuple):
    name: str
    by: str
    top: Path
    checkout: Checkout | None


def locate(
    folder: str | os.PathLike[str] | None = None,
    project: str = "",
    *,
    home: Home | None = None,
    host_root: str = "",
    environ: Mapping[str, str] | None = None,
    git_wait_s: float = checkouts.GIT_WAIT_S,
) -> Place:
    """`project` overrides the name. `host_root` is the folder that the agent's host has open."""
    environ = caller.environ() if environ is None else environ
    project = project or environ.get("YGG_PROJECT", "").strip()
    try:
        start = Path(os.path.abspath(folder or caller.folder()))
    except OSError:  # The folder was removed under us.
        return Place(project or GLOBAL)
    name, by, top, checkout = _naming(start, host_root, environ)
    place = Place(project or name, _text(start), (), BY_CALLER if project else by, _text(top))
    if not checkout:
        return place
    home, outer = home or Home(), checkout.superproject()
    place = place._replace(
        remotes=_remotes(checkout.urls(home, git_wait_s)),
        package=_package(start, top),
        branch=checkout.branch(home, git_wait_s),
        root_commit=checkout.root_commit(home, git_wait_s),
        is_checkout=True,
        outer=locate(outer.top, home=home, environ={}, git_wait_s=git_wait_s) if outer else None,
    )
    if not place.origin:
        return place
    return place._replace(
        former_origins=checkout.former_origins(home, place.origin),
        written_origin=as_written(_origin_url(checkout)),
    )


def _remotes(urls: list[tuple[str, str]]) -> tuple[str, ...]:
    """The first is the origin under its host's real name, if any of its addresses has that."""
    urls = [(name, each) for name, url in urls for each in (url, *behind_alias(url))]
    urls.sort(key=lambda each: (each[0] != "origin", not has_domain(plain_remote(each[1]))))
    return tuple(
        dict.fromkeys(spell(url) for _, url in urls for spell in (plain_remote, as_written))
    )


def of_folder(folder: str | os.PathLike[str] | None = None) -> str:
    try:
        return _naming(Path(os.path.abspath(folder or caller.folder())), "", caller.environ()).name
    except OSError:  # The folder was removed under us.
        return GLOBAL


def name_and_top(folder: Path) -> tuple[str, Path]:
    """Whatever the environment says, and without asking git."""
    naming = _naming(folder, "", {})
    return naming.name, naming.top


def _naming(start: Path, host_root: str, environ: Mapping[str, str]) -> _Naming:
    user = environ.get("USERPROFILE" if os.name == "nt" else "HOME") or os.path.expanduser("~")
    checkout = checkouts.find(start)
    if checkout and _is_beside_dotfiles(start, checkout.top, user):
        checkout = None
    for folder in (start, *start.parents):
        if name := _marked_name(folder / MARKER_FILE):
            top = checkout.top if checkout and checkout.top.is_relative_to(folder) else folder
            return _Naming(name, BY_MARKER, top, checkout)
    if checkout:
        if name := _origin_name(checkout):
            return _Naming(name, BY_ORIGIN, checkout.top, checkout)
        return _Naming(checkout.main_folder().name or GLOBAL, BY_CHECKOUT, checkout.top, checkout)
    for root in filter(None, (host_root, *map(environ.get, HOST_ROOTS))):
        for folder in (start, *start.parents):
            # A host that was started in the home folder has no project open.
            if folder.name and is_same(folder, root) and not is_same(folder, user):
                return _Naming(folder.name, BY_HOST, folder, None)
    return _Naming(start.name or GLOBAL, BY_FOLDER, start, None)


def _marked_name(marker: Path) -> str:
    """Its first line that is neither blank nor a # comment."""
    try:
        content = textfiles.read_bytes(marker, _MAX_MARKER_BYTES) if os.path.isfile(marker) else b""
    except (OSError, YggError):
        return ""
    lines = map(str.strip, textfiles.well_formed(textfiles.decode_prose(content)).splitlines())
    return next((line for line in lines if line and not line.startswith("#")), "")


def _is_beside_dotfiles(start: Path, top: Path, user: str) -> bool:
    """A repository at the home folder holds that folder and the hidden ones, not all below it."""
    below = start.parts[len(top.parts) :]
    return bool(below) and not below[0].startswith(".") and is_same(top, user)


def is_same(folder: Path, other: str) -> bool:
    try:
        return os.path.samefile(folder, other)
    except (OSError, ValueError):
        return False


def _origin_url(checkout: Checkout) -> str:
    return next((url for name, url in checkout.written_urls() if name == "origin"), "")


def _origin_name(checkout: Checkout) -> str:
    address = _origin_url(checkout).rstrip("/\\").removesuffix(".git").rstrip("/\\")
    return re.split(r"[/\\:]", address)[-1].strip(".")


def _package(start: Path, top: Path) -> str:
    below = start.parts[len(top.parts) :]
    if "node_modules" in below:
        below = below[: below.index("node_modules")]
    for depth in range(len(below), 0, -1):
        folder = os.path.join(top, *below[:depth])
        if (depth == 2 and below[0] in _PACKAGE_FOLDERS) or any(
            os.path.isfile(os.path.join(folder, name)) for name in _MANIFESTS
        ):
            return _text("/".join(below[:depth]))
    return ""


def _text(path: Path | str) -> str:
    return os.fsencode(path).decode(errors="replace")
