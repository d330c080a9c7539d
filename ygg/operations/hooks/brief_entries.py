"""The entries of a brief: why each is there, how it reads, and under which heading."""

from typing import NamedTuple

from ygg.domain import framing
from ygg.domain.applicability import is_rule
from ygg.domain.framing import estimate_tokens, label
from ygg.domain.memory import DEFAULTS, STATUS, Memory
from ygg.domain.shapes import BriefReason
from ygg.operations.hooks import applicability
from ygg.operations.hooks.loaded_files import changed_source
from ygg.operations.memories.records import file_marks, teammate_of
from ygg.search import essentials
from ygg.store.context import Context
from ygg.store.sqlite.sql import Db
from ygg.system.places.projects import GLOBAL, Place

# The user or their agent wrote these, so naming the source would tell nothing.
_FIRST_HAND = ("ygg-cli", "ygg-mcp", "ygg-client", "ygg-ui")
RULES, WORK, NOTES = _ORDER = "Standing rules:", "Where work stands:", "Also known:"
HEADINGS: dict[BriefReason, str] = {
    "pinned": RULES,
    "global": RULES,
    "convention": RULES,
    "status": WORK,
    "follow_up": WORK,
    "ranked": NOTES,
}


class Line(NamedTuple):
    memory: Memory
    why: BriefReason
    marks: dict[str, str]
    text: str


class Page:
    """It shows what is taken into its `selection`."""

    def __init__(
        self, context: Context, db: Db, project: str, found: list[essentials.Essentials]
    ) -> None:
        self._context, self._db, self._project = context, db, project
        self._projects = context.projects(db)
        self._lines: dict[str, Line] = {}
        self.first, self.rest = essentials.combined(found)
        self.reasons = {memory.key: self._reason(memory) for memory in self.first}
        self.selection = essentials.Selection(found, self._cost_of)

    def line_of(self, memory: Memory) -> Line:
        if memory.key not in self._lines:
            why = self.reasons.get(memory.key, "ranked")
            marks = file_marks(self._context, self._db, [memory], self._projects).get(
                memory.key, {}
            )
            place = self._projects.place_in(memory.project)
            if source := changed_source(self._db, place, memory):
                marks = {source: "no longer says this", **marks}
            labels = [
                *self._labels(memory, HEADINGS[why]),
                framing.label(memory.exact_subject),
                applicability.limited_to(memory.type, memory.files),
                *applicability.warnings(marks, is_in_conflict=memory.conflict),
            ]
            text = framing.entry(labels, memory.key, memory.content)
            self._lines[memory.key] = Line(memory, why, marks, text)
        return self._lines[memory.key]

    def under_headings(self) -> list[str]:
        """Rivals stand together, under the first heading that one of them has."""
        under: dict[str, list[str]] = {heading: [] for heading in _ORDER}
        for group in self.selection.groups():
            lines = list(map(self.line_of, group))
            heading = min((HEADINGS[line.why] for line in lines), key=_ORDER.index)
            under[heading] += [line.text for line in lines]
        return [text for heading, texts in under.items() if texts for text in (heading, *texts)]

    def question(self) -> list[str]:
        """Asks the agent to settle one open pair, which is not a teammate's."""
        pairs = [group[:2] for group in self.selection.groups() if group[1:]]
        own = [pair for pair in pairs if not any(map(self._teammate_of, pair))]
        lines = [framing.EARLIER_MEANS] if pairs else []
        for new, old in ([framing.short_id(each.key) for each in pair] for pair in own[:1]):
            lines.append(f"Settle one: ygg_update {new} with `supersedes` or `coexists` {old}.")
        return lines

    def _cost_of(self, memory: Memory, room: int) -> int:
        # A text far over the room is not rendered: a token is about four characters, and folding
        # white space seldom halves a text.
        if len(memory.content) > 8 * room:
            return room + 1
        # Its other labels take time to work out, and only make it longer.
        least = estimate_tokens(
            framing.entry([framing.day(memory.stated_at)], memory.key, memory.content)
        )
        return least if least > room else estimate_tokens(self.line_of(memory).text)

    def _teammate_of(self, memory: Memory) -> str:
        return teammate_of(self._context, self._db, memory)

    def _reason(self, memory: Memory) -> BriefReason:
        """For one of those that come first."""
        if not is_rule(memory, (self._projects.place_in(memory.project) or Place()).package):
            return "status" if memory.type == STATUS else "follow_up"
        if memory.pinned:
            return "pinned"
        return "global" if memory.project_key == GLOBAL else "convention"

    def _labels(self, memory: Memory, heading: str) -> list[str]:
        """Only what the heading and the agent's own place do not say."""
        here = self._projects.place_in(self._project) or Place()
        is_own = self._projects.same(memory.project, self._project)
        is_plain = memory.type == DEFAULTS["type"] or (heading, memory.type) == (
            RULES,
            "convention",
        )
        return [
            "" if is_own and memory.project_key != GLOBAL else label(memory.project),
            "" if memory.package in ("", here.package) else label(memory.package),
            "pinned" if memory.pinned else "",
            "" if is_plain else label(memory.type),
            framing.day(memory.stated_at),
            framing.EARLIER if self.selection.successor_of(memory) else "",
            framing.by(self._teammate_of(memory)),
            "" if memory.branch in ("", here.branch) else f"on {label(memory.branch)}",
            "" if memory.source in _FIRST_HAND else label(memory.source),
        ]
