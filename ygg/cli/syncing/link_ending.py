"""How a link ends: saying what stayed behind, and offering the other machine's setup."""

import os
import shlex
import sys
from collections.abc import Sequence
from contextlib import nullcontext, redirect_stdout

import click

from ygg.cli import output
from ygg.domain.shapes import LeftBehind, Linked, SetupStep
from ygg.errors import YggError
from ygg.system.text import one_line
from ygg_sync.space_keys import LOCAL, SHARED

_LOCAL_WAY = (
    "`ygg space move PROJECT shared` sends a local project, and `ygg edit ID --space shared` "
    "one local memory"
)
_REASONS = {
    "consent": "it reads this machine's transcripts, and asks first",
    "passphrase": "it asks for the passphrase",
    "address": "check the address first, which may be another on this machine",
    None: "",
}


def say_left_out(left: Sequence[LeftBehind], space_ids: Sequence[str]) -> None:
    """Of a code that is not used yet."""
    way = "`ygg link --all` makes a code for every space" if SHARED in space_ids else ""
    _say("This code leaves out", left, way, is_own=SHARED in space_ids)


def say_stayed_here(left: Sequence[LeftBehind], other: str, space_ids: Sequence[str]) -> None:
    # A link without `shared` may be a teammate's, so it gets no command that is ready to paste.
    named = [each["space"] for each in left if each["space"] != LOCAL]
    space = shlex.quote(named[0]) if len(named) == 1 and SHARED in space_ids else "SPACE"
    way = f"`ygg space share {space} --with {shlex.quote(other)}` sends a space"
    _say("Stayed on this machine", left, way, is_own=SHARED in space_ids)


def say_stayed(linked: Linked, own_name: str) -> None:
    say_stayed_here(linked["stayed_here"], linked["name"], linked["space_ids"])
    way = (
        f"`ygg space share SPACE --with {shlex.quote(own_name)}` sends a space, and a code from "
        "`ygg link --all` every one"
    )
    _say(f"Stayed on {linked['name']}", linked["stayed_there"], way, is_own=True, where="There, ")


def _say(
    heading: str, left: Sequence[LeftBehind], way: str, *, is_own: bool, where: str = ""
) -> None:
    if not left:
        return
    is_local = [each["space"] == LOCAL for each in left]
    ways = [way] * bool(way and not all(is_local)) + [_LOCAL_WAY] * (is_own and any(is_local))
    lines = [f"{heading}: {output.some_of(list(map(_counted, left)))}."]
    output.note("\n".join(lines + [f"  {where}{each}." for each in ways]))


def _counted(left: LeftBehind) -> str:
    space, count = one_line(left["space"]), left["memories"]
    if count is None:
        return "its local memories" if space == LOCAL else "the memories of its other spaces"
    return f"{output.memories(count)} in {space}"


def offer_setup(linked: Linked, *, yes: bool, as_json: bool, tells_theirs: bool) -> None:
    """Ask on a terminal, run what `yes` covers, and print the rest."""
    asks, waiting, failures = output.can_ask() and not (yes or as_json), [], []
    if asks and linked["setup_here"]:
        output.note(f"{linked['name']} is set up with more:")
    for step in linked["setup_here"]:
        if not (_is_wanted(step) if asks else yes and _is_covered_by_yes(step)):
            waiting.append(step)
            continue
        try:
            with redirect_stdout(sys.stderr) if as_json else nullcontext():
                _run(step["arguments"] + ["--yes"] * (yes and step["arguments"][0] == "sync"))
        except YggError as error:
            failures.append(f"`{_command(step)}`: {error}")
    if waiting and not as_json:
        output.note(f"To set this machine up like {linked['name']}, run:")
        for step in waiting:
            reason = _REASONS[step["needs"]]
            output.say(f"  {_command(step)}" + f"  # {reason}" * bool(reason))
    if tells_theirs and linked["setup_there"] and not as_json:
        commands = (f"  {_command(step)}" for step in linked["setup_there"])
        output.note("\n".join([f"To set {linked['name']} up like this one, run there:", *commands]))
    if failures:
        raise YggError("\n  ".join(["the machines are linked, but this was not done:", *failures]))


def _is_wanted(step: SetupStep) -> bool:
    if step["needs"] == "address":
        return False
    question = one_line(f"{step['what']}: run `{_command(step)}`?")
    return click.confirm(question, default=step["needs"] != "consent", err=True)


def _is_covered_by_yes(step: SetupStep) -> bool:
    """Never chats: `--yes` was typed before anyone saw what another machine would offer."""
    if step["needs"] == "passphrase":
        return output.can_ask() or bool(os.environ.get("YGG_SYNC_PASSPHRASE"))
    return step["needs"] is None


def _command(step: SetupStep) -> str:
    return shlex.join(["ygg", *step["arguments"]])


def _run(arguments: list[str]) -> None:
    """The very command that would have been printed."""
    root = click.get_current_context().find_root()
    assert isinstance(root.command, click.Group)
    name, verb, rest = root.command.resolve_command(root, arguments)
    assert verb is not None
    with verb.make_context(name, rest, root) as context:
        verb.invoke(context)
