"""The models that ygg knows, and which one the settings choose. It imports nothing heavy."""

from typing import NamedTuple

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
    alias: str
    name: str
    languages: str
    download_mb: int
    memory_mb: int


GRANITE = Offer("granite", "ibm-granite/granite-embedding-97m-multilingual-r2", "many", 220, 300)
MINILM = Offer("minilm", "Xenova/all-MiniLM-L6-v2", "English", 24, 110)
OFFERS = (GRANITE, MINILM)


class Manner(NamedTuple):
    """What a model's card says to put before a text."""

    query_prefix: str = ""
    memory_prefix: str = ""


_SEARCHING = Manner("Represent this sentence for searching relevant passages: ")
_MANNERS = {
    "e5-": Manner("query: ", "passage: "),
    "nomic-embed-text": Manner("search_query: ", "search_document: "),
    "embeddinggemma": Manner("task: search result | query: ", "title: none | text: "),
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
    def manner(self) -> Manner:
        return next((each for part, each in _MANNERS.items() if part in self.short_name), Manner())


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
