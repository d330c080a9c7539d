"""Which project a caller means by a name."""

import difflib
import os
import re
from functools import partial

from ygg.domain.memory import project_key
from ygg.errors import Refusal
from ygg.store.context import Context
from ygg.store.placing.projects import Projects
from ygg.store.projections import memories
from ygg.store.sqlite.sql import Db
from ygg.system.places.projects import GLOBAL, Place, locate, plain_remote
from ygg.system.text import one_line

_SEPARATORS = re.compile(r"[-_.\s]")
_PATH = re.compile(r"[/\\~]|\.\.?(?:[/\\]|$)|[A-Za-z]:[/\\]")
_NEAR_FROM = 0.85
_MOST_NAMED = 30


def meant(context: Context, db: Db, projects: Projects, name: str) -> str:
    """The folder's own name stands for its project. See `located` for other names."""
    place = context.place
    if place and project_key(name) == project_key(place.project):
        return projects.here if projects.why_here else name
    return located(context, db, projects, name)


def located(context: Context, db: Db, projects: Projects, name: str) -> str:
    """A path, or a remote such as `owner/name`, stands for the project there, in any space.

    A token names projects only by their names, and is not told whether a closed one exists.
    """
    if context.grant:
        if not context.scope(db).opens(name):
            some = ", ".join(sorted(_open_names(context, db, projects))[:_MOST_NAMED]) or "none"
            raise Refusal(
                f"nothing was done: this token does not open the project {one_line(name, 80)!r}. "
                f"Give `project` as one that it opens: {one_line(some)}"
            )
        return name
    if not (_PATH.match(name) or re.search("[/:]", name)) or projects.exists(name):
        return name
    if _PATH.match(name):
        return _of_path(context, db, projects, name) or name
    place, remote = context.place, plain_remote(name)
    if place and any(f"/{each}".endswith(f"/{remote}") for each in place.remotes):
        return projects.here
    found = projects.with_remote(remote)
    found = found if len(found) == 1 else [each for each in found if _is_open(projects, each)]
    return found[0] if len(found) == 1 else name


def to_save_in(context: Context, db: Db, projects: Projects, given: str) -> str:
    """Refuses to start a project in `shared` where the name points at one of a named space."""
    name = meant(context, db, projects, given)
    if not projects.spaces or projects.same(name, GLOBAL) or projects.place_in(name):
        return name
    if projects.exists(name):
        return name
    if _is_ruled(context, projects, given):
        raise Refusal(
            f"nothing was saved: {given!r} belongs to another space. Save from its own folder"
        )
    if projects.named_spaces(projects.here) and (slips := near(context, db, projects, name)):
        raise Refusal(
            f"nothing was saved: there is no project {name!r}. Did you mean {slips[0]!r}? "
            "To start a new one, choose its space with `ygg space move PROJECT SPACE`"
        )
    return name


def _is_ruled(context: Context, projects: Projects, name: str) -> bool:
    """Whether a space's rule matches that path or remote. `owner/name` may be on any host."""
    if _PATH.match(name):
        place = _place_at(context, name)
    else:
        remote = plain_remote(name)
        rules = (rule for space in projects.spaces.values() for rule in space.remotes)
        on_hosts = [f"{rule.partition('/')[0]}/{remote}" for rule in rules]
        place = Place(remotes=(remote, *on_hosts)) if "/" in remote else None
    return place is not None and any(space.takes(place) for space in projects.spaces.values())


def guessed(context: Context, db: Db, projects: Projects, name: str) -> str:
    """For an agent, which may also write a path or another spelling. Closed ones stay hidden."""
    given, name = name, meant(context, db, projects, name)
    if not (_PATH.match(given) or _is_open(projects, name)):
        name = given
    if name != given or projects.same(name, projects.here) or projects.exists(name):
        return name
    last = re.split(r"[/\\:]", name.rstrip("/\\"))[-1].removesuffix(".git") or name
    if _PATH.match(name):
        return name if last == name else guessed(context, db, projects, last)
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


def _place_at(context: Context, path: str) -> Place | None:
    if context.grant:
        return None
    start = context.place.folder if context.place else ""
    folder = os.path.join(start, os.path.expanduser(path.replace("\0", "")))
    # Looking at a path on another host would make Windows connect to it.
    if folder.startswith(("//", "\\\\")) or not os.path.isabs(folder) or not os.path.exists(folder):
        return None
    return locate(folder, home=context.home, environ={})


def _of_path(context: Context, db: Db, projects: Projects, path: str) -> str:
    if not (place := _place_at(context, path)):
        return ""
    if context.place and not place.is_checkout and _is_within(place.folder, context.place.top):
        return projects.here
    return projects.identify(place)[0]


def _is_within(folder: str, top: str) -> bool:
    return bool(top) and os.path.join(folder, "").startswith(os.path.join(top, ""))


def _open_names(context: Context, db: Db, projects: Projects) -> list[str]:
    scope = context.scope(db)
    held = memories.count_by(db, scope.seen_from(projects.here), "project")
    own = [scope.grant.project or GLOBAL] if scope.grant else []
    names = map(projects.resolve, [*held, *projects.flagged(), *own])
    is_open = scope.opens if scope.grant else partial(_is_open, projects)
    return list({project_key(name): name for name in names if is_open(name)}.values())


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
