"""Which chats of a backup come back, and under which keys.

A forgotten chat never does. Any other keeps its key, and so its space, unless its project has left
that space since: then it becomes a local chat.
"""

from collections.abc import Collection, Iterable
from enum import Enum
from typing import NamedTuple

from ygg.domain.chat import Heading, chat_of, stem_of
from ygg.store.chats import keys, placing, sources
from ygg.store.log import changes
from ygg.store.placing.projects import Projects
from ygg.store.sqlite.sql import Db
from ygg_sync import merge
from ygg_sync.change import Change
from ygg_sync.space_keys import LOCAL, is_named, space_of


class Fate(Enum):
    """The value of one that stays out is the reason."""

    ADDED, UPDATED, PRESENT = "added", "updated", "present"
    FORGOTTEN = "it was forgotten, which nothing undoes"
    LEFT = "it belongs to a space that this machine has left"
    ELSEWHERE = "it belongs to a space that this machine does not hold"


class Verdict(NamedTuple):
    fate: Fate
    heading: Heading
    changes: list[Change]
    """What the store has to take."""


class Intake:
    """Give it the source's tombstones first. With no file of chats, `chats` is None."""

    def __init__(self, projects: Projects, arriving_spaces: Collection[str] = ()) -> None:
        self._projects, self._left = projects, projects.directory.left
        self._held = {*projects.spaces, *arriving_spaces} - self._left
        self._ended: set[str] = set()
        self._forgotten: set[str] = set()
        self._counted: set[str] = set()

    def holds(self, space: str) -> bool:
        return space in self._held or not is_named(space)

    def note_ended(self, tombstones: Iterable[Change]) -> None:
        for each in tombstones:
            self._ended.add(each.key)
            if not each.moved:
                self._forgotten.add(stem_of(each.key))

    def count_erased(self, chats: Db, tombstones: Collection[Change]) -> int:
        """The chats here that these end. One of this machine's own outlives a move."""
        lines = keys.lines(chats, (stem_of(each.key) for each in tombstones))
        own, erased = sources.own(chats, list(lines)), set()
        for each in tombstones:
            stem = stem_of(each.key)
            live = lines[stem].live
            if live and (not each.moved or (live == [each.key] and stem not in own)):
                erased.add(stem)
        erased -= self._counted
        self._counted |= erased
        return len(erased)

    def judge(self, chats: Db | None, history: list[Change]) -> Verdict:
        """Takes the changes of one key, with no tombstone among them."""
        key, chat = history[0].key, chat_of(history)
        stem, space, heading = stem_of(key), space_of(key), chat.heading if chat else Heading()
        line = keys.lines(chats, [stem])[stem] if chats else keys.Line()
        live = set(line.live) - self._ended
        if line.is_forgotten or stem in self._forgotten:
            return Verdict(Fate.FORGOTTEN, heading, [])
        if chats and key in live:
            lacking = merge.union(changes.of_key(chats, key), history)[0]
            return Verdict(Fate.UPDATED if lacking else Fate.PRESENT, heading, lacking)
        if live:
            return Verdict(Fate.PRESENT, heading, [])
        if not self._left.isdisjoint((space, heading.home)):
            return Verdict(Fate.LEFT, heading, [])
        has_left = placing.has_left(self._projects, heading.project, heading.home)
        is_out_of_reach = has_left and not placing.has_home_here(self._projects, heading.project)
        if is_out_of_reach or key in line.ended or key in self._ended or not self.holds(space):
            return Verdict(Fate.ELSEWHERE, heading, [])
        if chat and has_left and space != LOCAL:
            author = heading.machine, max(each.stamp for each in history)
            history = keys.changes_for(chat, stem, LOCAL, keys.Line([], line.ended), {}, author)
        return Verdict(Fate.ADDED, heading, history)
