"""The commands that judge an index and its usage log."""

from pathlib import Path

import click

from ygg.cli import options, output
from ygg.cli.loadout.shared import (
    PLACE,
    figure_lines,
    index_option,
    say_rows,
    say_verdict,
)
from ygg.domain.jsontype import Json
from ygg.loadout import checks, layers, model, reports
from ygg.loadout import usage as usage_log
from ygg.loadout.model import TIERS, LoadoutError

_index = click.argument("index", type=PLACE, default=layers.global_index)
_log = click.argument("log", type=PLACE, default=layers.usage_log)


@options.command()
@_index
def validate(index: Path, as_json: bool) -> None:
    """Check an index file. The default is the global one."""
    say_verdict(checks.of_index(model.read_json(index)), index, as_json)


@options.command()
@_log
def usage(log: Path, as_json: bool) -> None:
    """Count each entry's loads in a usage log."""
    rows = reports.usage_of(_events(log))
    (output.say_json if as_json else _say_usage)(rows)


@options.command()
@_index
@_log
def dead(index: Path, log: Path, as_json: bool) -> None:
    """List the domain entries that a log never names."""
    rows = reports.dead(model.entries_at(index), _events(log))
    (output.say_json if as_json else _say_dead)(rows)


@options.command()
@_index
def overlaps(index: Path, as_json: bool) -> None:
    """List the keywords that several entries share."""
    rows = reports.overlaps(model.entries_at(index))
    if as_json:
        output.say_json(rows)
    else:
        say_rows(rows, {"keyword": "keyword", "entries": "entries"}, "No keyword is shared.")


@options.command()
@_index
@click.argument("log", type=PLACE, required=False)
def budget(index: Path, log: Path | None, as_json: bool) -> None:
    """Sum an index's tokens by tier."""
    figures = reports.budget(model.entries_at(index), _events(log) if log else [])
    if not log:
        figures["observedAvg"] = model.observed_in(model.read_index(index))
    output.report(figures, as_json, _budget_lines(figures))


@options.command()
@index_option
@click.option(
    "--jsonl", type=PLACE, default=layers.usage_log, help="Instead of the hook's usage log."
)
def report(index: Path, jsonl: Path, as_json: bool) -> None:
    """Show usage, dead entries, the budget and scores together."""
    found = reports.report(index, jsonl)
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


def _say_usage(rows: list[Json]) -> None:
    columns = {"id": "entryId", "loads": "loadCount", "tokens": "totalTokens"}
    say_rows(rows, columns | {"last": "lastLoaded", "modes": "modes"}, "Nothing was loaded yet.")


def _say_dead(rows: list[Json]) -> None:
    say_rows(rows, {"id": "id", "tokens": "tokens"}, "Every domain entry has been loaded.")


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
