"""The brief: what an agent is told when a conversation starts."""

from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

from ygg.domain import framing
from ygg.domain.applicability import is_rule
from ygg.domain.framing import estimate_tokens, label
from ygg.domain.memory import DEFAULTS, STATUS, Memory
from ygg.domain.shapes import Brief, BriefEntry, BriefReason
from ygg.operations.hooks import applicability, handovers, identity
from ygg.operations.memories.records import file_marks
from ygg.search import essentials
from ygg.store.context import Context
from ygg.store.placing.projects import Projects
from ygg.store.sqlite.sql import Db
from ygg.system.places.projects import GLOBAL, Place
from ygg.system.text import one_line

# Claude Code and Codex cut a hook's output at 10,000 characters.
MAX_TOKENS = 2000
_SHORTEST_ENTRY_TOKENS = 10
_MOST_FOLLOW_UPS = 5
_NAMED_WHEN_LEFT_OUT = 2
_DESCRIBED_WHEN_LEFT_OUT = 20
_PREVIEW_CHARACTERS = 200
_ADVICE = "Search it with ygg_recall; save lasting decisions and lessons with ygg_remember."
# The user or their agent wrote these, so naming the source would tell nothing.
_FIRST_HAND = ("ygg-cli", "ygg-mcp", "ygg-client", "ygg-ui")
_RULES, _WORK, _NOTES = "Standing rules:", "Where work stands:", "Also known:"
_HEADINGS: dict[BriefReason, str] = {
    "pinned": _RULES,
    "global": _RULES,
    "convention": _RULES,
    "status": _WORK,
    "follow_up": _WORK,
    "ranked": _NOTES,
}


class _Line(NamedTuple):
    memory: Memory
    why: BriefReason
    marks: dict[str, str]
    text: str


def brief(
    context: Context,
    project: str = GLOBAL,
    tokens: int | str | None = None,
    limit: int | str | None = None,
    list_left_out: bool = True,
    session: str = "",
    is_compacted: bool = False,
) -> Brief:
    """Whole entries within `tokens`. `limit` bounds those after rules, status and follow-ups.

    `session` is the host's id of the conversation, which decides the hand-overs that it gets.
    """
    budget = framing.amount(context.settings, "brief_tokens", tokens, MAX_TOKENS)
    most = framing.amount(context.settings, "bootstrap_limit", limit, MAX_TOKENS)
    if not budget:
        return _described("", budget, [])
    with context.store.read() as db:
        handed = partial(
            handovers.for_brief, context, db, project, session=session, is_compacted=is_compacted
        )
        return compose(context, db, project, budget, most, handed, list_left_out=list_left_out)


def compose(
    context: Context,
    db: Db,
    project: str,
    budget: int,
    most: int,
    handed_within: Callable[[int], list[str]] = lambda _tokens: [],
    *,
    list_left_out: bool = False,
) -> Brief:
    projects = context.projects(db)
    found = _essentials(context, db, projects, project, budget, most)
    first, rest = essentials.combined(found)
    here = projects.place_in(project) or Place()
    reasons = {memory.key: _reason(memory, projects) for memory in first}
    rules = {key for key, why in reasons.items() if _HEADINGS[why] == _RULES}
    surplus = set([key for key, why in reasons.items() if why == "follow_up"][_MOST_FOLLOW_UPS:])
    about = identity.lines(context, db)
    handed: list[str] = []

    def line_of(memory: Memory) -> _Line:
        why = reasons.get(memory.key, "ranked")
        marks = file_marks(context, db, [memory], projects).get(memory.key, {})
        origin = [
            *_origin(memory, _HEADINGS[why], here, is_own=projects.same(memory.project, project)),
            applicability.limited_to(memory.type, memory.files),
            *applicability.warnings(marks, is_in_conflict=memory.conflict),
        ]
        return _Line(memory, why, marks, framing.entry(origin, memory.key, memory.content))

    def render(told: list[str], lines: list[_Line]) -> str:
        keys = {line.memory.key for line in lines}
        missed = [memory for memory in first if memory.key not in keys]
        footer = _footer(essentials.left_out(found, len(lines)), missed, len(rules - keys))
        if len(told) < len(about):
            footer.append(f"{len(about) - len(told)} of the lines of {identity.FILE} left out.")
        opening = f"ygg is the user's memory across agents. Project: {label(project)}. {_ADVICE}"
        notes = framing.notes([*_under_headings(lines), *handed])
        return framing.wrapped([opening, *told, *notes, *footer])

    told = _identity_within(about, budget - estimate_tokens(render([], [])))
    room = budget - estimate_tokens("\n".join([render(told, []), *framing.notes([_RULES])]))
    # The footer shrinks as entries go in, so they are offered its room too, and trimmed below.
    room += estimate_tokens("\n".join(_footer("1", first, len(rules))))
    lines = _fitting([each for each in first if each.key not in surplus], line_of, room, budget)
    room -= sum(estimate_tokens(line.text) for line in lines)
    spare = budget - estimate_tokens("\n".join([render(told, lines), *framing.notes([_NOTES])]))
    handed += handed_within(min(handovers.TOKENS, spare))
    room -= estimate_tokens("\n".join(handed))
    lines += _fitting(rest, line_of, room, most)
    while estimate_tokens(text := render(told, lines)) > budget and lines:
        lines.pop()

    done = _described(text, budget, lines)
    shown, is_at_limit = set(done["ids"]), sum(line.why == "ranked" for line in lines) >= most
    passed_over = [each for each in first + rest if list_left_out and each.key not in shown]
    for memory in passed_over[:_DESCRIBED_WHEN_LEFT_OUT]:
        line = line_of(memory)
        cause = _cause(line, is_surplus=memory.key in surplus, is_at_limit=is_at_limit)
        done["left_out"].append({**_entry(line), "cause": cause})
    done["left_out_count"] = essentials.left_out(found, len(lines))
    done["rules_left_out"] = len(rules - shown)
    return done


def _reason(memory: Memory, projects: Projects) -> BriefReason:
    """For one of those that come first."""
    if not is_rule(memory, (projects.place_in(memory.project) or Place()).package):
        return "status" if memory.type == STATUS else "follow_up"
    return "pinned" if memory.pinned else "global" if memory.project_key == GLOBAL else "convention"


def _cause(
    line: _Line, *, is_surplus: bool, is_at_limit: bool
) -> Literal["no_room", "follow_up_cap", "bootstrap_limit"]:
    if is_surplus:
        return "follow_up_cap"
    return "bootstrap_limit" if is_at_limit and line.why == "ranked" else "no_room"


def _described(text: str, budget: int, lines: list[_Line]) -> Brief:
    return {
        "text": text,
        "tokens": estimate_tokens(text),
        "ids": [line.memory.key for line in lines],
        "budget": budget,
        "entries": [_entry(line) for line in lines],
        "left_out": [],
        "left_out_count": "",
        "rules_left_out": 0,
    }


def _entry(line: _Line) -> BriefEntry:
    return {
        "id": line.memory.key,
        "why": line.why,
        "project": line.memory.project,
        "type": line.memory.type,
        "content": one_line(line.memory.content, _PREVIEW_CHARACTERS),
        "tokens": estimate_tokens(line.text),
        "file_marks": line.marks,
    }


def _essentials(
    context: Context, db: Db, projects: Projects, project: str, budget: int, most: int
) -> list[essentials.Essentials]:
    names = [project, *projects.around(project), *([] if projects.is_private(GLOBAL) else [GLOBAL])]
    families = {tuple(projects.family(name)): name for name in names}
    window = budget // _SHORTEST_ENTRY_TOKENS + 1
    return [
        essentials.find(
            db,
            context.scope(db).of_project(name, seen_from=project),
            window,
            place=projects.place_in(name),
            others=min(most, window),
        )
        for name in families.values()
    ]


def _identity_within(about: list[str], room: int) -> list[str]:
    told = []
    for line in about:
        if (cost := estimate_tokens(f"{line}\n")) <= room:
            told.append(line)
            room -= cost
    return told


def _fitting(
    memories: list[Memory], line_of: Callable[[Memory], _Line], room: int, most: int
) -> list[_Line]:
    lines: list[_Line] = []
    for memory in memories:
        if len(lines) >= most or room < _SHORTEST_ENTRY_TOKENS:
            break
        # Skip texts far over the room before rendering them: a token is about four characters,
        # and folding white space seldom halves a text.
        if len(memory.content) <= 8 * room:
            line = line_of(memory)
            if (cost := estimate_tokens(line.text)) <= room:
                lines.append(line)
                room -= cost
    return lines


def _origin(memory: Memory, heading: str, here: Place, *, is_own: bool) -> list[str]:
    """Only what the heading and the agent's own place do not say."""
    is_plain = memory.type == DEFAULTS["type"] or (
        heading == _RULES and memory.type == "convention"
    )
    return [
        "" if is_own and memory.project_key != GLOBAL else label(memory.project),
        "" if memory.package in ("", here.package) else label(memory.package),
        "pinned" if memory.pinned else "",
        "" if is_plain else label(memory.type),
        framing.day(memory.created_at) if memory.type == STATUS else "",
        "" if memory.branch in ("", here.branch) else f"on {label(memory.branch)}",
        "" if memory.source in _FIRST_HAND else label(memory.source),
    ]


def _under_headings(lines: list[_Line]) -> list[str]:
    texts = []
    for heading in (_RULES, _WORK, _NOTES):
        if under := [line.text for line in lines if _HEADINGS[line.why] == heading]:
            texts += [heading, *under]
    return texts


def _footer(count: str, missed: list[Memory], missed_rules: int) -> list[str]:
    """Names a missed status before a missed rule, since it is the news."""
    missed = sorted(missed, key=lambda memory: memory.type != STATUS)
    named = ", ".join(
        f"{'pinned' if memory.pinned else label(memory.type)} {framing.short_id(memory.key)}"
        for memory in missed[:_NAMED_WHEN_LEFT_OUT]
    )
    lines = (
        [f"{count} more left out" + (f" (ygg_get: {named})." if named else ".")] if count else []
    )
    if missed_rules:
        lines.append(
            "Some standing rules did not fit. ygg_recall with type convention lists them; "
            "tell the user to run `ygg review`."
        )
    return lines
