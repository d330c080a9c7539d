"""Which memories the chosen embedding model may get."""

from ygg.models.catalog import ModelChoice
from ygg.store.placing.model_rules import ModelRules
from ygg.store.placing.projects import Projects
from ygg.store.reads.memories import Filter
from ygg.store.sqlite.sql import Db


def runs_elsewhere(choice: ModelChoice) -> bool:
    if not choice.url:
        return False
    from ygg.models import servers  # Late: it loads an HTTP client.

    return servers.runs_elsewhere(choice.url, choice.model)


def embeddable(db: Db, choice: ModelChoice) -> Filter | None:
    """None is all."""
    return ModelRules(Projects(db)).free() if runs_elsewhere(choice) else None
