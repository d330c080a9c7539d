"""Which text may go only to models that run on this machine."""

from dataclasses import dataclass

from ygg.store.placing.projects import Projects
from ygg.store.projections.memories import Filter
from ygg.system.places.projects import Place
from ygg_sync.space_keys import LOCAL, SHARED


@dataclass(frozen=True)
class ModelRules:
    projects: Projects

    @property
    def strict(self) -> list[str]:
        """The ids of such spaces. One whose record has not arrived yet may prove to be one."""
        held = self.projects.spaces.values()
        return [each.id for each in held if each.local_models or each.name == each.id]

    def forbidding(
        self, *projects: str | None, place: Place | None = None, space: str | None = None
    ) -> str | None:
        """The name of a strict space that is `space`, has one of `projects`, or takes `place`."""
        names = filter(None, (*projects, place and place.project))
        own = {space, *(id for name in names for id in self.projects.named_spaces(name))}
        for strict in map(self.projects.spaces.__getitem__, self.strict):
            if strict.id in own or (place and strict.takes(place)):
                return strict.name
        return None

    def free(self) -> Filter | None:
        """The memories that any model may get. None is all of them."""
        if not (strict := self.strict):
            return None
        claimed = (name for id in strict for name in self.projects.in_space(id))
        return Filter(
            archived=None,
            spaces=[id for id in (SHARED, LOCAL, *self.projects.spaces) if id not in strict],
            except_projects=[key for name in claimed for key in self.projects.family(name)],
        )


def why_skipped(space: str) -> str:
    return f"the space {space} allows only models on this machine"
