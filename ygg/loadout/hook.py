"""The pointers that the prompt hook adds to a conversation."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from ygg.loadout import FLOOR, layers, match, model, usage
from ygg.loadout.layers import Place, Resolution
from ygg.loadout.model import CORE, Match
from ygg.system.text import CONTROLS, one_line

HEADER = "[ygg loadout] Read these files before you act:"
MAX_POINTERS = 5
# The limit is 200, of which the hook's own tags take 8.
MAX_TOKENS = 192
TRIGGER = "UserPromptSubmit"
# Summaries are cut to these lengths in turn until the text fits. Paths are never cut.
_SUMMARY_LIMITS = (model.MAX_SUMMARY, 80, 50, 30, 0)


class PromptPointers(NamedTuple):
    matches: list[Match]
    text: str
    core_left: int
    """Core entries that did not fit. They come with the next prompts."""


def pointers(
    prompt: str,
    cwd: Place | None,
    session_id: str | None,
    *,
    first_prompt: bool,
    environ: Mapping[str, str] | None = None,
) -> str:
    """A header and up to five pointers, or nothing. Never raises."""
    environ = os.environ if environ is None else environ
    switch = environ.get("AI_LOADOUT_HOOK", "").strip().lower()
    if switch == "off":
        return ""
    try:
        resolution = layers.resolve(cwd, environ=environ)
        if switch == "debug":
            _explain(prompt, resolution, floor_of(environ))
        if not resolution.entries:
            return ""
        task = (session_id or "")[: usage.TASK_HASH_LENGTH]
        matches = match(prompt, resolution, min_score=floor_of(environ))
        shown = fit(matches if first_prompt else _still_due(matches, resolution, task))
        if shown.matches and switch != "test":
            with suppress(OSError):  # A sandbox may forbid the log; the pointers matter more.
                _log(shown, resolution, task)
        return shown.text
    except Exception as error:
        if switch == "debug":
            print(f"loadout: failed with {type(error).__name__}", file=sys.stderr)
        return ""


def floor_of(environ: Mapping[str, str]) -> float:
    try:
        floor = float(environ.get("AI_LOADOUT_MIN_SCORE", "").replace(",", "."))
    except ValueError:
        return FLOOR
    return floor if floor >= 0 else FLOOR


def fit(matches: Sequence[Match]) -> PromptPointers:
    """Fills the budget with the best match, one core entry, the other matches, then more core."""
    placed = [(found, found.entry.file) for found in matches if found.entry.path]
    usable = [pair for pair in placed if _can_show(*pair)]
    core = [pair for pair in usable if pair[0].entry.priority == CORE]
    asked = [pair for pair in usable if pair[0].entry.priority != CORE]
    wanted = [*asked[:1], *core[:1], *asked[1:], *core[1:]][:MAX_POINTERS]
    while model.tokens_of(_text(wanted, 0)) > MAX_TOKENS:
        wanted.pop()
    chosen = [pair for pair in usable if pair in wanted]
    texts = (_text(chosen, limit) for limit in _SUMMARY_LIMITS)
    return PromptPointers(
        [found for found, _ in chosen],
        next(text for text in texts if model.tokens_of(text) <= MAX_TOKENS) if chosen else "",
        sum(pair not in chosen for pair in core),
    )


def _can_show(found: Match, file: str) -> bool:
    breaks_line = re.search(CONTROLS, file) or len(file.splitlines()) != 1
    return not breaks_line and model.tokens_of(_text([(found, file)], 0)) <= MAX_TOKENS


def _text(chosen: Sequence[tuple[Match, str]], summary_limit: int) -> str:
    lines = [HEADER]
    for found, file in chosen:
        summary = one_line(found.entry.summary, summary_limit) if summary_limit else ""
        name = one_line(found.entry.id, 2 * model.MAX_ID)
        lines.append(f"- {name} — {summary} → {file}" if summary else f"- {name} → {file}")
    return "\n".join(lines)


def _still_due(matches: list[Match], resolution: Resolution, task: str) -> list[Match]:
    core = [found for found in matches if found.entry.priority == CORE]
    left = 0
    if core and task:
        with suppress(OSError):
            left = model.amount(usage.latest(resolution.log, task).get("coreLeft"))
    return matches[max(0, len(core) - left) :]


def _log(shown: PromptPointers, resolution: Resolution, task: str) -> None:
    source = "session" if task else "timestamp"
    events = [
        usage.load_of(found.entry, TRIGGER, found.mode)
        | {"taskHashSource": source, "score": found.score, "reason": found.reason}
        for found in shown.matches
    ]
    if shown.core_left:
        events[-1]["coreLeft"] = shown.core_left
    usage.append(resolution.log, task, events)


def _explain(prompt: str, resolution: Resolution, floor: float) -> None:
    """Ids and numbers only: inside the daemon, this goes to its log."""
    lines = [
        f"{layer.name} layer {layer.path}: {layer.error or f'{len(layer.entries)} entries'}"
        for layer in resolution.layers
    ]
    lines += [
        f"{found.entry.id} scores {found.score}, {'under' if found.score < floor else 'over'} "
        f"the floor of {floor}"
        for found in match(prompt, resolution, min_score=0.1)[: 4 * MAX_POINTERS]
    ]
    for line in lines:
        print(f"loadout: {one_line(line)}", file=sys.stderr)
