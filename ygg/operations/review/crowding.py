"""Whether a project's standing rules fit into its brief."""

from dataclasses import replace

from ygg.domain import framing
from ygg.domain.applicability import is_rule
from ygg.domain.memory import Memory
from ygg.operations.hooks import brief
from ygg.store.context import Context
from ygg.store.reads import memories
from ygg.store.sqlite.sql import Db
from ygg.system.places.projects import GLOBAL, Place
from ygg.system.terminal import one_line

# More than a line's label takes.
_LABEL_TOKENS = 25


class Crowding:
    """Is shown one project at a time, and gathers a warning for each brief that is too small."""

    def __init__(self, context: Context, db: Db) -> None:
        self._context, self._db = context, db
        self._budget = framing.amount(context.settings, "brief_tokens", None, brief.MAX_TOKENS)
        self._global = memories.by_age(db, context.scope(db).of_project(GLOBAL), self._budget)
        self._missed_everywhere = self._missed(GLOBAL, "", [])
        self.warnings: list[str] = []
        if self._missed_everywhere:
            self._warn("every project", self._missed_everywhere)

    def check(self, own: list[Memory]) -> None:
        if not own or self._missed_everywhere or own[0].project_key == GLOBAL:
            return
        project = own[-1].project
        for package in sorted({"", *(memory.package for memory in own)}):
            if missed := self._missed(project, package, own):
                self._warn(one_line(f"{project} {package}"), missed)
                return

    def _missed(self, project: str, package: str, own: list[Memory]) -> int:
        rules = [memory for memory in own + self._global if is_rule(memory, package)]
        size = sum(framing.estimate_tokens(rule.content) + _LABEL_TOKENS for rule in rules)
        # Most projects are far from the limit, and need no trial.
        if not self._budget or 2 * size < self._budget:
            return 0
        context = replace(self._context, place=Place(project, package=package))
        return brief.compose(context, self._db, project, self._budget, 0)["rules_left_out"]

    def _warn(self, where: str, missed: int) -> None:
        self.warnings.append(
            f"The standing rules do not fit into the brief of {where}: it leaves out at least "
            f"{missed}. Shorten, unpin or archive some, or raise the setting brief_tokens "
            f"from {self._budget}."
        )
