"""The brief: what an agent is told when a conversation starts."""

from collections.abc import Callable
from functools import partial
from typing import Literal

from ygg.domain import framing
from ygg.domain.framing import estimate_tokens, label
from ygg.domain.memory import STATUS, Memory
from ygg.domain.shapes import Brief, BriefEntry
from ygg.operations.hooks import handovers, identity
from ygg.operations.hooks.brief_entries import HEADINGS, NOTES, RULES, Line, Page
from ygg.operations.hooks.loaded_files import already_loaded
from ygg.search import essentials
from ygg.store.context import Context
from ygg.store.sqlite.sql import Db
from ygg.system.places.projects import GLOBAL
from ygg.system.text import one_line

# Claude Code and Codex cut a hook's output at 10,000 characters.
MAX_TOKENS = 2000
_MOST_FOLLOW_UPS = 5
_NAMED_WHEN_LEFT_OUT = 2
_DESCRIBED_WHEN_LEFT_OUT = 20
_PREVIEW_CHARACTERS = 200
_ADVICE = "Search it with ygg_recall; save lasting decisions and lessons with ygg_remember."


def brief(
    context: Context,
    project: str = GLOBAL,
    tokens: int | str | None = None,
    limit: int | str | None = None,
    list_left_out: bool = True,
    session: str = "",
    is_compacted: bool = False,
    host: str = "",
) -> Brief:
    """Whole entries within `tokens`. `limit` bounds those after rules, status and follow-ups.

    `session` is the host's id of the conversation, which decides the hand-overs that it gets.
    What `host` loads by itself from the same file is left out.
    """
    budget = framing.amount(context.settings, "brief_tokens", tokens, MAX_TOKENS)
    most = framing.amount(context.settings, "bootstrap_limit", limit, MAX_TOKENS)
    if not budget:
        return _described("", budget, [])
    with context.store.read() as db:
        handed = partial(
            handovers.for_brief, context, db, project, session=session, is_compacted=is_compacted
        )
        return compose(
            context, db, project, budget, most, handed, host, list_left_out=list_left_out
        )


def compose(
    context: Context,
    db: Db,
    project: str,
    budget: int,
    most: int,
    handed_within: Callable[[int], list[str]] = lambda _tokens: [],
    host: str = "",
    *,
    list_left_out: bool = False,
) -> Brief:
    projects = context.projects(db)
    found = essentials_of(context, db, project, budget, most)
    page = Page(context, db, project, found)
    chosen, reasons = page.selection, page.reasons
    # One that has been overturned is repeated, or the agent would take the file's word for it.
    mirrors = [m for m in page.first + page.rest if m.extra and not chosen.successor_of(m)]
    loaded = already_loaded(db, host, projects.place_in(project), mirrors)
    first, rest = ([m for m in each if m.key not in loaded] for each in (page.first, page.rest))
    first, earlier, earliest = chosen.apart(first, budget)
    rules = {memory.key for memory in first if HEADINGS[reasons[memory.key]] == RULES}
    surplus = set([key for key, why in reasons.items() if why == "follow_up"][_MOST_FOLLOW_UPS:])
    about = identity.lines(context, db)
    handed: list[str] = []

    def count_left_out() -> str:
        return essentials.left_out(found, len(loaded | chosen.taken.keys()))

    def render(told: list[str]) -> str:
        missed = [memory for memory in first if memory.key not in chosen.taken]
        footer = _footer(count_left_out(), missed, len(rules - chosen.taken.keys()))
        if len(told) < len(about):
            footer.append(f"{len(about) - len(told)} of the lines of {identity.FILE} left out.")
        opening = f"ygg is the user's memory across agents. Project: {label(project)}. {_ADVICE}"
        notes = framing.notes([*page.under_headings(), *handed])
        return framing.wrapped([opening, *told, *notes, *page.question(), *footer])

    told = _identity_within(about, budget - estimate_tokens(render([])))
    room = budget - estimate_tokens("\n".join([render(told), *framing.notes([RULES])]))
    # The footer shrinks as entries go in, so they are offered its room too, and trimmed below.
    room += estimate_tokens("\n".join(_footer("1", first, len(rules))))
    room = chosen.take([m for m in first if m.key not in surplus], room, budget, with_related=False)
    spare = budget - estimate_tokens("\n".join([render(told), *framing.notes([NOTES])]))
    handed += handed_within(min(handovers.TOKENS, spare))
    room -= estimate_tokens("\n".join(handed))
    room = chosen.take(earlier, room, budget, with_related=False)
    related = [memory for memory in chosen.related() if memory.key not in loaded]
    rest = [memory for memory in related + rest if memory.key not in reasons]
    room = chosen.take(rest, room, most, with_related=True)
    chosen.take(earliest, room, budget, with_related=False)
    while estimate_tokens(text := render(told)) > budget and chosen.taken:
        chosen.taken.popitem()

    lines = [page.line_of(memory) for memory in chosen.taken.values()]
    done = _described(text, budget, lines)
    shown, is_at_limit = set(done["ids"]), sum(line.why == "ranked" for line in lines) >= most
    offered = first + earlier + rest + earliest if list_left_out else []
    passed_over = {each.key: each for each in offered if each.key not in shown}
    for memory in list(passed_over.values())[:_DESCRIBED_WHEN_LEFT_OUT]:
        line = page.line_of(memory)
        cause = _cause(line, is_surplus=memory.key in surplus, is_at_limit=is_at_limit)
        done["left_out"].append({**_entry(line), "cause": cause})
    done["left_out_count"] = count_left_out()
    done["rules_left_out"] = len(rules - shown)
    return done


def _cause(
    line: Line, *, is_surplus: bool, is_at_limit: bool
) -> Literal["no_room", "follow_up_cap", "bootstrap_limit"]:
    if is_surplus:
        return "follow_up_cap"
    return "bootstrap_limit" if is_at_limit and line.why == "ranked" else "no_room"


def _described(text: str, budget: int, lines: list[Line]) -> Brief:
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


def _entry(line: Line) -> BriefEntry:
    return {
        "id": line.memory.key,
        "why": line.why,
        "project": line.memory.project,
        "type": line.memory.type,
        "content": one_line(line.memory.content, _PREVIEW_CHARACTERS),
        "tokens": estimate_tokens(line.text),
        "file_marks": line.marks,
    }


def essentials_of(
    context: Context, db: Db, project: str, budget: int, most: int
) -> list[essentials.Essentials]:
    projects = context.projects(db)
    names = [project, *projects.around(project), *([] if projects.is_private(GLOBAL) else [GLOBAL])]
    families = {tuple(projects.family(name)): name for name in names}
    window = budget // essentials.SHORTEST_ENTRY_TOKENS + 1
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
