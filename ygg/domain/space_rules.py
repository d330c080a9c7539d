"""A named space as its record describes it, and what can be seen from inside one."""

import os
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from ygg.system.places.projects import Place
from ygg.system.places.remotes import matches
from ygg_sync.merge import Folded
from ygg_sync.space_keys import ID_DIGITS

RECORD_PREFIX = "spc_"
REMOTE_RULE = "remote:"
FOLDER_RULE = "folder:"


class Space(msgspec.Struct, frozen=True):
    id: str
    name: str
    """The id, until the record has arrived."""
    remotes: list[str] = []
    """Patterns for `host/owner/name`."""
    folders: list[str] = []
    """Those in the user's home start with `~`, so that they hold on every machine."""
    local_models: bool = False
    """Its text may go only to models that run on this machine."""
    dropped: list[str] = []
    """The rules that it once had, as in `rules`."""

    @property
    def rules(self) -> list[str]:
        """Each as its field in the record."""
        return [*(REMOTE_RULE + r for r in self.remotes), *(FOLDER_RULE + f for f in self.folders)]

    def takes(self, place: Place) -> bool:
        """Whether a rule matches."""
        return bool(self.remotes_matching(place)) or self.has_folder_of(place)

    def remotes_matching(self, place: Place) -> tuple[str, ...]:
        return _matching(tuple(self.remotes), place.remotes)

    def has_folder_of(self, place: Place) -> bool:
        return any(_is_inside(place.folder, folder) for folder in self.folders)


class Reach(NamedTuple):
    """The memories that can be seen from one project."""

    spaces: tuple[str, ...]
    except_projects: tuple[str, ...]
    """Projects of other spaces. What an outsider saved under their names is theirs too."""
    projects: tuple[str, ...]
    """Its own names and `global`, which are also seen in `also_in`."""
    also_in: tuple[str, ...]

    def holds(self, space: str, project: str) -> bool:
        return (space in self.spaces and project not in self.except_projects) or (
            project in self.projects and space in self.also_in
        )


def names_an_owner(pattern: str) -> bool:
    """Whether a remote rule spells out a name after the host, and so cannot take just anything."""
    return any(part and not set(part) & set("*?[") for part in pattern.split("/")[1:])


def record_key(space: str) -> str:
    return RECORD_PREFIX + space.rjust(32, "0")


def space_from(key: str, folded: Folded | None) -> Space:
    fields = folded.fields if folded else {}

    def rules(kind: str) -> list[str]:
        names = (name for name, value in fields.items() if value is True and name.startswith(kind))
        return sorted(name.removeprefix(kind) for name in names)

    id = key[-ID_DIGITS:]
    local_models = fields.get("local_models") is True
    ended = (name for name, value in fields.items() if value is False)
    dropped = sorted(name for name in ended if name.startswith((REMOTE_RULE, FOLDER_RULE)))
    name = fields.get("name", id)
    return Space(id, name, rules(REMOTE_RULE), rules(FOLDER_RULE), local_models, dropped)


@lru_cache(maxsize=4096)
def _matching(patterns: tuple[str, ...], remotes: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(each for each in patterns if any(matches(remote, each) for remote in remotes))


def _is_inside(path: str, folder: str) -> bool:
    try:
        inner, outer = (os.path.realpath(os.path.expanduser(each)) for each in (path, folder))
    except (OSError, ValueError):
        return False
    return bool(path) and Path(inner).is_relative_to(outer)
