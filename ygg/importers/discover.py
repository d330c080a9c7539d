"""Finding what there is to learn from: where hosts and Obsidian keep it, or under one path."""

import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import filterfalse
from pathlib import Path
from typing import NamedTuple

from ygg.errors import Refusal
from ygg.importers import folders, formats, jsonstream
from ygg.importers.readers import auto_memory, codex_memory, instructions, markdown
from ygg.importers.record import as_object
from ygg.importers.report import Report
from ygg.importers.transcripts import files
from ygg.importers.transcripts.events import Transcript
from ygg.models import headless
from ygg.system import environment
from ygg.system.files import textfiles
from ygg.system.home import Home
from ygg.system.places import claude_folders, projects

_OBSIDIAN_SETTINGS = (
    "Library/Application Support",
    ".var/app/md.obsidian.Obsidian/config",
    "snap/obsidian/current/.config",
)
# Deeper vaults are found through Obsidian's own list.
_VAULT_PATTERNS = ("[!.]*/.obsidian", "Documents/[!.]*/.obsidian")
_SNIFF_BYTES = 4096
_SEEDED_HOSTS = ("claude", "codex", "gemini", "opencode")


class NotesSource(NamedTuple):
    """A file or folder that needs no model."""

    label: str
    """What follows `seed:` in its memories' source."""
    path: Path
    read: formats.Reader
    project: str
    folder: str = ""
    """Where that project is worked on, if that is known."""
    needs_approval: bool = False


@dataclass
class Found:
    notes: list[NotesSource] = field(default_factory=list)
    transcripts: list[Transcript] = field(default_factory=list)
    searched: list[Path] = field(default_factory=list)
    """Where instruction files were looked for, since one may have been deleted."""


def everywhere(report: Report) -> Found:
    transcripts = files.on_this_machine(report, _SEEDED_HOSTS)
    found = of_hosts([os.getcwd(), *(transcript.directory for transcript in transcripts)])
    found.transcripts = transcripts
    found.notes += map(_vault, _vaults(Path.home(), environment.config_folder()))
    return found


def of_hosts(
    worked_in: Iterable[str], passes_over: Callable[[Path], bool] = lambda _: False
) -> Found:
    """The hosts' own memory, and the instruction files of the person and of these folders."""
    home, claude = Path.home(), claude_folders.home()
    codex = environment.folder("CODEX_HOME", home / ".codex")
    gemini = environment.folder("GEMINI_CLI_HOME", home) / ".gemini"
    directories = _existing(Path(each) for each in set(worked_in) if os.path.isabs(each))
    found = Found(_claude_memories(claude, directories))
    found.notes += [
        NotesSource("codex", path, codex_memory.read, projects.GLOBAL)
        for path in _existing([codex / "memories"])
    ]
    found.notes += [
        NotesSource("gemini", path, auto_memory.read, projects.GLOBAL)
        for path in _existing(gemini.glob("tmp/*/memory"))
    ]
    personal = [claude / "CLAUDE.md", *sorted(claude.glob("rules/**/*.md"))]
    personal += [codex / "AGENTS.md", codex / "AGENTS.override.md", gemini / "GEMINI.md"]
    personal.append(environment.config_folder() / "opencode" / "AGENTS.md")
    by_file = dict.fromkeys(_existing(personal), (projects.GLOBAL, ""))
    found.searched += [*personal, claude / "rules"]
    for directory in filterfalse(passes_over, directories):
        found.searched += _instruction_places(directory)
        for path in _instruction_files(directory):
            by_file.setdefault(path, (folders.project_of(str(directory)), str(directory)))
    found.notes += [
        NotesSource("repo", path, instructions.read, *owner) for path, owner in by_file.items()
    ]
    return found


def _claude_memories(claude: Path, directories: list[Path]) -> list[NotesSource]:
    """The usual folders, and those that `autoMemoryDirectory` names in any settings file."""
    common = auto_memory.moved_by(claude_folders.common_settings())
    usual = _existing(claude.glob("projects/*/memory"))
    named_by: dict[Path, list[str]] = {path: [] for path in [*usual, *common]}
    for folder in {each for start in directories for each in _up_to_root(start)} - {Path.home()}:
        own = [folder / ".claude" / name for name in ("settings.json", "settings.local.json")]
        # A cloned repository's settings could name any folder, so this one must have an index.
        for path in filter(auto_memory.is_in_use, auto_memory.moved_by(own)):
            named_by.setdefault(path, []).append(str(folder))
    return [
        NotesSource("claude", path, partial(auto_memory.read, named_by=namers), projects.GLOBAL)
        for path, namers in sorted(named_by.items())
    ]


def under(path: Path, report: Report) -> Found:
    if not path.is_dir():
        return _of_file(path, report)
    if (path / markdown.VAULT_MARK).is_dir():
        return Found([_vault(path)])
    found = Found(transcripts=files.under([path], report), searched=_instruction_places(path))
    project = folders.project_of(str(path))
    found.notes += [
        NotesSource("claude", folder, auto_memory.read, project)
        for folder in filter(auto_memory.is_in_use, auto_memory.memory_folders(path))
    ]
    found.notes += [
        NotesSource("repo", each, instructions.read, project, str(path))
        for each in _instruction_files(path)
    ]
    if not (found.notes or found.transcripts):
        if not next(markdown.files_under(path, report), None):
            raise Refusal(f"{path} holds no transcript and no Markdown note")
        found.notes.append(_loose_notes(path, project))
    return found


def _of_file(path: Path, report: Report) -> Found:
    project = folders.project_of(str(path.parent))
    if path.name in instructions.NAMES:
        return Found([NotesSource("repo", path, instructions.read, project)])
    if path.name == auto_memory.INDEX:
        return Found([NotesSource("claude", path, auto_memory.read, project)])
    if path.suffix.lower() in markdown.SUFFIXES:
        return Found([_loose_notes(path, project)])
    if not path.is_file():
        raise Refusal(f"{path} is not a file or a folder")
    if (transcripts := files.sessions_in(path, report)) or report.unreadable:
        return Found(transcripts=transcripts)
    start = textfiles.decode(textfiles.read_bytes(path, _SNIFF_BYTES)).lstrip()
    if "\x00" in start or start.startswith(("{", "[{")) or path.name.endswith(files.SUFFIXES):
        raise Refusal(
            f"{path} holds no transcript that ygg can read. For a store, use `ygg import`"
        )
    return Found(transcripts=[files.plain(path)])


def _existing(paths: Iterable[Path]) -> list[Path]:
    """With links resolved, so that an AGENTS.md that links to CLAUDE.md is read only once."""
    return sorted({Path(os.path.realpath(path)) for path in paths if os.path.exists(path)})


def _vaults(home: Path, config: Path) -> list[Path]:
    places = [
        config,
        environment.folder("APPDATA", config),
        *(home / name for name in _OBSIDIAN_SETTINGS),
    ]
    listed = [
        Path(as_object(vault).text("path"), markdown.VAULT_MARK)
        for place in places
        for settings, _ in jsonstream.rows(place / "obsidian" / "obsidian.json", Report())
        for vault in settings.object("vaults").values()
    ]
    nearby = [mark for pattern in _VAULT_PATTERNS for mark in home.glob(pattern)]
    vaults = _existing(
        mark.parent for mark in listed + nearby if mark.is_absolute() and os.path.isdir(mark)
    )
    return [vault for vault in vaults if not any(parent in vaults for parent in vault.parents)]


def _loose_notes(path: Path, project: str) -> NotesSource:
    if markdown.vault_of(path):
        return _vault(path)
    return NotesSource("notes", path, markdown.read_basic_memory, project)


def _vault(path: Path) -> NotesSource:
    name = markdown.name_of((markdown.vault_of(path) or path).name)
    return NotesSource("obsidian", path, markdown.read_obsidian, name or projects.GLOBAL)


def _instruction_places(directory: Path) -> list[Path]:
    names = (*instructions.NAMES, ".claude/CLAUDE.md", ".claude/rules")
    return [folder / name for folder in _up_to_root(directory) for name in names]


def _instruction_files(directory: Path) -> list[Path]:
    return _existing(
        path
        for place in _instruction_places(directory)
        for path in (place.glob("**/*.md") if place.name == "rules" else [place])
    )


def _up_to_root(directory: Path) -> list[Path]:
    """The directory, and those above it as far as the root of its repository."""
    upward = [directory, *directory.parents]
    depth = next((at for at, each in enumerate(upward) if os.path.exists(each / ".git")), 0)
    return upward[: depth + 1]


def is_own(transcript: Transcript, home: Home) -> bool:
    """Whether it is ygg's own question to a model, which a host recorded all the same."""
    return transcript.directory == folders.real_name(headless.working_folder(home))
