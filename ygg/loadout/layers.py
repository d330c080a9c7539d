"""Finding the indexes that apply to a folder, and laying them over one another."""

import functools
import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ygg.domain.jsontype import Json
from ygg.loadout import model, usage
from ygg.loadout.model import INDEX_NAME, Entry, LoadoutError

Place = str | os.PathLike[str]

LAZY_FOLDER = ".claude/loadout"
EAGER_FOLDER = ".claude/rules"
# Enough for the layers of a few projects that are open at once.
CACHED_LAYERS = 16


class Layer:
    """One index file as it was read. The same object is returned until the file changes."""

    def __init__(self, name: str, path: Path, root: Path | None, stamp: tuple[int, ...]) -> None:
        self.name, self.path, self.stamp = name, path, stamp
        self.error = ""
        self.observed: int | None = None
        self.entries: dict[str, Entry] = {}
        if stamp:
            try:
                self._read(root)
            except LoadoutError as error:
                self.error = str(error)

    def _read(self, root: Path | None) -> None:
        index, own = model.read_index(self.path), self.path.parent
        # A split's index holds paths from the repository's root, whichever layer it serves as.
        above = [own.parent.parent] if own.parent.name == ".claude" else []
        folders = tuple(map(str, [root, own] if root else [own, *above]))
        entries = (Entry.read(raw, self.name, folders) for raw in model.records_of(index))
        self.entries = {entry.id: entry for entry in entries if entry.id}
        self.observed = model.observed_in(index)

    @property
    def found(self) -> bool:
        return bool(self.stamp) and not self.error


class Resolution(NamedTuple):
    layers: tuple[Layer, ...]
    entries: dict[str, Entry]
    """By id, in the order of first definition."""
    log: Path

    def definitions(self, entry_id: str) -> list[Entry]:
        return [layer.entries[entry_id] for layer in self.layers if entry_id in layer.entries]

    def conflicts(self) -> dict[str, list[str]]:
        chains = {key: [entry.layer for entry in self.definitions(key)] for key in self.entries}
        return {key: chain for key, chain in chains.items() if len(chain) > 1}

    def budget(self) -> Json:
        observed = usage.average(usage.read(self.log).events)
        if observed is None:
            observed = next((each.observed for each in self.layers if each.observed), None)
        return model.budget_of(list(self.entries.values()), observed=observed)


def home_of(environ: Mapping[str, str] | None = None) -> Path:
    name = "USERPROFILE" if os.name == "nt" else "HOME"
    return Path((environ or {}).get(name) or Path.home())


def global_index(environ: Mapping[str, str] | None = None) -> Path:
    return home_of(environ) / ".ai-loadout" / INDEX_NAME


def usage_log(environ: Mapping[str, str] | None = None) -> Path:
    return global_index(environ).with_name("usage.jsonl")


def resolve(
    cwd: Place | None = None,
    *,
    global_dir: Place | None = None,
    org: Place | None = None,
    project: Place | None = None,
    session: Place | None = None,
    environ: Mapping[str, str] | None = None,
) -> Resolution:
    """The four layers as one. A layer that is missing or does not parse is listed and skipped."""
    environ = os.environ if environ is None else environ
    home, start = home_of(environ), os.path.abspath(cwd or ".")

    def placed(path: Place) -> Path:
        text = os.fspath(path)
        whole = home / text[2:] if text.startswith("~/") else os.path.join(start, text)
        return Path(os.path.normpath(whole))

    shared = placed(global_dir) if global_dir else global_index(environ)
    layers = [load("global", shared if shared.suffix == ".json" else shared / INDEX_NAME)]
    if org := org or environ.get("AI_LOADOUT_ORG"):
        layers.append(load("org", placed(org)))
    nearest = placed(project or start)
    roots = [nearest] if project else [home, *reversed(nearest.parents), nearest]
    layers += _project_layers(roots) or [_project_layer(nearest, LAZY_FOLDER)]
    if session := session or environ.get("AI_LOADOUT_SESSION"):
        layers.append(load("session", placed(session)))
    entries: dict[str, Entry] = {}
    for layer in layers:
        entries |= layer.entries
    return Resolution(tuple(layers), entries, usage_log(environ))


def _project_layers(roots: list[Path]) -> list[Layer]:
    """Outermost first, as hosts read instruction files, so that the nearest one wins."""
    candidates = [
        _project_layer(root, folder)
        for root in dict.fromkeys(roots)
        if os.path.isdir(os.path.join(root, ".claude"))
        for folder in (EAGER_FOLDER, LAZY_FOLDER)
    ]
    return [layer for layer in candidates if layer.stamp]


def _project_layer(root: Path, folder: str) -> Layer:
    return load("project", root / folder / INDEX_NAME, root)


def load(name: str, path: Path, root: Path | None = None) -> Layer:
    stamp = model.stamp_of(path)
    return (_cached if stamp else Layer)(name, path, root, stamp)


_cached = functools.lru_cache(CACHED_LAYERS)(Layer)
