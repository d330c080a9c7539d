"""Which project a caller means by a name."""

import difflib
import os
import re

from ygg.domain.memory import project_key
from ygg.store import memories
from ygg.store.context import Context
from ygg.store.projects import Projects
from ygg.store.sql import Db
from ygg.system.projects import locate, plain_remote

_SEPARATORS = re.compile(r"[-_.\s]")
_PATH = re.compile(r"[/\\~]|\.\.?(?:[/\\]|$)|[A-Za-z]:[/\\]")
_NEAR_FROM = 0.85


def meant(context: Context, db: Db, projects: Projects, name: str) -> str:
    """The folder's own name stands for its project, and `owner/name` for that repository's."""
    place = context.place
    if place and project_key(name) == project_key(place.project):
        return projects.here if projects.why_here else name
    if not re.search("[/:]", name) or _PATH.match(name) or projects.exists(db, name):
        return name
    remote = plain_remote(name)
    if place and any(f"/{each}".endswith(f"/{remote}") for each in place.remotes):
        return projects.here
    found = [each for each in projects.with_remote(remote) if _is_open(projects, each)]
    return found[0] if len(found) == 1 else name


def guessed(context: Context, db: Db, projects: Projects, name: str) -> str:
    """For an agent, which may also write a path or another spelling. Closed ones stay hidden."""
    given, name = name, meant(context, db, projects, name)
    if name != given or projects.same(name, projects.here) or projects.exists(db, name):
        return name
    last = re.split(r"[/\\:]", name.rstrip("/\\"))[-1].removesuffix(".git") or name
    if _PATH.match(name):
        return _of_path(context, db, projects, name) or (
            name if last == name else guessed(context, db, projects, last)
        )
    same = [each for each in _open_names(context, db, projects) if _bare(each) == _bare(last)]
    if last != name:  # Another owner's repository of a known name is not that project.
        same = [each for each in same if not projects.traces_of(each).remotes]
    elif context.place and _bare(context.place.project) == _bare(name):
        return projects.here
    return same[0] if len(same) == 1 else name


def near(context: Context, db: Db, projects: Projects, name: str) -> list[str]:
    """Other projects whose names could be a spelling of this one, the closest first."""
    forms = {_letters(name), _letters(re.split(r"[/\\]", name.rstrip("/\\"))[-1])}
    # A repository that was told apart from its namesake is no slip of the pen.
    if projects.why_here and projects.same(name, projects.here):
        forms = {_letters(name)}
    scored = [
        (max(difflib.SequenceMatcher(a=form, b=_letters(each)).ratio() for form in forms), each)
        for each in _open_names(context, db, projects)
        if not projects.same(each, name)
    ]
    return [each for score, each in sorted(scored, reverse=True) if score >= _NEAR_FROM]


def _of_path(context: Context, db: Db, projects: Projects, path: str) -> str:
    start = context.place.folder if context.place else ""
    folder = os.path.join(start, os.path.expanduser(path.replace("\0", "")))
    # Looking at a path on another host would make Windows connect to it.
    if folder.startswith(("//", "\\\\")) or not os.path.isabs(folder) or not os.path.exists(folder):
        return ""
    place = locate(folder, home=context.home, environ={})
    if context.place and not place.is_checkout and _is_within(place.folder, context.place.top):
        return projects.here
    return projects.identify(db, place)[0]


def _is_within(folder: str, top: str) -> bool:
    return bool(top) and os.path.join(folder, "").startswith(os.path.join(top, ""))


def _open_names(context: Context, db: Db, projects: Projects) -> list[str]:
    held = memories.count_by(db, context.owned(reach=projects.reach(projects.here)), "project")
    names = map(projects.resolve, [*held, *projects.flagged()])
    return list({project_key(name): name for name in names if _is_open(projects, name)}.values())


def _is_open(projects: Projects, name: str) -> bool:
    """Whether the caller may learn of the project from where it stands."""
    if projects.same(name, projects.here):
        return True
    is_beside = projects.named_spaces(name) == projects.named_spaces(projects.here)
    return is_beside and project_key(name) not in projects.hidden_from(projects.here)


def _bare(name: str) -> str:
    return _SEPARATORS.sub("", project_key(name))


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", project_key(name))
