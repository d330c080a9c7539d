"""Which seeded memories a host has already read from its own instruction files.

A rule that is repeated costs a few tokens, and one that is wrongly left out is lost. So the table
has only what a host loads at every start, in every version, and a setting that could change that
counts as having changed it.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from itertools import chain
from pathlib import Path
from typing import Literal, NamedTuple

from ygg.domain import markup
from ygg.domain.memory import Memory
from ygg.errors import YggError
from ygg.store.projections import imported
from ygg.store.sqlite.sql import Db
from ygg.system import caller
from ygg.system.files import textfiles
from ygg.system.places import checkouts, claude_folders
from ygg.system.places.projects import Place

_MAX_BYTES = 256 * 1024
_MAX_FILES = 200
_IMPORT_DEPTH = 4
_INDEX_LINES, _INDEX_BYTES = 200, 25_000
_IMPORT = rf"{markup.FENCE}|`[^`\n]*`|(?<!\S)@(?P<path>\S+)"
_COMMENT = rf"{markup.FENCE}|(?P<comment><!--(?s:.*?)(?:-->|\Z))"
# Front matter that makes a rule wait until a matching file is read.
_FOR_SOME_FILES = r"\A\s*---\n(?:(?!---).*\n)*?paths\s*:"
_CODEX_ON = r"(?m)^\s*(?:features\.)?memories\s*=\s*true\b"
_CODEX_OFF = r"(?m)^\s*(?:memories\.)?use_memories\s*=\s*false\b"
_ALWAYS = r"(?m)^alwaysApply:\s*true\b"


class _Loads(NamedTuple):
    """Names are patterns with spaces between them. Of `a|b` it takes the first that exists."""

    project: str
    reach: Literal["top", "up to the top", "all above"] = "up to the top"
    home: str = ""
    """The variable that names its own folder, then `:` and the default."""
    personal: str = ""
    has_imports: bool = False
    max_bytes: int = _MAX_BYTES
    """For all of a project's files together."""
    settings: str = ""
    """Files in its own folder or the project's, which may hold one of the `switches`."""
    switches: str = ""
    """Settings and variables that change what it loads."""


_HOSTS = {
    # Recent versions also read AGENTS.md where there is no CLAUDE.md, but not in every session.
    "claude": _Loads(
        "CLAUDE.md CLAUDE.local.md .claude/CLAUDE.md .claude/rules/**/*.md",
        "all above",
        "CLAUDE_CONFIG_DIR:~/.claude",
        "CLAUDE.md rules/**/*.md",
        has_imports=True,
        settings="settings.json .claude/settings.json .claude/settings.local.json",
        switches="claudeMdExcludes CLAUDE_CODE_DISABLE_CLAUDE_MDS",
    ),
    "codex": _Loads(
        "AGENTS.override.md|AGENTS.md",
        home="CODEX_HOME:~/.codex",
        personal="AGENTS.override.md|AGENTS.md",
        max_bytes=32 * 1024,
        settings="config.toml .codex/config.toml",
        switches="project_doc_max_bytes project_root_markers",
    ),
    "gemini": _Loads(
        "GEMINI.md",
        home="GEMINI_CLI_HOME:~",
        personal=".gemini/GEMINI.md",
        has_imports=True,
        settings=".gemini/settings.json",
        switches="fileName contextFileName",
    ),
    "opencode": _Loads(
        "AGENTS.md|CLAUDE.md",
        home="XDG_CONFIG_HOME:~/.config",
        personal="opencode/AGENTS.md|~/.claude/CLAUDE.md",
        switches="OPENCODE_DISABLE_CLAUDE_CODE OPENCODE_DISABLE_CLAUDE_CODE_PROMPT",
    ),
    "pi": _Loads("AGENTS.override.md|AGENTS.md|CLAUDE.md", "all above"),
    "cursor": _Loads("AGENTS.md .cursor/rules/*.mdc", "top"),
    "copilot": _Loads("AGENTS.md", "top"),
}


def already_loaded(db: Db, host: str, place: Place | None, memories: Iterable[Memory]) -> set[str]:
    """The keys of those that came from a file, and whose present text the host loads here."""
    mirrors = [each for each in memories if "path" in each.extra and is_imported(each.source)]
    if not (mirrors and place and place.folder and host in _HOSTS):
        return set()
    files: list[list[str]] = []
    own: set[str] = set()
    with suppress(OSError, ValueError, YggError):
        files += map(_lines, _texts(host, place))
        sightings = imported.sightings(db, [each.key for each in mirrors])
        is_own = cache(partial(_is_own_note, host, place, "\n".join(chain(*files))))
        own.update(
            memory.key
            for memory in mirrors
            for seen in sightings.get(memory.key, ())
            if seen.text_hash == memory.text_hash and seen.turns % 2 == 0 and is_own(seen.file)
        )
    return own | {each.key for each in mirrors if any(_holds(lines, each) for lines in files)}


def is_imported(source: str) -> bool:
    return source.startswith(("seed:", "import:", "distill"))


def _is_own_note(host: str, place: Place, loaded: str, file: str) -> bool:
    """Whether the file is in the host's own memory for this place, and the host is told of it."""
    path, home = Path(file), _home_of(host).resolve()
    if not path.exists():
        return False
    if host == "codex" and path.parent == home / "memories":
        settings = "\n".join(map(_read, _found(home, "config.toml")))
        return bool(re.search(_CODEX_ON, settings) and not re.search(_CODEX_OFF, settings))
    folder = _memory_folder(host, place)
    return bool(folder and path.is_relative_to(folder.resolve()) and f"{path.name})" in loaded)


def _home_of(host: str) -> Path:
    variable, _, default = _HOSTS[host].home.partition(":")
    return Path(os.path.expanduser(caller.environ().get(variable) or default))


def _memory_folder(host: str, place: Place) -> Path | None:
    """Where the host keeps its own notes on this place, beside an index that it loads."""
    home, here = _home_of(host), Path(place.folder)
    if host == "claude":
        checkout = checkouts.find(here)
        slug = claude_folders.slug_of(str(checkout.main_folder() if checkout else here))
        return home / "projects" / slug / "memory"
    roots = home.glob(".gemini/tmp/*/.project_root") if host == "gemini" else ()
    return next((e.parent / "memory" for e in roots if _read(e).strip() == place.folder), None)


def changed_source(db: Db, place: Place | None, memory: Memory) -> str:
    """The name of the file that it was seeded from here, if that has since lost its text."""
    sightings = imported.sightings(db, [memory.key]) if place and "path" in memory.extra else {}
    for seen in sightings.get(memory.key, ()):
        path, is_as_seeded = Path(seen.file), seen.text_hash == memory.text_hash
        if place and is_as_seeded and (seen.root, seen.branch) == (place.top, place.branch):
            with suppress(OSError, YggError):
                is_newer = path.stat().st_mtime > memory.updated_at + 0.001
                if is_newer and not _holds(_lines(_read(path)), memory):
                    return path.name
    return ""


def _lines(text: str) -> list[str]:
    return [words for line in text.splitlines() if (words := " ".join(line.lstrip("#").split()))]


def _holds(lines: list[str], memory: Memory) -> bool:
    """Whether the file has the memory's headings and lines, in their order."""
    title = str(memory.extra.get("title", ""))
    # The title of a Cursor rule is its description or its file's name.
    headings = [] if str(memory.extra["path"]).endswith(".mdc") else title.split(" › ")
    wanted = _lines("\n".join([*headings, memory.content.removeprefix(title)]))
    rest = iter(lines)
    return memory.content.startswith(title) and all(line in rest for line in wanted)


def _texts(host: str, place: Place) -> Iterator[str]:
    loads, environ = _HOSTS[host], caller.environ()
    home, here = _home_of(host), Path(place.folder)
    above, checkout = [*reversed(here.parents), here], checkouts.find(here)
    inside = above[above.index(checkout.top) :] if checkout else [here]
    settings = " ".join(
        [name for name, value in environ.items() if value]
        + [_read(path) for folder in (home, *inside) for path in _found(folder, loads.settings)]
    )
    if any(switch in settings for switch in loads.switches.split()):
        return
    for path in _found(home, loads.personal):
        yield from _with_imports(loads, path, _read(path, loads.max_bytes), None, set())
    folders = {"top": inside[:1], "up to the top": inside, "all above": above}[loads.reach]
    paths = [path for folder in folders for path in _found(folder, loads.project)]
    if host == "opencode":  # One AGENTS.md sets aside the CLAUDE.md of every folder.
        paths = [path for path in paths if path.name == "AGENTS.md"] or paths
    left = loads.max_bytes
    for path in paths[:_MAX_FILES]:
        text = _read(path, left)
        left = max(0, left - path.stat().st_size)
        yield from _with_imports(loads, path, text, here, set())
    is_moved_or_off = re.search(r'autoMemory(?!Enabled"\s*:\s*true)|DISABLE_AUTO_MEMORY', settings)
    if not is_moved_or_off and (memory := _memory_folder(host, place)):
        for path in _found(memory, "MEMORY.md"):
            yield "\n".join(_read(path, _INDEX_BYTES).split("\n")[:_INDEX_LINES])


def _found(folder: Path, names: str) -> Iterator[Path]:
    for choices in names.split():
        paths = (folder / os.path.expanduser(name) for name in choices.split("|"))
        if "*" in choices:
            yield from filter(os.path.isfile, sorted(folder.glob(choices)))
        else:
            yield from list(filter(os.path.isfile, paths))[:1]


def _read(path: Path, most_bytes: int = _MAX_BYTES) -> str:
    """As the hosts do, which take every file for UTF-8."""
    content = textfiles.read_bytes(path, most_bytes)
    return content.decode("utf-8-sig", "replace").replace("\r\n", "\n")


def _with_imports(
    loads: _Loads, path: Path, text: str, within: Path | None, seen: set[Path], depth: int = 0
) -> Iterator[str]:
    """A project's file needs the user's consent to import one that is not `within` the folder."""
    if re.match(_FOR_SOME_FILES, text) or (path.suffix == ".mdc" and not re.search(_ALWAYS, text)):
        return
    if not loads.has_imports:
        yield text
        return
    yield (
        text := re.sub(_COMMENT, lambda each: "" if each["comment"] else each[0], text, flags=re.M)
    )
    for found in re.finditer(_IMPORT, text, re.M) if depth < _IMPORT_DEPTH else ():
        other = Path(os.path.realpath(path.parent / os.path.expanduser(found["path"] or ".")))
        is_allowed = not within or other.is_relative_to(os.path.realpath(within))
        if is_allowed and os.path.isfile(other) and other not in seen and len(seen) < _MAX_FILES:
            seen.add(other)
            yield from _with_imports(loads, other, _read(other), within, seen, depth + 1)
