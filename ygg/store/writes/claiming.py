"""Writing a project's records, each in the space that may know of the project."""

from ygg.domain import keys
from ygg.domain.jsontype import Json
from ygg.store import changes
from ygg.store.context import Context
from ygg.store.projects import Projects
from ygg.store.store import Transaction
from ygg_sync.spaces import is_named


def set_record(
    context: Context, transaction: Transaction, name: str, space: str, fields: Json
) -> None:
    key = keys.project_record_key(name, space)
    while changes.deleted_among(transaction.db, [key]):  # The project moved out once.
        key = keys.successor(key)
    context.set_fields(transaction, key, {"name": name, **fields})


def space_for_new(context: Context, transaction: Transaction, projects: Projects, name: str) -> str:
    """The space of a project's new memory. One that takes it by a rule claims it from now on."""
    space = projects.space_of(name)
    if is_named(space) and space not in projects.claims(name):
        set_record(context, transaction, projects.resolve(name), space, {"claimed": True})
    return space
