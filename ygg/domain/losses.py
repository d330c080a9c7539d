"""The memories that a first meeting, with a repository or a machine, would delete."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from ygg.domain.memory import MEMORY_PREFIXES, fold, memory_of
from ygg.system.text import one_line
from ygg_sync.change import Change

# A few deletes are everyday news. More than this may be a `reset` meant for one machine only.
MOST_UNASKED = 10
_SHOWN_CHARACTERS = 70


class Loss(NamedTuple):
    id: str
    is_here: bool
    """Whether this machine loses it, or the other side."""
    project: str
    text: str
    """Its beginning."""


def losses_of(doomed: Iterable[tuple[Collection[Change], bool]]) -> list[Loss]:
    """From each key's changes, and whether they are this machine's. Only memories count."""
    found = {}
    for changes, is_here in doomed:
        key, folded = next(iter(changes)).key, fold(changes)
        if key.startswith(MEMORY_PREFIXES) and folded and (memory := memory_of(0, key, folded)):
            text = one_line(memory.content, _SHOWN_CHARACTERS)
            found[key] = Loss(key, is_here, memory.project, text)
    return sorted(found.values(), key=lambda loss: (not loss.is_here, loss.project, loss.text))
