"""Where instruction files and their rule files are."""

import os
from dataclasses import dataclass
from pathlib import Path

from ygg.domain.jsontype import Json
from ygg.loadout import layers, model
from ygg.loadout.layers import EAGER_FOLDER, LAZY_FOLDER
from ygg.loadout.memories import USUAL_PLACES, repository_of
from ygg.loadout.model import INDEX_NAME, LoadoutError
from ygg.system.unicode import normalise

JOURNAL = ".claude/loadout-undo.json"
_INSTRUCTION_FILES = (".claude/CLAUDE.md", "CLAUDE.md", "AGENTS.md", "GEMINI.md")
_HOST_FOLDERS = (".claude", ".codex", ".gemini")


@dataclass(frozen=True)
class RulesFolder:
    root: Path
    """The repository, or the home folder for a person's own instructions."""
    path: Path

    @classmethod
    def under(cls, root: Path, rules_dir: str | Path | None = None) -> "RulesFolder":
        path = Path(os.path.normpath(root / os.path.expanduser(rules_dir or LAZY_FOLDER)))
        return cls(root, confined(root, path))

    @property
    def index(self) -> Path:
        return self.path / INDEX_NAME

    def path_of(self, entry_id: str) -> str:
        return (self.path.relative_to(self.root) / f"{entry_id}.md").as_posix()

    def shown(self, path: str) -> str:
        """The path to show an agent, which must lead to the file from any project."""
        return f"~/{path}" if self.root == layers.home_of() else path

    def read_index(self) -> Json | None:
        return model.read_index(self.index) if os.path.lexists(self.index) else None

    def taken_ids(self) -> set[str]:
        """Also those of the folders that share this one's layer, and of files in no index."""
        taken: set[str] = set()
        for folder in {self.path, self.root / LAZY_FOLDER, self.root / EAGER_FOLDER}:
            taken |= layers.load("project", folder / INDEX_NAME).entries.keys()
        stems = [each.stem for each in self.path.iterdir()] if self.path.is_dir() else []
        return taken | {normalise("NFC", stem.lower()) for stem in stems}


def confined(root: Path, path: Path) -> Path:
    # People link their own ~/.claude into a repository of dot-files, so links may leave a home.
    real = path if root == layers.home_of() else Path(os.path.realpath(path))
    if not path.is_relative_to(root) or not (real.is_relative_to(root.resolve()) or real == path):
        message = f"{real} is outside {root}. Choose a place inside it, so that the paths hold"
        raise LoadoutError("OUTSIDE_REPOSITORY", message)
    if any(".git" in place.parts[len(root.parts) :] for place in (path, real)):
        raise LoadoutError("OUTSIDE_REPOSITORY", f"{real} is git's own. Choose another place")
    return path


def root_of(file: Path) -> Path:
    folder = file.parent
    if folder.name in _HOST_FOLDERS:
        return folder.parent
    if folder.is_relative_to(layers.home_of() / ".config") and not repository_of(folder):
        return layers.home_of()
    return repository_of(folder) or folder


def root_above(cwd: Path) -> Path:
    """For a command that names no file: the nearest folder that had a split, in this repository."""
    top = repository_of(cwd) or cwd
    marks = (JOURNAL, f"{LAZY_FOLDER}/{INDEX_NAME}", f"{EAGER_FOLDER}/{INDEX_NAME}")
    inside = (place for place in (cwd, *cwd.parents) if place.is_relative_to(top))
    return next((place for place in inside if any((place / m).exists() for m in marks)), top)


def instruction_file(given: Path | None, cwd: Path) -> Path:
    if given:
        return Path(os.path.abspath(given))
    return _first_file([cwd, repository_of(cwd) or cwd], _INSTRUCTION_FILES, ", ", "Name the file")


def memory_file(root: Path) -> Path:
    return _first_file([root], USUAL_PLACES, " or ", "Leave --memory out")


def _first_file(roots: list[Path], names: tuple[str, ...], joint: str, advice: str) -> Path:
    for path in (root / name for root in roots for name in names):
        if os.path.isfile(path):
            return path
    raise LoadoutError("FILE_NOT_FOUND", f"there is no {joint.join(names)} in {roots[0]}. {advice}")
