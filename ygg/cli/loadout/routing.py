"""`ygg loadout match`, `show`, `resolve` and `explain`: the layers as an agent sees them."""

import functools
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from ygg import loadout
from ygg.cli import options, output
from ygg.cli.loadout import file_option, folder_option, say_rows
from ygg.domain.jsontype import Json
from ygg.loadout import hook, layers, model
from ygg.loadout.layers import Layer, Resolution
from ygg.loadout.model import Entry, LoadoutError
from ygg.system.files import textfiles

_NO_INDEX = "No layer has entries. `ygg loadout refresh` and `ygg loadout rules split` make some."


def _with_layers(verb: options.Verb) -> options.Verb:
    """Adds --json and the four layer options, and passes a Resolution first."""

    @options.json_option
    @folder_option("--global", "global_dir", help="Instead of ~/.ai-loadout.")
    @file_option("--org", help="Instead of $AI_LOADOUT_ORG.")
    @folder_option("--project", help="Instead of the current project.")
    @file_option("--session", help="Instead of $AI_LOADOUT_SESSION.")
    @functools.wraps(verb)
    def resolved(**arguments: Any) -> None:
        places = {name: arguments.pop(name) for name in ("global_dir", "org", "project", "session")}
        resolution = layers.resolve(**places)
        for layer in resolution.layers:
            if layer.error:
                output.note(f"The {layer.name} layer is skipped: {layer.error}.")
        verb(resolution, **arguments)

    return resolved


@click.command(cls=options.FreeText)
@click.argument("words", metavar="PROMPT", nargs=-1, required=True)
@options.flag("--all", "everything", help="Also what the hook has no room for.")
@click.option(
    "--min-score",
    type=click.FloatRange(0, 1),
    help="The floor: $AI_LOADOUT_MIN_SCORE, else 0.5. Lower it to see near misses.",
)
@_with_layers
def match(
    resolution: Resolution,
    words: tuple[str, ...],
    everything: bool,
    min_score: float | None,
    as_json: bool,
) -> None:
    """Show what the hook would point to for a prompt, and why."""
    floor = hook.floor_of(os.environ) if min_score is None else min_score
    found = loadout.match(options.from_stdin(" ".join(words)), resolution, min_score=floor)
    shown = found if everything else hook.fit(found).matches
    rows = [
        {
            "id": each.entry.id,
            "path": each.entry.file,
            "priority": each.entry.priority,
            "score": each.score,
            "reason": each.reason,
        }
        for each in shown
    ]
    columns = {name: name for name in ("id", "score", "path", "reason")}
    say_rows(rows, columns, "No entry matches." if resolution.entries else _NO_INDEX, as_json)
    if len(shown) < len(found):
        output.note(f"{len(found) - len(shown)} more did not fit; --all lists them.")


@click.command()
@click.argument("entry_id", metavar="ID")
@_with_layers
def show(resolution: Resolution, entry_id: str, as_json: bool) -> None:
    """Print an entry's file, and log that it was loaded."""
    entry = _entry(resolution, entry_id, as_json)
    if not os.path.isfile(entry.file):
        message = (
            f"{entry.id} leads to {entry.file}, which is gone. Rebuild the {entry.layer} index"
        )
        raise LoadoutError("FILE_NOT_FOUND", message)
    content = textfiles.well_formed(textfiles.decode_prose(model.read_bytes(Path(entry.file))))
    shape = {"id": entry.id, "path": entry.file, "priority": entry.priority, "layer": entry.layer}
    shape |= {"summary": entry.summary, "content": content}
    output.report(shape, as_json, content.removesuffix("\n"))
    with suppress(OSError):  # An agent's sandbox may forbid the log.
        loadout.record(entry, trigger="show", log=resolution.log)


def _entry(resolution: Resolution, wanted: str, as_json: bool) -> Entry:
    if wanted in resolution.entries:
        return resolution.entries[wanted]
    import difflib

    if as_json:
        output.say_json({"error": "NOT_FOUND", "entryId": wanted})
    close = difflib.get_close_matches(wanted.lower(), resolution.entries, n=1)
    advice = f"Did you mean {close[0]}?" if close else "`ygg loadout resolve` lists the ids"
    raise LoadoutError("NOT_FOUND", f"no layer has an entry {wanted!r}. {advice}")


@click.command()
@_with_layers
def resolve(resolution: Resolution, as_json: bool) -> None:
    """List the layers, and the entries that are in force."""
    entries = [
        {"id": each.id, "priority": each.priority, "tokens": each.tokens, "source": each.layer}
        for each in resolution.entries.values()
    ]
    conflicts, budget = resolution.conflicts(), resolution.budget()
    if as_json:
        overrides = [
            {"entryId": key, "layers": chain, "resolution": "override"}
            for key, chain in conflicts.items()
        ]
        listed = [_layer_json(layer) for layer in resolution.layers]
        output.say_json(
            {"layers": listed, "entries": entries, "conflicts": overrides, "budget": budget}
        )
        return
    for layer in resolution.layers:
        state = output.count(len(layer.entries), "entry", "entries") if layer.found else "absent"
        output.say(f"{layer.name:<8} {layer.path}: {'malformed' if layer.error else state}")
    output.say()
    say_rows(
        entries, {"id": "id", "tier": "priority", "tokens": "tokens", "layer": "source"}, _NO_INDEX
    )
    output.say()
    for key, chain in conflicts.items():
        output.say(f"{key}: {chain[-1]} overrides {', '.join(chain[:-1])}")
    always, on_demand = budget["always_loaded_est"], budget["on_demand_total_est"]
    output.say(f"{always} tokens always load, and {on_demand} on demand")


def _layer_json(layer: Layer) -> Json:
    malformed = {"malformed": True, "error": layer.error} if layer.error else {}
    return {"name": layer.name, "path": str(layer.path), "found": layer.found, **malformed}


@click.command()
@click.argument("entry_id", metavar="ID")
@_with_layers
def explain(resolution: Resolution, entry_id: str, as_json: bool) -> None:
    """Show how each layer defines an entry."""
    final = _entry(resolution, entry_id, as_json)
    definitions: list[Json] = [
        {
            "layer": each.layer,
            "summary": each.summary,
            "priority": each.priority,
            "tokens": each.tokens,
            "keywords": list(each.keywords),
            "path": each.path,
        }
        for each in resolution.definitions(entry_id)
    ]
    if as_json:
        output.say_json(
            {
                "id": entry_id,
                "finalLayer": final.layer,
                "definitions": definitions,
                "overrideChain": [each["layer"] for each in definitions],
                "isConflict": len(definitions) > 1,
            }
        )
    else:
        say_rows(definitions, {name: name for name in definitions[0]}, "")
        output.say(f"In force: the {final.layer} layer's, {final.file}")
