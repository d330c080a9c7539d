"""The models that ygg knows, which fits this machine, and which the settings choose.

Every search loads this, so it imports nothing heavy.
"""

import ipaddress
import locale
import os
import platform
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from ygg.errors import YggError
from ygg.system.settings import Settings


class ModelError(YggError):
    """A model gave no usable answer. `cause` and `fix` never quote a text."""

    state = "failing"

    def __init__(self, cause: str, fix: str, server_said: str = "") -> None:
        self.cause, self.fix = cause, fix
        self.loggable = f"{cause}. {fix}"
        """The message without the server's own words, which may quote the prompt."""
        said = f". The server said: {server_said}" if server_said else ""
        super().__init__(self.loggable + said)


class ModelMissing(ModelError):
    state = "missing"


class TextRefused(ModelError):
    """The model refused one text. It may still embed others."""


class Offer(NamedTuple):
    """A built-in model that `ygg setup` lists."""

    alias: str
    name: str
    languages: str
    download_mb: int
    memory_mb: int


GRANITE = Offer("granite", "ibm-granite/granite-embedding-97m-multilingual-r2", "many", 220, 300)
MINILM = Offer("minilm", "Xenova/all-MiniLM-L6-v2", "English", 24, 110)
OFFERS = (GRANITE, MINILM)
# Granite is advised from 12 times its memory up, or from 5 times if other languages need it.
_ROOMY_MB = 12 * GRANITE.memory_mb
_ENOUGH_MB = 5 * GRANITE.memory_mb
_SHARE_NOT_ENGLISH = 0.05


class Prefixes(NamedTuple):
    """What a model's card says to put before a text."""

    query: str = ""
    memory: str = ""


_SEARCHING = Prefixes("Represent this sentence for searching relevant passages: ")
_PREFIXES = {
    "e5-": Prefixes("query: ", "passage: "),
    "nomic-embed-text": Prefixes("search_query: ", "search_document: "),
    "embeddinggemma": Prefixes("task: search result | query: ", "title: none | text: "),
    "mxbai-embed-large": _SEARCHING,
    "-en-v1.5": _SEARCHING,
}


class ModelChoice(NamedTuple):
    backend: str
    model: str
    url: str = ""
    key: str = ""
    keep_s: int = 0

    @property
    def short_name(self) -> str:
        """The same for a model's name on a hub and for a folder that holds it."""
        name = self.model.replace("\\", "/").rstrip("/").rpartition("/")[2]
        return name.lower().removesuffix(":latest")

    @property
    def is_elsewhere(self) -> bool:
        return runs_elsewhere(self.url, self.model)

    @property
    def prefixes(self) -> Prefixes:
        return next(
            (each for part, each in _PREFIXES.items() if part in self.short_name), Prefixes()
        )


def is_elsewhere(url: str) -> bool:
    try:
        host = urlsplit(url).hostname or ""
        return host != "localhost" and not ipaddress.ip_address(host).is_loopback
    except ValueError:
        return True


def runs_elsewhere(url: str, model: str) -> bool:
    """A local Ollama passes the requests for its cloud models on."""
    return bool(url) and (is_elsewhere(url) or model.lower().endswith((":cloud", "-cloud")))


def full_name(model: str) -> str:
    return next((offer.name for offer in OFFERS if offer.alias == model.lower()), model)


def chosen(settings: Settings) -> ModelChoice | None:
    model = settings["embed_model"]
    if not model:
        return None
    backend = settings["embed_backend"]
    if backend == "builtin":
        return ModelChoice(backend, full_name(model))
    url = settings["embed_url"]
    key = settings.api_key("embed_api_key", url)
    return ModelChoice(backend, model, url, key, settings.number("embed_ttl"))


# Which built-in model fits this machine, and the languages that its owner writes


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
