"""Which memories bear on an agent's work by their kind and by where they were saved."""

from ygg.domain.memory import FOLLOW_UP, MEMORY_FILE, STATUS, STORE_ITEM, Memory, project_key
from ygg.system.places.projects import GLOBAL, Place

RULE_TYPES = ("convention", "preference", "rule")
# These come beside a prompt or a failure. Any other global memory is about the user, and stands.
_SITUATIONAL = ("lesson", "fix", "reference", STATUS, FOLLOW_UP, STORE_ITEM, MEMORY_FILE)
# True only where they were saved. Anywhere else an agent would take them for its own.
_OF_ONE_PLACE = (*RULE_TYPES, "decision", STATUS, FOLLOW_UP, STORE_ITEM, MEMORY_FILE)
_MAIN_BRANCHES = ("main", "master", "trunk", "develop")


def is_rule(memory: Memory, package: str = "") -> bool:
    """Whether it stands in every conversation of an agent in this package of its project."""
    if memory.extra and not is_within(package, memory.package):
        return False
    is_about_user = memory.project_key == GLOBAL and memory.type not in _SITUATIONAL
    return memory.pinned or memory.type in RULE_TYPES or is_about_user


def stands_everywhere(project: str, scope: str, type: str) -> bool:
    """Whether it is among the first entries of every project's brief."""
    is_first = type not in _SITUATIONAL or type in (STATUS, FOLLOW_UP)
    return is_first and GLOBAL in (project_key(project), scope)


def holds_elsewhere(memory: Memory) -> bool:
    return memory.type not in _OF_ONE_PLACE


def holds_at(memory: Memory, place: Place | None) -> bool:
    """For a place in its own project: it is not of the package beside, or of another branch."""
    if place is None or not memory.extra:
        return True
    is_nested = is_within(place.package, memory.package) or is_within(memory.package, place.package)
    return is_nested and (not place.branch or memory.branch in ("", place.branch))


def is_within(package: str, outer: str) -> bool:
    return not outer or f"{package}/".startswith(f"{outer}/")


def current_statuses(statuses: list[Memory], place: Place | None) -> list[Memory]:
    """Of statuses, newest first, one for each package. A branch with none has the main one's."""
    latest: dict[str, Memory] = {}
    own = [memory for memory in statuses if holds_at(memory, place)]
    main = [memory for memory in statuses if memory.branch in _MAIN_BRANCHES]
    anywhere = place and place._replace(branch="")
    for memory in own + [memory for memory in main if holds_at(memory, anywhere)]:
        latest.setdefault(memory.package, memory)
    package = place.package if place else ""
    return sorted(latest.values(), key=lambda memory: memory.package != package)
