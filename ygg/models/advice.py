"""Which built-in model fits this machine, and the languages that its owner writes."""

import locale
import os
import platform
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ygg.models.catalog import GRANITE, MINILM, Offer

# Granite is advised from 12 times its memory up, or from 5 times if other languages need it.
_ROOMY_MB = 12 * GRANITE.memory_mb
_ENOUGH_MB = 5 * GRANITE.memory_mb
_SHARE_NOT_ENGLISH = 0.05


class Hardware(NamedTuple):
    system: str
    cores: int
    memory_mb: int


def hardware() -> Hardware:
    return Hardware(f"{platform.system()} {platform.machine()}", os.cpu_count() or 1, _memory_mb())


def _memory_mb() -> int:
    import psutil

    total = psutil.virtual_memory().total
    with suppress(ValueError, OSError):  # A container's own limit.
        total = min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return total // 2**20


def seems_multilingual(texts: Iterable[str]) -> bool:
    """Judged by the locale, and by the letters in a sample of the memories."""
    name = os.environ.get("LC_ALL") or os.environ.get("LANG") or locale.getlocale()[0] or "en"
    foreign = [any(c.isalpha() and not c.isascii() for c in text[:500]) for text in texts]
    return names_other_language([name]) or sum(foreign) > _SHARE_NOT_ENGLISH * len(foreign)


def names_other_language(languages: Iterable[str]) -> bool:
    names = [name.strip().lower() for each in languages for name in each.split(",")]
    return any(
        not name.startswith(("en", "c.")) and name not in ("", "c", "posix") for name in names
    )


def best_fit(machine: Hardware, *, multilingual: bool) -> tuple[Offer, str]:
    """The model, and why."""
    if multilingual and machine.memory_mb >= _ENOUGH_MB:
        return GRANITE, "it understands many languages, and searches across them"
    if machine.memory_mb >= _ROOMY_MB and machine.cores > 1:
        return GRANITE, "it is the more accurate one, and this machine has room for it"
    reason = "this machine is small, and it is the lighter one"
    return MINILM, reason + (". Other languages are then found by keyword" if multilingual else "")
