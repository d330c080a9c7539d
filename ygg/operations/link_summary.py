"""What a link leaves behind, and what `ygg link --all` offers a new machine beside its memories.

At a pairing, the inviter tells the joiner a `Summary`. A teammate gets none. Without `--all` it
says only whether there is more, and names and counts nothing.
"""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Literal, cast

import msgspec

from ygg.domain.jsontype import Json
from ygg.domain.shapes import LeftBehind, LinkOutcome, Need, SetupStep
from ygg.operations.maintenance.repositories import repositories, space_names
from ygg.operations.placing.spaces import list_spaces
from ygg.store.context import Context
from ygg.system.settings import SETTINGS
from ygg_sync.git.location import option_of
from ygg_sync.space_keys import LOCAL, MAX_SPACES, SHARED, called

# They say how a person likes to work. The others name this machine's ports, folders and servers.
_PORTABLE_SETTINGS = ("handover", "brief_tokens", "bootstrap_limit", "recall_limit", "nudges")
_MOST_PLACES = 100
_LONGEST_TEXT = 1024
# Any other kind of address has git start a helper program, which only the person may choose.
_PLAIN_REMOTE = re.compile(r"(https?|ssh|git)://\S+|\w[\w.@-]*:(?!:|//)\S+")

_Text = Annotated[str, msgspec.Meta(max_length=_LONGEST_TEXT)]


class _Place(msgspec.Struct):
    kind: Literal["remote", "folder", "synced"]
    address: _Text
    space: _Text
    is_encrypted: bool
    is_automatic: bool
    is_paused: bool


class _Setup(msgspec.Struct):
    settings: dict[str, _Text]
    """Those that the person has set."""
    chats: Annotated[list[_Text], msgspec.Meta(max_length=MAX_SPACES + 1)] | None
    """The spaces within which chats are sent. None if they are off."""
    places: Annotated[list[_Place], msgspec.Meta(max_length=_MOST_PLACES)]


class Summary(msgspec.Struct):
    left_behind: Annotated[list[LeftBehind], msgspec.Meta(max_length=MAX_SPACES + 2)] = []
    setup: _Setup | None = None


def left_behind(context: Context, spaces: Sequence[str]) -> list[LeftBehind]:
    """The memories here that a link with these spaces does not carry."""
    return [
        {"space": each["name"], "memories": each["memories"]}
        for each in list_spaces(context)
        if each["memories"] and each["id"] not in spaces
    ]


def link_summary(context: Context, spaces: Sequence[str], all: bool = False) -> Json:
    """What to tell a machine that pairs in these spaces."""
    summary = Summary()
    if SHARED in spaces and all:
        summary = Summary(left_behind(context, spaces), _setup(context, spaces))
    elif SHARED in spaces:
        kinds = {LOCAL if each["space"] == LOCAL else "" for each in left_behind(context, spaces)}
        summary = Summary([{"space": each, "memories": None} for each in sorted(kinds)])
    return cast(Json, msgspec.to_builtins(summary))


def link_outcome(context: Context, spaces: Sequence[str], told: Json) -> LinkOutcome:
    """For the joiner. `told` is the other machine's summary."""
    try:
        theirs = msgspec.convert(told, Summary)
    except msgspec.ValidationError:
        theirs = Summary()
    outcome = LinkOutcome(
        stayed_here=left_behind(context, spaces),
        stayed_there=theirs.left_behind,
        setup_here=[],
        setup_there=[],
    )
    if theirs.setup and SHARED in spaces:
        held, ours = space_names(context), _setup(context, spaces)
        names = {id: name if called(held, name) == [id] else id for id, name in held.items()}
        names = {id: name for id, name in names.items() if id in spaces}
        outcome["setup_here"] = list(_steps(theirs.setup, ours, names))
        outcome["setup_there"] = list(_steps(ours, theirs.setup, names))
    return outcome


def _setup(context: Context, spaces: Sequence[str]) -> _Setup:
    found = {key: context.settings.lookup(key) for key in _PORTABLE_SETTINGS}
    settings = {key: value for key, (value, origin) in found.items() if origin != "default"}
    chats = [e["id"] for e in list_spaces(context) if e["sends_chats"] and e["id"] in spaces]
    places = [
        _Place(e["kind"], address, e["space_id"], e["encrypted"], e["auto"], e["paused"])
        for e in repositories(context)
        if e["kind"] != "bundle" and e["space_id"] in spaces
        if 0 < len(address := _portable(e["kind"], e["location"])) <= _LONGEST_TEXT
    ]
    is_reading = context.settings["chats"] == "on"
    return _Setup(settings, chats if is_reading else None, places[:_MOST_PLACES])


def _portable(kind: str, location: str) -> str:
    """The location has lost its password already. A query or a command line may hold another."""
    if kind == "remote":
        return "" if " " in location else location.partition("?")[0]
    path, home = Path(location), Path.home()
    return f"~/{path.relative_to(home).as_posix()}" if path.is_relative_to(home) else location


def _steps(model: _Setup, new: _Setup, names: Mapping[str, str]) -> Iterator[SetupStep]:
    """What `new` lacks of `model`. No step undoes a choice that was made there."""
    for key in _PORTABLE_SETTINGS:
        setting = SETTINGS[key]
        value = model.settings.get(key, setting.default)
        if key not in new.settings and value != setting.default and setting.rule.accepts(value):
            yield _step(setting.help, ["config", "set", key, value])
    if model.chats is not None and new.chats is None:
        sent = [word for id in model.chats if id in names for word in ("--sync", names[id])]
        yield _step("Read this machine's conversations", ["chats", "on", *sent], "consent")
    known = {each.address for each in new.places}
    for place in model.places:
        is_new = place.address not in known and place.address.isprintable()
        if is_new and place.space in names and not place.is_paused:
            yield _place_step(place, names[place.space])


def _place_step(place: _Place, space: str) -> SetupStep:
    arguments = ["sync", f"--{option_of(place.kind)}", place.address, "--space", space]
    # With --encrypt, a place that is empty so far never gets plain text.
    arguments += ["--encrypt"] * place.is_encrypted + ["--auto", "on"] * place.is_automatic
    path = os.path.expanduser(place.address)
    is_usable = (
        _PLAIN_REMOTE.fullmatch(place.address)
        if place.kind == "remote"
        else os.path.isabs(path) and os.path.isdir(path)
    )
    needs: Need = "address" if not is_usable else "passphrase" if place.is_encrypted else None
    what = "a synced folder" if place.kind == "synced" else "a repository"
    return _step(f"Sync {space} through {what}", arguments, needs)


def _step(what: str, arguments: list[str], needs: Need = None) -> SetupStep:
    return {"what": what, "arguments": arguments, "needs": needs}
