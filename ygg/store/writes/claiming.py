"""Writing a project's records, each in the space that may know of the project."""

from ygg.domain import fences, keys, repository_identity
from ygg.domain.jsontype import Json
from ygg.domain.secrets import find_secrets
from ygg.store.context import Context
from ygg.store.log import lineage
from ygg.store.placing.projects import Projects
from ygg.store.transaction import Transaction
from ygg.store.writes.fencing import consent
from ygg.system.places.projects import BY_ORIGIN, Place
from ygg_sync.space_keys import LOCAL, is_named


def set_record(
    context: Context, transaction: Transaction, name: str, space: str, fields: Json
) -> None:
    key = lineage.current(transaction.db, keys.project_record_key(name, space))
    items = [fences.claim_of(name)] if fields.get("claimed") else []
    items += [fences.merge_of(name, into)] if (into := fields.get("merged_into")) else []
    consent(context, transaction, space, items)
    context.set_fields(transaction, key, {"name": name, **fields})


def space_for_new(context: Context, transaction: Transaction, projects: Projects, name: str) -> str:
    """The space of a project's new memory. One that takes it by a rule claims it from now on."""
    space = projects.space_of(name)
    # Any other claim would take the members' own `global`, or their folders of the same name.
    if projects.directory.runner_space and not (
        (place := projects.place_in(name)) and place.named_by == BY_ORIGIN
    ):
        return space
    if is_named(space) and space not in projects.claims(name):
        set_record(context, transaction, projects.resolve(name), space, {"claimed": True})
    elif is_named(space):  # A teammate's claim must go on holding, whatever arrives in `shared`.
        consent(context, transaction, space, [fences.claim_of(projects.resolve(name))])
    return space


def note_traces(
    context: Context,
    transaction: Transaction,
    projects: Projects,
    name: str,
    space: str,
    place: Place | None = None,
) -> None:
    """Record a repository as the project's: by default the caller's, if it stands in that."""
    place = place or projects.place_in(name)
    if not (place and repository_identity.is_named_by_git(place)):
        return
    known = projects.traces_of(name)
    fields = repository_identity.fields_of(place)
    if place.origin in known.remotes or not _may_name(projects, place, space):
        fields = [field for field in fields if not field.startswith(repository_identity.REMOTE)]
    if place.root_commit in known.roots:
        fields = [field for field in fields if not field.startswith(repository_identity.ROOT)]
    if fields:
        set_record(context, transaction, projects.resolve(name), space, dict.fromkeys(fields, True))


def _may_name(projects: Projects, place: Place, space: str) -> bool:
    """A remote that a space's rule matches is that space's secret, wherever the project went."""
    remote = Place(remotes=(place.origin,))
    taking = [id for id, each in projects.spaces.items() if each.takes(remote)]
    is_open = not taking or space == LOCAL or space in taking
    return is_open and not any(find_secrets(place.origin))
