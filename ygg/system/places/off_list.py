"""The projects in which ygg is off on this machine.

They are listed in one file in the home, so nothing syncs and a hook needs no store to find out.
Each is kept as the place where `ygg off` was run. A second file has the times at which it was off,
since a transcript from then may be read long after `ygg on`.
"""

import json
import os
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ygg.errors import Refusal, YggError, explain
from ygg.system.files import textfiles
from ygg.system.home import Home
from ygg.system.places import checkouts, projects
from ygg.system.places.projects import BY_CALLER, BY_MARKER, GLOBAL, Place
from ygg.system.text import one_line
from ygg_sync import atomic

_FILE, _PERIODS_FILE = "off.json", "was-off.json"
_KEPT = ("project", "top", "remotes", "root_commit", "named_by")


class _Period(NamedTuple):
    entry: Place
    since: float
    until: float
    """0 while it lasts."""


def read(home: Home) -> list[Place]:
    return [each.entry for each in _periods(home, _FILE)]


def _periods(home: Home, name: str) -> list[_Period]:
    """A list that cannot be read is an error, since ygg would otherwise come back on unasked."""

    def period(since: float = 0, until: float = 0, **kept: Any) -> _Period:
        place = Place(**kept)
        entry = place._replace(folder=os.fspath(place.top), remotes=tuple(place.remotes))
        return _Period(entry, float(since), float(until))

    path = home.path / name
    if not os.path.exists(path):
        return []
    try:
        return [period(**entry) for entry in json.loads(textfiles.read_text(path))]
    except (ValueError, TypeError):
        raise YggError(f"{path} is damaged. Remove it, and run `ygg off` again") from None


def covering(home: Home, place: Place | None) -> Place | None:
    """The entry that turns ygg off in that place, if there is one."""
    return _covering(home, place, read(home)) if place else None


def _covering(home: Home, place: Place, listed: list[Place]) -> Place | None:
    if not listed:
        return None
    around = list(_with_outer(home, place))
    return next(
        (
            entry
            for entry in listed
            if any(_is_in(each, entry) for each in around) or _is_one(home, entry, around)
        ),
        None,
    )


def covering_here(home: Home) -> Place | None:
    return covering(home, projects.locate(home=home)) if read(home) else None


def may_cover(home: Home, places: list[Place], *, is_complete: bool) -> bool:
    """Whether a conversation that worked in these places may have worked where ygg is off."""
    return bool(read(home)) and (not is_complete or any(covering(home, each) for each in places))


def was_off(
    home: Home, places: list[Place], span: tuple[float, float], *, is_complete: bool
) -> bool:
    """The same, for a project that has been turned on again since some time in this span."""
    ended = _periods(home, _PERIODS_FILE)
    then = [each.entry for each in ended if span[0] < each.until and span[1] >= each.since]
    return bool(then) and (not is_complete or any(_covering(home, each, then) for each in places))


def check(home: Home, place: Place) -> None:
    if entry := covering(home, place):
        raise refusal(entry)


def as_line(entry: Place) -> str:
    return one_line(f"ygg is off in {entry.project} ({entry.top}), on this machine")


def refusal(entry: Place) -> Refusal:
    return Refusal(
        f"ygg is off in the project {entry.project!r} on this machine, so nothing was done. "
        "Only if its owner wants it back: `ygg on`, run there"
    )


def turn_off(home: Home, place: Place) -> Place:
    """Returns the entry that covers the place from now on."""
    if not place.top:
        raise Refusal("this folder no longer exists. Run `ygg off` in the project's folder")
    home.create()
    with home.lock("off", "turning ygg off or on"):
        entry = place._replace(top=os.path.realpath(place.top))
        checkout = checkouts.find(Path(entry.top))
        if not checkout or checkout.top != Path(entry.top):
            # A marker made a project of one folder. The rest of its repository stays on.
            entry = entry._replace(remotes=(), root_commit="")
        listed = {each.entry.top: each for each in _periods(home, _FILE)}
        since = listed[entry.top].since if entry.top in listed else time.time()
        _write(home, _FILE, [*(listed | {entry.top: _Period(entry, since, 0)}).values()])
    return entry


def turn_on(home: Home, place: Place) -> None:
    """Refused where a project around this one is off, which would come back on too."""
    if not covering(home, place):
        return
    with home.lock("off", "turning ygg off or on"):
        listed, top = _periods(home, _FILE), os.path.realpath(place.top)
        own = [
            entry
            for entry, *_ in listed
            if entry.top == top or _is_one(home, entry, [place])
            if not Path(top).parent.is_relative_to(entry.top) or entry.project == place.project
        ]
        ended = [each._replace(until=time.time()) for each in listed if each.entry in own]
        _write(home, _PERIODS_FILE, _periods(home, _PERIODS_FILE) + ended)
        _write(home, _FILE, [each for each in listed if each.entry not in own])
    if outer := covering(home, place):
        raise Refusal(f"ygg stays off here, since it is off in {outer.top}. Run `ygg on` there")


def _write(home: Home, file: str, listed: list[_Period]) -> None:
    entries = [
        {name: getattr(entry, name) for name in _KEPT} | {"since": since, "until": until}
        for entry, since, until in listed
    ]
    try:
        atomic.replace(home.path / file, json.dumps(entries, indent=2).encode())
    except OSError as error:
        raise YggError(f"nothing was changed: {explain(error)}") from None


def _with_outer(home: Home, place: Place) -> Iterator[Place]:
    """The place, and each repository that its real folder lies in."""
    yield place
    if not os.path.isabs(place.folder):
        return
    checkout = checkouts.find(Path(os.path.realpath(place.folder)))
    while checkout:
        if checkout.top != Path(place.top) and not _holds_user(checkout.top):
            yield _locate(home, checkout.top)
        if checkout.own != checkout.common:  # A worktree, which may lie anywhere.
            yield Place(folder=str(checkout.main_folder()))
        checkout = checkouts.find(checkout.top.parent) if checkout.top.name else None


def _is_in(place: Place, entry: Place) -> bool:
    if not os.path.isabs(place.folder):
        return False
    folder = Path(os.path.realpath(place.folder))
    above = () if _holds_user(Path(entry.top)) else folder.parents
    return any(
        each == Path(entry.top) or projects.is_same(each, entry.top) for each in (folder, *above)
    )


def _holds_user(folder: Path) -> bool:
    """The home folder is a project by itself, which the projects below it are no part of."""
    return Path(os.path.realpath(os.path.expanduser("~"))).is_relative_to(folder)


def _is_one(home: Home, entry: Place, places: list[Place]) -> bool:
    """Whether one of the places is that repository, or was given that name by a person."""
    known = [entry]
    if not (entry.remotes and entry.root_commit) and os.path.exists(Path(entry.top, ".git")):
        known.append(_locate(home, Path(entry.top)))  # It may have got them since.
    signs = {sign for each in known for sign in (*each.remotes, each.root_commit) if sign}
    signs.add(projects.plain_remote(entry.top))  # The origin of a clone of that folder.
    return any(
        not signs.isdisjoint((*place.remotes, place.root_commit or None))
        or (
            place.named_by in (BY_CALLER, BY_MARKER)
            and place.project.casefold() == entry.project.casefold() != GLOBAL
        )
        for place in places
    )


def _locate(home: Home, folder: Path) -> Place:
    return projects.locate(folder, home=home, environ={}, git_wait_s=checkouts.HOOK_GIT_WAIT_S)
