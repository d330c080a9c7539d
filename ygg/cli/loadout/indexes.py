"""The commands that build an index from a MEMORY.md, and that judge an index and its usage log."""

import os
from pathlib import Path

import click

from ygg.cli import options, output
from ygg.cli.loadout import (
    PLACE,
    figure_lines,
    file_argument,
    file_option,
    index_option,
    log_option,
    say_issues,
    say_rows,
    say_verdict,
    store_option,
)
from ygg.domain.jsontype import Json
from ygg.loadout import checks, edits, layers, model, postings
from ygg.loadout import usage as usage_log
from ygg.loadout.memories import FILE_NAME, USUAL_PLACES, MemoryFolder, default_store
from ygg.loadout.model import TIERS, LoadoutError
from ygg.loadout.refresh import open_store, publication

_index = click.argument("index", type=PLACE, default=layers.global_index)
_log = click.argument("log", type=PLACE, default=layers.usage_log)


@click.group()
def memories() -> None:
    """Look at a MEMORY.md and its topic files. These commands write nothing."""


@memories.command("index")
@file_argument
@options.flag("--lazy", help="Mark the index as lazyLoad.")
@options.json_option
def store_index(file: Path | None, lazy: bool, as_json: bool) -> None:
    """Show the index that a store gives."""
    store = MemoryFolder(file)
    built = store.index() | ({"lazyLoad": True} if lazy else {})
    if as_json:
        issues = [issue.as_json() for issue in checks.of_index(built)]
        output.say_json({"index": built, "issues": issues, "missingFiles": store.missing})
        return
    columns = {"id": "id", "tier": "priority", "tokens": "tokens_est", "keywords": "keywords"}
    say_rows(store.records, columns, "It has no entries.")
    say_issues(store.issues(), to_stderr=True)


@memories.command("validate")
@file_argument
@options.json_option
def validate_store(file: Path | None, as_json: bool) -> None:
    """Find missing files, orphans and faulty entries."""
    store = MemoryFolder(file)
    say_verdict(store.issues(), store.file, as_json)


@memories.command()
@file_argument
@options.json_option
def stats(file: Path | None, as_json: bool) -> None:
    """Show what a store costs, and what loading on demand saves."""
    found = MemoryFolder(file).stats()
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
    if path:
        places = {"given path": path / FILE_NAME if path.is_dir() else path}
    else:
        places = {name: Path(name) for name in USUAL_PLACES}
        default = default_store() / FILE_NAME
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
    opened = open_store(store or default_store())
    dest = Path(os.path.abspath(dest or layers.global_index()))
    dest = dest / model.INDEX_NAME if dest.is_dir() else dest
    say_issues(opened.issues(), to_stderr=True)
    with edits.write_lock(skip=dry_run):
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


@options.command()
@_index
def validate(index: Path, as_json: bool) -> None:
    """Check an index file. The default is the global one."""
    say_verdict(checks.of_index(model.read_json(index)), index, as_json)


@options.command()
@_log
def usage(log: Path, as_json: bool) -> None:
    """Count each entry's loads in a usage log."""
    _say_usage(usage_log.by_entry(_events(log)), as_json)


@options.command()
@_index
@_log
def dead(index: Path, log: Path, as_json: bool) -> None:
    """List the domain entries that a log never names."""
    _say_dead(usage_log.dead(model.entries_at(index), _events(log)), as_json)


@options.command()
@_index
def overlaps(index: Path, as_json: bool) -> None:
    """List the keywords that several entries share."""
    rows = checks.overlaps(model.entries_at(index))
    say_rows(rows, {"keyword": "keyword", "entries": "entries"}, "No keyword is shared.", as_json)


@options.command()
@_index
@click.argument("log", type=PLACE, required=False)
def budget(index: Path, log: Path | None, as_json: bool) -> None:
    """Sum an index's tokens by tier."""
    figures = usage_log.budget(model.entries_at(index), _events(log) if log else [])
    if not log:
        figures["observedAvg"] = model.observed_in(model.read_index(index))
    output.report(figures, as_json, _budget_lines(figures))


@options.command()
@index_option
@log_option("--jsonl")
def report(index: Path, jsonl: Path, as_json: bool) -> None:
    """Show usage, dead entries, the budget and scores together."""
    found = usage_log.report(index, jsonl)
    if as_json:
        output.say_json(found)
    if not found["ok"]:
        raise LoadoutError(found["error"]["code"], found["error"]["message"], 2)
    if as_json:
        return
    skipped = output.count(found["skipped"], "unreadable line")
    output.say(f"{output.count(found['events'], 'event')} and {skipped} in {jsonl}\n\nUsage")
    _say_usage(found["usage"])
    output.say("\nNever loaded")
    _say_dead(found["dead"])
    output.say(f"\nBudget\n{_budget_lines(found['budget'])}")
    if bands := found["scoreDistribution"]:
        output.say("\nScores")
        output.say(figure_lines({band["label"]: band["count"] for band in bands if band["count"]}))


def _events(log: Path) -> list[Json]:
    events, skipped = usage_log.read(log)
    if not log.is_file():
        output.note(f"There is no log at {log}.")
    if skipped:
        output.note(f"Skipped {output.count(skipped, 'unreadable line')} of {log}.")
    return events


def _say_usage(rows: list[Json], as_json: bool = False) -> None:
    columns = {"id": "entryId", "loads": "loadCount", "tokens": "totalTokens"}
    columns |= {"last": "lastLoaded", "modes": "modes"}
    say_rows(rows, columns, "Nothing was loaded yet.", as_json)


def _say_dead(rows: list[Json], as_json: bool = False) -> None:
    say_rows(rows, {"id": "id", "tokens": "tokens"}, "Every domain entry has been loaded.", as_json)


def _budget_lines(found: Json) -> str:
    figures: dict[str, object] = {"total": f"{found['totalTokens']} tokens"}
    for tier in TIERS:
        entries = output.count(found[f"{tier}Entries"], "entry", "entries")
        figures[tier] = f"{found[f'{tier}Tokens']} tokens in {entries}"
    figures["domain average"] = found["avgDomainSize"]
    if found["observedAvg"] is not None:
        figures["observed average"] = found["observedAvg"]
    for size in ("largest", "smallest"):
        if entry := found[f"{size}Entry"]:
            figures[size] = f"{entry['id']} ({entry['tokens']})"
    return figure_lines(figures)
