"""The folders of rule files: where they are, and whether they still agree with their indexes."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ygg.domain import frontmatter
from ygg.loadout import checks, layers, model
from ygg.loadout.checks import Issue, error, warning
from ygg.loadout.document import Document
from ygg.loadout.layers import EAGER_FOLDER, LAZY_FOLDER
from ygg.loadout.memories import USUAL_PLACES, priority_in, repository_of
from ygg.loadout.model import INDEX_NAME, Entry, LoadoutError
from ygg.system.text import normalise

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

    @property
    def loads_at_start(self) -> bool:
        """Claude Code reads everything there before the first prompt."""
        return self.path.is_relative_to(self.root / EAGER_FOLDER)

    def path_of(self, entry_id: str) -> str:
        return (self.path.relative_to(self.root) / f"{entry_id}.md").as_posix()

    def shown(self, path: str) -> str:
        """The path to show an agent, which must lead to the file from any project."""
        return f"~/{path}" if self.root == layers.home_of() else path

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


def nearest_root() -> Path:
    """For a command that names no file: the nearest folder that had a split, in this repository."""
    cwd = Path.cwd()
    top = repository_of(cwd) or cwd
    marks = (JOURNAL, f"{LAZY_FOLDER}/{INDEX_NAME}", f"{EAGER_FOLDER}/{INDEX_NAME}")
    inside = (place for place in (cwd, *cwd.parents) if place.is_relative_to(top))
    return next((place for place in inside if any((place / m).exists() for m in marks)), top)


def instruction_file(given: Path | None) -> Path:
    if given:
        return Path(os.path.abspath(given))
    cwd = Path.cwd()
    return _first_file([cwd, repository_of(cwd) or cwd], _INSTRUCTION_FILES, ", ", "Name the file")


def memory_file(root: Path) -> Path:
    return _first_file([root], USUAL_PLACES, " or ", "Leave --memory out")


def _first_file(roots: list[Path], names: tuple[str, ...], joint: str, advice: str) -> Path:
    for path in (root / name for root in roots for name in names):
        if os.path.isfile(path):
            return path
    raise LoadoutError("FILE_NOT_FOUND", f"there is no {joint.join(names)} in {roots[0]}. {advice}")


def indexed_folders(root: Path) -> list[Path]:
    folders = (root / LAZY_FOLDER, root / EAGER_FOLDER)
    return [folder for folder in folders if os.path.lexists(folder / INDEX_NAME)]


def issues_of(root: Path, folder: Path) -> list[Issue]:
    """Where the rule files and their index no longer agree."""
    path = folder / INDEX_NAME
    if not os.path.lexists(path):
        message = f"there is no {path}; `ygg loadout rules split` makes one"
        return [error("MISSING_INDEX", message, file=str(path))]
    try:
        records = model.records_of(model.read_index(path))
    except LoadoutError as cause:
        return [error("INVALID_INDEX", str(cause), file=str(path))]
    entries = [Entry.read(raw, folders=(str(root), str(folder))) for raw in records]
    issues, seen = [], set[str]()
    for raw, entry in zip(records, entries, strict=True):
        issues += checks.about(_drift(entry), entry.id, file=entry.file)
        own = [*checks.of_routing_fields(entry.id, raw), *checks.of_repeated_id(entry.id, seen)]
        issues += checks.about(own, entry.id)
    indexed = {os.path.realpath(entry.file) for entry in entries}
    for file in sorted(folder.glob("*.md")):
        if os.path.realpath(file) not in indexed:
            issues.append(warning("ORPHAN_FILE", f"no entry leads to {file}", file=str(file)))
    for shared in checks.overlaps(entries):
        message = f"{', '.join(shared['entries'])} share the keyword {shared['keyword']}"
        issues.append(warning("DUPLICATE_KEYWORD", message))
    return issues


def _drift(entry: Entry) -> Iterator[Issue]:
    if not os.path.isfile(entry.file):
        yield error("MISSING_REF", f"{entry.id} leads to {entry.path}, which is gone")
        return
    fields = Document.read(Path(entry.file)).note.fields
    if not fields.get("id"):
        yield error("MISSING_FRONTMATTER", f"{entry.path} starts with no `id:`")
        return

    def differs(what: str, in_file: object, in_index: object) -> str:
        return f"{entry.path} has the {what} {in_file}, but the index has {in_index}"

    if fields["id"] != entry.id:
        yield error("DRIFT_ID", differs("id", fields["id"], entry.id))
    if (priority := priority_in(fields)) != entry.priority:
        yield warning("DRIFT_PRIORITY", differs("priority", priority, entry.priority))
    if set(keywords := frontmatter.listed(fields.get("keywords"))) != set(entry.keywords):
        message = differs("keywords", keywords, list(entry.keywords))
        yield warning("DRIFT_KEYWORDS", message)
