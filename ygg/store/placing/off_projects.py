"""Whether ygg is off where a caller stands, or in a project that it names."""

from ygg.store.context import Context
from ygg.system.places import off_list
from ygg.system.places.projects import BY_CALLER, BY_MARKER, GLOBAL, Place


def check(context: Context, project: str | None = None) -> None:
    if entry := find(context, context.place, project):
        raise off_list.refusal(entry)


def find(context: Context, place: Place | None, project: str | None) -> Place | None:
    """The entry of `off_list` that forbids saving in `project` from `place`."""
    listed = off_list.read(context.home)
    if not listed:
        return None
    if (entry := off_list.covering(context.home, place)) or not project:
        return entry
    with context.store.read() as db:
        projects = context.projects(db)
        # Until one of two namesakes has saved, the store gives both the same name.
        is_named_by_folder = place and place.named_by not in (BY_CALLER, BY_MARKER)
        own = projects.identify(place)[0] if place and is_named_by_folder else GLOBAL
        if projects.same(project, own) or projects.same(project, GLOBAL):
            return None
        for entry in listed:
            is_remote = any(f"/{each}".endswith(f"/{project.lower()}") for each in entry.remotes)
            if projects.same(project, projects.identify(entry)[0]) or (
                is_remote and "/" in project
            ):
                return entry
    return None
