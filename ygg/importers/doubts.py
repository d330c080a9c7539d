"""Which records stay on this machine, because ygg cannot tell which space they belong to.

A reader gives a record one of these doubts. Each is also the reason that the report shows.
"""

from functools import cache

from ygg.importers import folders
from ygg.store.placing.projects import Projects
from ygg.store.sqlite.sql import Db

NO_WRITER = "nothing shows the one project that it was written in"
LOST_FOLDER = "the folder that it was written in is not here, so the spaces' rules cannot place it"
FILED_ELSEWHERE = "it lies in a project that is kept apart, but would be filed under another"
TWO_SPACES = "its conversation may have worked in more than one space"
MIXED = "it draws on the conversations of several projects"
PERSONAL = "its file is meant for you alone, and others may hold its project's space"


def about(directory: str) -> str:
    """The doubt, if any, about a text that was written in this directory."""
    if not directory:
        return NO_WRITER
    return LOST_FOLDER if folders.is_lost(directory) else ""


def is_a_guess(doubt: str, project: str) -> bool:
    """Whether the project is likely, not a stand-in. Only then may its memory be updated."""
    return doubt not in (FILED_ELSEWHERE, MIXED) and project != folders.UNNAMED


class Doubts:
    def __init__(self, db: Db, projects: Projects, *, has_left_a_space: bool) -> None:
        self._db, self._projects = db, projects
        has_local = any(map(projects.is_local, projects.flagged()))
        self._keeps_apart = bool(
            projects.spaces or projects.directory.fences or has_local or has_left_a_space
        )
        self.that_matters = cache(self._that_matters)

    def _that_matters(self, doubt: str, project: str, folder: str, origin: str) -> str:
        """The doubt, or nothing if it makes no difference to where the text goes."""
        if doubt == NO_WRITER or not doubt:
            return doubt
        if not self._keeps_apart:
            return ""
        if doubt in (TWO_SPACES, MIXED):
            return doubt
        if doubt == LOST_FOLDER:  # A rule for a folder needs only its path.
            place = folders.place_of(folder)
            is_taken = place and any(each.takes(place) for each in self._projects.spaces.values())
            return "" if is_taken else doubt
        there = Projects(self._db, folders.place_of(folder or folders.around(origin)))
        if doubt == PERSONAL and there.named_spaces(project):
            return doubt
        if there.same(there.here, project):
            return ""
        theirs = there.named_spaces(there.here)
        is_fenced = there.is_in_doubt(there.here)
        is_apart = (
            is_fenced
            or there.is_local(there.here)
            or theirs not in ([], there.named_spaces(project))
        )
        return doubt if is_apart else ""
