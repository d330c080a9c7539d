"""Printing: plain and stable into a pipe, with colour, tables and progress on a terminal."""

import json
import re
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import IO, Any

import click

from ygg.domain.framing import short_id
from ygg.errors import Refusal, YggError
from ygg.system import caller
from ygg.system.text import CONTROLS, one_line, printable

MOST_LISTED = 20
_LISTED_CHARACTERS = 70
_POLL_S = 0.25
# For a terminal that gives its width as 0.
_USUAL_COLUMNS = 80


def is_terminal(stream: IO[str] | None = None) -> bool:
    variables, call = caller.environ(), caller.CALL.get()
    if variables.get("YGG_NO_TUI") or variables.get("TERM") == "dumb":
        return False
    if call:
        return ("2" if stream is sys.stderr else "1") in call.terminals
    return (stream or sys.stdout).isatty()


def can_ask() -> bool:
    """Where it can, the daemon declines the command: only the caller's own process can ask."""
    call = caller.CALL.get()
    has_keyboard = "0" in call.terminals if call else sys.stdin.isatty()
    if can := has_keyboard and not caller.environ().get("YGG_NONINTERACTIVE"):
        caller.needs_own_process()
    return can


def _is_coloured(stream: IO[str] | None = None) -> bool:
    return is_terminal(stream) and not any(map(caller.environ().get, ("NO_COLOR", "YGG_NO_COLOR")))


def style(text: str, stream: IO[str] | None = None, **look: Any) -> str:
    """Safe to print, and coloured where that is wanted."""
    return click.style(printable(text), **look) if _is_coloured(stream) else printable(text)


def highlighted(line: str, spans: Sequence[tuple[int, int]]) -> str:
    """For a line that went through `one_line`."""
    pieces, at = [], 0
    for start, end in spans:
        pieces += [line[at:start], style(line[start:end], fg="yellow", bold=True)]
        at = end
    return "".join(pieces) + line[at:]


def _echo(text: str, *, err: bool = False) -> None:
    if call := caller.CALL.get():
        call.printed.append((2 if err else 1, f"{text}\n"))
    else:
        click.echo(text, err=err)


def say(text: str = "") -> None:
    _echo(printable(text))


def say_styled(*pieces: str) -> None:
    """For pieces that went through `style` or `one_line`."""
    _echo("".join(pieces))


def note(text: str) -> None:
    """Beside the result, so that it never mixes with piped output."""
    _echo(style(text, sys.stderr, fg="yellow"), err=True)


def error(text: str) -> None:
    _echo(style(f"✗ {text}", sys.stderr, fg="red"), err=True)


def say_next(step: str) -> None:
    say_styled("\n", style("Next: ", bold=True), printable(step))


def say_json(data: object) -> None:
    text = json.dumps(data, ensure_ascii=False, indent=2)
    _echo(re.sub(CONTROLS, lambda found: f"\\u{ord(found[0]):04x}", text))


def report(data: object, as_json: bool, text: str) -> None:
    if as_json:
        say_json(data)
    else:
        say(text)


def table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Into a pipe: one row a line, with tabs between the cells and no headings."""
    cells = [[one_line(str(cell)) for cell in row] for row in rows]
    if not is_terminal():
        for row in cells:
            _echo("\t".join(row))
        return
    from rich.console import Console
    from rich.table import Table

    shown = Table(box=None, header_style="dim", pad_edge=False)
    for heading in headings:
        shown.add_column(heading, overflow="fold", no_wrap=heading == "id")
    for row in cells:
        shown.add_row(*row)
    width = caller.environ().get("COLUMNS", "")
    console = Console(
        width=(int(width) or _USUAL_COLUMNS) if width.isdecimal() else None,
        color_system="standard" if _is_coloured() else None,
        force_terminal=False,  # Or the daemon's own TERM would count.
        markup=False,
        emoji=False,
        highlight=False,
    )
    with console.capture() as drawn:
        console.print(shown)
    _echo(drawn.get().removesuffix("\n"))


@contextmanager
def progress(label: str) -> Iterator[Callable[..., None]]:
    """Yields `update(done, total=None)`. Shows nothing unless a person is watching."""
    if not is_terminal(sys.stderr):
        yield lambda *_: None
        return
    from rich import progress as bars
    from rich.console import Console

    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
    )
    with bars.Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task(one_line(label), total=None)
        yield lambda done, total=None: bar.update(task, completed=done, total=total)


@contextmanager
def polled_progress(label: str, poll: Callable[[], tuple[int, int | None]]) -> Iterator[None]:
    """For work that the daemon does while the block waits. `poll` gives done and total."""
    finished = threading.Event()

    def watch() -> None:
        while not finished.wait(_POLL_S):
            with suppress(YggError):
                update(*poll())

    with progress(label) as update:
        if is_terminal(sys.stderr):
            threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            finished.set()


def when(seconds: float | None) -> str:
    if seconds is None:
        return "never"
    try:
        return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))
    except (OverflowError, OSError, ValueError):
        return "?"


def count(number: int, one: str, many: str = "") -> str:
    return f"{number} {one if number == 1 else many or one + 's'}"


def memories(number: int) -> str:
    return count(number, "memory", "memories")


def chats(number: int) -> str:
    return count(number, "chat")


def some_of(names: Sequence[str], most: int = 8) -> str:
    shown = ", ".join(one_line(name, 60) for name in names[:most])
    return shown + (f" and {len(names) - most} more" if len(names) > most else "")


def confirm(what: str, *, yes: bool, is_required: bool = True) -> None:
    """Say what is about to happen, and ask. With no terminal, a required answer is --yes."""
    if yes or not (can_ask() or is_required):
        return
    if not can_ask():
        raise Refusal(f"{what}\nAdd --yes to do it")
    note(what)
    if not click.confirm("Go on?", err=True):
        raise Refusal("nothing was changed")


def ask_passphrase(location: str, is_new: bool) -> str:
    if is_new:
        note("Choose a long passphrase. Each machine asks for it once; nobody can reset it.")
    question = style(f"Passphrase for {location}", sys.stderr)
    return str(click.prompt(question, hide_input=True, confirmation_prompt=is_new, err=True))


def listing(memories: Sequence[tuple[str, str, str]], total: int) -> str:
    """For a question: the first few of `total` memories, each an id, a place and a text."""
    lines = [
        f"  {short_id(id)}  [{one_line(place)}] {one_line(text, _LISTED_CHARACTERS)}"
        for id, place, text in memories[:MOST_LISTED]
    ]
    return "\n".join(lines + ([f"  and {total - len(lines)} more"] if total > len(lines) else []))
