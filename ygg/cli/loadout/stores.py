"""`ygg loadout memories` and `refresh`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ygg.cli import options, output
from ygg.cli.loadout.shared import (
    PLACE,
    figure_lines,
    file_option,
    folder_option,
    say_issues,
    say_rows,
    say_verdict,
)
from ygg.loadout import checks, layers, model

if TYPE_CHECKING:
    from ygg.loadout.memories import MemoryFolder

_file = click.argument("file", type=PLACE, required=False)
store_option = folder_option(
    "--store",
    help="The folder of the MEMORY.md. Default: this project's, else Claude Code's for it.",
)


def store_place(given: Path | None) -> Path:
    from ygg.loadout.memories import default_store

    return given or default_store(Path.cwd())


def _store(given: Path | None) -> "MemoryFolder":
    from ygg.loadout.memories import MemoryFolder

    return MemoryFolder(store_place(given))


@click.group()
def memories() -> None:
    """Look at a MEMORY.md and its topic files. These commands write nothing."""


@memories.command()
@_file
@options.flag("--lazy", help="Mark the index as lazyLoad.")
@options.json_option
def index(file: Path | None, lazy: bool, as_json: bool) -> None:
    """Show the index that a store gives."""
    store = _store(file)
    built = store.index(lazy=lazy)
    if as_json:
        issues = [issue.as_json() for issue in checks.of_index(built)]
        output.say_json({"index": built, "issues": issues, "missingFiles": store.missing})
        return
    columns = {"id": "id", "tier": "priority", "tokens": "tokens_est", "keywords": "keywords"}
    say_rows(store.records, columns, "It has no entries.")
    say_issues(store.issues(), to_stderr=True)


@memories.command()
@_file
@options.json_option
def validate(file: Path | None, as_json: bool) -> None:
    """Find missing files, orphans and faulty entries."""
    store = _store(file)
    say_verdict(store.issues(), store.file, as_json)


@memories.command()
@_file
@options.json_option
def stats(file: Path | None, as_json: bool) -> None:
    """Show what a store costs, and what loading on demand saves."""
    found = _store(file).stats()
    tiers = ", ".join(f"{found[f'{tier}Count']} {tier}" for tier in model.TIERS)
    figures = {
        "entries": f"{found['entryCount']} ({tiers})",
        "always loaded": f"{found['alwaysLoadedEst']} tokens",
        "on demand": f"{found['onDemandTotalEst']} tokens ({found['savingsPercent']}%)",
        "largest": ", ".join(f"{e['id']} ({e['tokens']})" for e in found["topEntries"][:3]),
        "orphan files": found["orphanCount"],
        "missing files": found["missingCount"],
    }
    output.report(found, as_json, figure_lines(figures))


@memories.command()
@click.argument("path", type=PLACE, required=False)
@options.json_option
def health(path: Path | None, as_json: bool) -> None:
    """Say whether there is a MEMORY.md."""
    from ygg.loadout.memories import FILE_NAME, USUAL_PLACES

    if path:
        places = {"given path": path / FILE_NAME if path.is_dir() else path}
    else:
        places = {name: Path(name) for name in USUAL_PLACES}
        default = store_place(None) / FILE_NAME
        if default.is_file() and not any(map(Path.is_file, places.values())):
            places["default store"] = default
    checked = [
        {"label": label, "path": os.path.abspath(place), "found": place.is_file()}
        for label, place in places.items()
    ]
    # The first two fields are for scripts that read loadout-os's. ygg needs no Node.
    shape = {"nodeVersion": "", "nodeOk": True, "checked": checked}
    lines = (f"{'found' if each['found'] else 'absent':<7} {each['path']}" for each in checked)
    output.report(shape | {"found": any(e["found"] for e in checked)}, as_json, "\n".join(lines))


@click.command()
@store_option
@file_option("--dest", help="Instead of ~/.ai-loadout/index.json.")
@options.flag("--dry-run", help="Say what would be written.")
def refresh(store: Path | None, dest: Path | None, dry_run: bool) -> None:
    """Index a store, and publish it for the hook.

    The entries of other stores stay. The index that was there is kept beside it, as .bak.
    """
    from ygg.loadout import edits, postings
    from ygg.loadout.refresh import open_store, publication

    opened = open_store(store_place(store))
    dest = Path(os.path.abspath(dest or layers.global_index()))
    dest = dest / model.INDEX_NAME if dest.is_dir() else dest
    say_issues(opened.issues(), to_stderr=True)
    with edits.alone(skip=dry_run):
        planned = publication(opened, dest)
        if not dry_run:
            edits.apply(planned.edits)
            # Build the keyword table now, so that no prompt waits for it.
            postings.table_of(layers.load("global", dest))
    for edit in planned.edits:
        output.say(f"{'would write' if dry_run else 'wrote'} {edit.path}")
    for old, new in planned.renamed.items():
        output.note(f"Another store has the id {old}, so this store's is published as {new}.")
    entries = output.count(len(opened.records), "entry", "entries")
    output.say(f"{entries} from {opened.file}, and {planned.kept} kept from elsewhere")
