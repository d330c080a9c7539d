"""Whether a conversation's text may come from another space than its project's."""

from ygg.store.placing.projects import Projects
from ygg.store.sqlite.sql import Db
from ygg.system.places.projects import Place
from ygg_sync.space_keys import LOCAL, SHARED


def space_of(projects: Projects, name: str) -> str:
    """Nobody chooses where such a text goes, so it stays here if two spaces claim its project."""
    return LOCAL if len(projects.named_spaces(name)) > 1 else projects.space_of(name)


def is_elsewhere(db: Db, place: Place, space: str) -> bool:
    """A folder such as /tmp is no project, and so in no space."""
    there = Projects(db, place)
    found = space_of(there, there.here)
    return found != space and (found != SHARED or place.is_checkout or there.exists(there.here))
