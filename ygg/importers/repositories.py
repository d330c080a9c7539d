"""A reader knows only a folder's name. Its repository may be a namesake, or have been renamed."""

import os
from collections.abc import Sequence
from functools import cache

from ygg.domain.memory import project_key
from ygg.domain.traces import is_named_by_git
from ygg.importers import folders
from ygg.importers.drafts import MemoryDraft
from ygg.store.projects import Projects
from ygg.store.sql import Db
from ygg.system.projects import Place


def find_checkouts(drafts: Sequence[MemoryDraft]) -> None:
    """Call it outside a transaction, since it may start git."""

    @cache
    def place_at(path: str) -> Place | None:
        return folders.place_of(path)

    for draft in drafts:
        if draft.keeps_id:  # An export names its projects itself, wherever it lies.
            continue
        place = place_at(draft.folder or os.path.dirname(draft.origin))
        is_named_so = place and project_key(place.project) == project_key(draft.fields["project"])
        if place and is_named_so and is_named_by_git(place):
            draft.checkout = place


def name_projects(db: Db, drafts: Sequence[MemoryDraft]) -> None:
    """As a save in each checkout would, in turn: two namesakes in one batch are told apart."""
    projects = Projects(db)
    names: dict[Place, str] = {}
    for draft in drafts:
        if place := draft.checkout:
            if place not in names:
                names[place] = projects.identify(place)[0]
                projects.suppose(names[place], place)
            draft.fields["project"] = names[place]
