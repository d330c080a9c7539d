"""What may be shown to an agent that did not ask, and how its line is marked."""

from collections.abc import Iterable, Mapping

from ygg.domain import applicability
from ygg.domain.framing import label
from ygg.domain.memory import Memory
from ygg.store.placing.projects import Projects
from ygg.system.places.anchors import is_glob
from ygg.system.places.projects import GLOBAL

_NAMED_FILES = 2
_NAMED_GLOBS = 4


def is_own(projects: Projects, project: str, other: str) -> bool:
    """Whether `other` is the project, `global`, or a repository around this submodule."""
    return any(projects.same(other, own) for own in (project, GLOBAL, *projects.around(project)))


def may_come(memory: Memory, projects: Projects, project: str) -> bool:
    """Lessons and fixes travel. Rules, decisions and the state of work stay where they belong."""
    if applicability.holds_elsewhere(memory) or memory.scope == "global":
        return True
    return is_own(projects, project, memory.project) and applicability.holds_at(
        memory, projects.place_in(memory.project)
    )


def limited_to(type: str, files: Iterable[str]) -> str:
    """Without this label, a rule for one kind of file would pass for a rule of the project."""
    globs = sorted(filter(is_glob, files)) if type in applicability.RULE_TYPES else []
    more = ["…"] if len(globs) > _NAMED_GLOBS else []
    return f"for {', '.join([*map(label, globs[:_NAMED_GLOBS]), *more])}" if globs else ""


def warnings(file_marks: Mapping[str, str], *, is_in_conflict: bool) -> list[str]:
    """Labels for what may make a memory wrong."""
    named = [f"{label(path.rpartition('/')[2])} {mark}" for path, mark in file_marks.items()]
    return named[:_NAMED_FILES] + (["in conflict"] if is_in_conflict else [])
