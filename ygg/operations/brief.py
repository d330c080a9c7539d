"""The brief: what an agent is told when a conversation starts."""

import json

from ygg.domain import framing
from ygg.domain.framing import estimate_tokens, inert, label
from ygg.domain.memory import Memory
from ygg.domain.shapes import Passage
from ygg.errors import YggError
from ygg.search import essentials
from ygg.store.context import Context
from ygg.system import textfiles
from ygg.system.home import Home
from ygg.system.projects import GLOBAL

IDENTITY_FILE = "identity.json"
# Claude Code and Codex cut a hook's output at 10,000 characters.
MAX_TOKENS = 2000
_MAX_IDENTITY_BYTES = 256 * 1024
_SHORTEST_ENTRY_TOKENS = 10
_NAMED_WHEN_LEFT_OUT = 2
_ADVICE = "Search it with ygg_recall; save lasting decisions and lessons with ygg_remember."


def brief(
    context: Context,
    project: str,
    tokens: int | str | None = None,
    limit: int | str | None = None,
) -> Passage:
    """Whole entries within `tokens`. `limit` bounds those after pins, status and follow-ups."""
    budget = framing.amount(context.settings, "brief_tokens", tokens, MAX_TOKENS)
    most = framing.amount(context.settings, "bootstrap_limit", limit, MAX_TOKENS)
    if not budget:
        return {"text": "", "tokens": 0, "ids": []}
    found = _essentials(context, project, budget // _SHORTEST_ENTRY_TOKENS + 1)
    first, rest = essentials.combined(found)
    about = _identity(context.home)

    def render(lines: list[str], shown: list[Memory]) -> str:
        keys = {memory.key for memory in shown}
        missed = [memory for memory in first if memory.key not in keys]
        return framing.wrapped(
            [
                f"ygg is the user's memory across agents. Project: {label(project)}. {_ADVICE}",
                *lines,
                *framing.notes([entries[memory.key] for memory in shown]),
                *_footer(essentials.left_out(found, len(shown)), missed, len(about) - len(lines)),
            ]
        )

    # Even with half of it white space, a longer text cannot fit.
    fitting = [memory for memory in first + rest if len(memory.content) <= 8 * budget]
    entries = {memory.key: _entry(memory) for memory in fitting}
    lines: list[str] = []
    shown: list[Memory] = []
    for line in about:
        if estimate_tokens(render([*lines, line], shown)) <= budget:
            lines.append(line)
    room, others = budget - estimate_tokens(render(lines, shown)), 0
    for memory in fitting:
        is_other = essentials.urgency(memory) == essentials.ORDINARY
        may_fit = estimate_tokens(memory.content) <= room and not (is_other and others >= most)
        if may_fit and (used := estimate_tokens(render(lines, [*shown, memory]))) <= budget:
            shown.append(memory)
            room, others = budget - used, others + is_other
    text = render(lines, shown)
    return {"text": text, "tokens": estimate_tokens(text), "ids": [memory.key for memory in shown]}


def _essentials(context: Context, project: str, window: int) -> list[essentials.Essentials]:
    with context.store.read() as db:
        projects = context.projects(db)
        names = [project]
        if not (projects.same(project, GLOBAL) or projects.is_private(GLOBAL)):
            names.append(GLOBAL)
        return [essentials.find(db, context.of_project(db, name), window) for name in names]


def _entry(memory: Memory) -> str:
    origin = [
        "global" if memory.project_key == GLOBAL else "",
        ("pinned " if memory.pinned else "") + label(memory.type),
        framing.day(memory.created_at) if memory.type == essentials.STATUS else "",
        label(memory.source),
        "in conflict" if memory.conflict else "",
    ]
    return framing.entry(origin, memory.key, memory.content)


def _footer(count: str, missed: list[Memory], identity_lines: int) -> list[str]:
    """Names a missed status before a missed pin: there is only one, and it is the news."""
    missed = sorted(missed, key=lambda memory: memory.type != essentials.STATUS)
    named = ", ".join(
        f"{'pinned' if memory.pinned else memory.type} {framing.short_id(memory.key)}"
        for memory in missed[:_NAMED_WHEN_LEFT_OUT]
    )
    memories = f"{count} more left out" + (f" (ygg_get: {named})." if named else ".")
    identity = f"{identity_lines} of the lines of {IDENTITY_FILE} left out."
    return ([memories] if count else []) + ([identity] if identity_lines else [])


def _identity(home: Home) -> list[str]:
    path = home.path / IDENTITY_FILE
    try:
        text = textfiles.read_text(path, _MAX_IDENTITY_BYTES) if path.is_file() else ""
        identity = json.loads(text.rstrip() or "{}")
        name, persona, facts = (identity.get(key) for key in ("name", "persona", "user_facts"))
    except (YggError, OSError, ValueError, AttributeError, RecursionError) as error:
        cause = (
            f"line {error.lineno} is not valid JSON"
            if isinstance(error, json.JSONDecodeError)
            else "it holds no JSON object"
        )
        return [f"Tell the user that ygg's {IDENTITY_FILE} was skipped: {cause}."]
    stated = [
        ("Your name", name),
        ("Your persona", persona),
        *(("About the user", fact) for fact in (facts if isinstance(facts, list) else [facts])),
    ]
    return [
        f"{what}: {inert(value)}"
        for what, value in stated
        if isinstance(value, str) and value.strip()
    ]
