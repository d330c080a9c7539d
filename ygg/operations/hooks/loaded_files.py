"""."""

from collections.abc import Iterable

from ygg.domain.memory import Memory
from ygg.system.places.projects import Place


def already_loaded(host: str, place: Place | None, memories: Iterable[Memory]) -> set[str]:
    return set()
