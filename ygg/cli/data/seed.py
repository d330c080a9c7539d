"""Verbs that learn from transcripts, notes and instruction files."""

import functools
from collections.abc import Callable
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from ygg.cli import options, output
from ygg.cli.data import transfer
from ygg.client import Client
from ygg.errors import Refusal, YggError
from ygg.importers.report import DELETED_SINCE, KEPT_SINCE, LEFT_SINCE, REMOVED_ELSEWHERE, Report
from ygg.system.settings import DISTILLERS, Settings
from ygg.system.text import one_line

if TYPE_CHECKING:
    from ygg.importers.discover import Found
    from ygg.importers.seed import Seeding, SeedReport

_JOB = "seed"
_MODEL_OPTIONS = {
    "with": "distill_with",
    "model": "bg_model",
    "ollama_url": "distill_url",
    "timeout": "distill_timeout",
    "reasoning": "distill_reasoning",
}
_OF_A_SERVER = {"bg_model", "distill_url"}


def _learning(verb: options.Verb) -> options.Verb:
    """The options that both verbs have. Those of the model override the client's settings."""

    @options.flag("--dry-run", help="Only estimate. Needs no model.")
    @options.flag("--force", help="Also read what was distilled before.")
    @transfer.revive_option
    @options.flag("--verbose", "-v", help="Name everything that is left out.")
    @click.option(
        "--with",
        type=click.Choice(DISTILLERS),
        help="host: each transcript's own agent, on your quota. Default: the setting distill_with.",
    )
    @click.option("--model", help="Default: the setting bg_model.")
    @click.option(
        "--ollama-url", metavar="URL", help="Any server. Default: the setting distill_url."
    )
    @click.option(
        "--timeout", type=click.IntRange(1, 86400), metavar="SECONDS", help="For one answer."
    )
    @click.option(
        "--reasoning", type=click.Choice(["auto", "off", "on"]), help="Whether it may think first."
    )
    @options.json_option
    @options.with_client
    @functools.wraps(verb)
    def configured(client: Client, **arguments: Any) -> None:
        given = {key: arguments.pop(name) for name, key in _MODEL_OPTIONS.items()}
        overrides = {key: str(value) for key, value in given.items() if value}
        client.settings = Settings(client.home, overrides)
        if client.settings["distill_with"] != "server" and overrides.keys() & _OF_A_SERVER:
            raise Refusal(
                "--model and --ollama-url are for a server, so add --with server. "
                "A host's model is the setting distill_host_models"
            )
        verb(client, **arguments)

    return configured


@click.command()
@options.yes_option
@click.option("--schedule", metavar="HH:MM|off|status", help="Seed every day at that time.")
@_learning
def seed(client: Client, yes: bool, schedule: str | None, **how: bool) -> None:
    """Learn from the transcripts, notes and instruction files on this machine.

    It finds those of Claude Code, Codex, Gemini CLI, OpenCode and Obsidian. Only transcripts need
    a model. A run goes on where the last one stopped, and `ygg reset --source` undoes one.

    \b
      ygg seed --dry-run
      ygg seed --with host
      ygg seed --schedule 03:30
    """
    if schedule is not None:
        if how["force"] or how["revive"] or how["dry_run"]:
            raise Refusal("--schedule does not go with --force, --revive or --dry-run")
        _schedule(client, schedule.strip().lower(), how["as_json"])
        return
    from ygg.importers import discover

    ask = not (yes or how["as_json"]) and output.can_ask()
    _learn(client, discover.everywhere, ask=ask, yes=yes, **how)


@click.command()
@click.argument("given_source", metavar="PATH", required=False)
@click.option("--source", metavar="PATH", help="In place of the argument.")
@click.option("--project", help="Default: that of the transcript's directory.")
@options.flag("--yes", "-y", help="Do not ask before spending a host's quota.")
@_learning
def distill(
    client: Client, given_source: str | None, source: str | None, project: str | None, **how: bool
) -> None:
    """Learn from one transcript, note, text file or folder, as `ygg seed` does."""
    from ygg.domain import limits
    from ygg.importers import discover

    source = options.either("the path", given_source, source)
    if not source:
        raise click.UsageError("give the file or folder to learn from")
    if project is not None:
        limits.check_fields({"project": project})
    find = functools.partial(discover.under, transfer.existing(source, client))
    _learn(client, find, ask=False, source="distill", project=(project or "").strip(), **how)


def _learn(
    client: Client,
    find: Callable[[Report], "Found"],
    *,
    ask: bool,
    yes: bool,
    dry_run: bool,
    verbose: bool,
    as_json: bool,
    **chosen: Any,
) -> None:
    from ygg.importers.seed import Choices, Seeding, SeedReport

    def confirm() -> None:
        estimate = _estimate(seeding)
        if ask:
            planned = seeding.preview()
            if estimate or planned.added or planned.updated or planned.archived or planned.restored:
                _show(found, planned, estimate, dry_run=True, verbose=False)
                if not click.confirm("Go on?", default=True, err=True):
                    raise Refusal("nothing was saved. `ygg distill PATH` learns from one source")
        elif seeding.distillers.are_hosts and estimate:
            output.confirm(estimate, yes=yes)
            if yes:
                output.note(estimate)

    found = find(outcome := SeedReport())
    with client.in_process() as context:
        seeding = Seeding(context, found, Choices(**chosen), outcome)
        seeding.run(output.progress, confirm, dry_run=dry_run)
        estimate, chunks = _estimate(seeding), outcome.chunks
    if as_json:
        output.say_json({**asdict(outcome), "chunks": chunks, "dry_run": dry_run})
    else:
        _show(found, outcome, estimate, dry_run=dry_run, verbose=verbose)
    has_no_model = outcome.error or (outcome.unserved and not dry_run)
    if has_no_model and not outcome.distilled and client.settings["chats"] != "on":
        output.note("`ygg chats on` makes these conversations searchable, with no model.")
    if outcome.error:
        left = output.count(chunks - outcome.distilled, "chunk")
        raise YggError(f"{outcome.error}\n  What was done is saved. Run it again for {left} more.")
    if outcome.unserved and not (chunks or dry_run):
        raise YggError("no transcript was distilled, since no host's command is here for them")
    if outcome.unreadable:
        raise YggError(f"{output.count(outcome.unreadable, 'part')} could not be learned from")


def _estimate(seeding: "Seeding") -> str:
    """How much would go where. Empty if nothing would."""

    def size(chunks: int, tokens: int) -> str:
        return f"{output.count(chunks, 'chunk')}, about {tokens:,} tokens,"

    distillers = seeding.distillers
    if not (waiting := [tally for tally in seeding.outcome.sources if tally.chunks]):
        return ""
    if not distillers.are_hosts:
        tokens = sum(tally.tokens for tally in waiting)
        return f"{size(seeding.outcome.chunks, tokens)} would go to {distillers.server()}"
    lines = [
        f"{size(tally.chunks, tally.tokens)} from {tally.source} would go to {tally.goes_to}"
        for tally in waiting
    ]
    left = f"distill_daily_calls leaves {distillers.calls_left()} for today"
    return "\n".join([*lines, f"Each chunk is one call on your quota there; {left}."])


def _show(
    found: "Found", outcome: "SeedReport", estimate: str, *, dry_run: bool, verbose: bool
) -> None:
    from ygg.store.placing.model_rules import why_skipped

    if not (found.notes or found.transcripts):
        output.say("found no transcripts, notes or instruction files. `ygg distill PATH` takes any")
    for tally in outcome.sources:
        parts = (
            [f"{'would add' if dry_run else 'added'} {tally.added}"]
            if tally.files or not dry_run
            else []
        )
        if tally.transcripts:
            fresh = tally.transcripts - tally.unchanged
            parts.append(
                f"{fresh} of {output.count(tally.transcripts, 'transcript')} with new turns"
            )
        output.say(f"{tally.source}: {', '.join(parts)}")
        for notes in found.notes if dry_run or verbose else ():
            if tally.source in (f"seed:{notes.label}", "distill"):
                output.say(f"  {one_line(str(notes.path))}")
    if outcome.updated or outcome.archived or outcome.restored or (outcome.sources and not dry_run):
        output.say(f"in all: {transfer.summarise(outcome, dry_run=dry_run)}")
    if dry_run and estimate:
        output.say(estimate)
    failures = [
        each
        for each in outcome.skipped
        if each["unreadable"] or each["reason"] in (KEPT_SINCE, REMOVED_ELSEWHERE)
    ]
    transfer.show_skipped(outcome.skipped if verbose else failures)
    transfer.show_kept_local(outcome)
    for space, count in outcome.withheld.items():
        output.note(f"Skipped {output.count(count, 'transcript')}: {why_skipped(space)}.")
    for host, count in outcome.unserved.items():
        skipped = f"Skipped {output.count(count, 'transcript')} ({host})"
        output.note(f"{skipped}: no command for it is here. --with can name another host.")
    is_kept_back = outcome.withheld or outcome.unserved
    if left := sum(each["reason"] == LEFT_SINCE for each in outcome.skipped):
        output.note(f"{left} from a space that you left stayed out. --revive takes them in.")
    if deleted := sum(each["reason"] == DELETED_SINCE for each in outcome.skipped):
        output.note(f"{deleted} that you deleted stayed out. --revive brings them back.")
    elif found.transcripts and not (estimate or outcome.added or is_kept_back or left):
        output.note("No turn is new. --force reads all again; after a reset, use --revive.")
    if not dry_run and (sources := [tally.source for tally in outcome.sources if tally.added]):
        output.note(f"To undo a source: ygg reset --source {sources[0]}")


def _schedule(client: Client, when: str, as_json: bool) -> None:
    from ygg.setup import schedule

    if when == "off":
        was = schedule.remove(_JOB, client.home)
        said = "the daily seed is off" if was else "no daily seed was scheduled"
        output.report({"scheduled": False}, as_json, said)
        return
    if when == "status":
        status = schedule.status(_JOB, client.home)
    else:
        status = schedule.set_daily(
            _JOB, when, ["seed", "--yes", *_kept_options(client)], client.home
        )
    if status is None:
        output.report({"scheduled": False}, as_json, "no daily seed is scheduled")
        return
    last = f"last run {output.when(status['last_run'])}"
    last += f", exit {status['last_exit']}" if status["last_exit"] is not None else ""
    said = f"seeding daily at {status['at']} through {status['manager']}; {last}"
    output.report({"scheduled": True, **status}, as_json, said)
    if not status["enabled"]:
        raise YggError(f"the job is not active. Run `ygg seed --schedule {status['at']}` again")


def _kept_options(client: Client) -> list[str]:
    """The job sees neither this command's options nor this shell's variables."""
    kept = []
    for name, key in _MODEL_OPTIONS.items():
        value, origin = client.settings.lookup(key)
        if origin not in ("config", "default"):
            kept += [f"--{name.replace('_', '-')}", value]
    given = click.get_current_context().params
    for name in ("user_id", "namespace"):
        if given[name]:
            kept += [f"--{name.replace('_', '-')}", given[name]]
    return kept
