"""`ygg loadout rules`."""

import os
from pathlib import Path
from typing import Any

import click

from ygg.cli import options, output
from ygg.cli.loadout import figure_lines, file_argument, file_option, folder_option, say_verdict
from ygg.loadout import edits, layers, model
from ygg.loadout.model import LoadoutError
from ygg.loadout.rules import folders
from ygg.loadout.rules.proposals import SAFETY_RULE, Proposal, analyse
from ygg.loadout.rules.split import Split, plan_split
from ygg.loadout.rules.undo import plan_undo

_rules_dir = folder_option(
    "--rules-dir",
    help="The rule files' folder, from the repository's root. Default: .claude/loadout.",
)
_signals = file_option("--signals", help="Instead of .claude/signals.json.")
_analysing = options.stacked(file_argument, _rules_dir, _signals, options.json_option)


@click.group()
def rules() -> None:
    """Split CLAUDE.md or AGENTS.md into rule files."""


@rules.command()
@_analysing
def analyze(as_json: bool, **places: Any) -> None:
    """Show which sections would move, and why the others stay."""
    (analysis,) = analyse(**places)
    if as_json:
        output.say_json(analysis.as_json())
        return
    fates = {section: f"stays: {reason}" for section, reason in analysis.staying.items()}
    fates |= {each.section: f"moves to {each.path}" for each in analysis.proposals}
    rows = [[each.title, each.lines, each.tokens, fates[each]] for each in analysis.sections]
    output.table(["section", "lines", "tokens", "in a split"], rows)


@rules.command()
@_analysing
def stats(as_json: bool, **places: Any) -> None:
    """Show how many tokens a split would move."""
    found = analyse(**places)[0].stats()
    figures = {
        "file": f"{found['file']}: {found['totalLines']} lines, {found['totalTokens']} tokens",
        "sections": f"{found['sections']}, of which {found['proposedExtractions']} would move",
        "always loaded": f"{found['alwaysLoadedTokens']} tokens, and the table of rule files",
        "on demand": f"{found['onDemandTokens']} tokens ({found['savingsPercent']}%)",
    }
    output.report(found, as_json, figure_lines(figures))


@rules.command()
@_rules_dir
@options.flag("--lazy", help="Look only in .claude/loadout, not in .claude/rules.")
@folder_option("--repo-root", help="Instead of the current repository.")
@options.json_option
def validate(rules_dir: Path | None, lazy: bool, repo_root: Path | None, as_json: bool) -> None:
    """Check that the rule files and their index agree."""
    root = Path(os.path.abspath(repo_root)) if repo_root else folders.nearest_root()
    found = [] if rules_dir or lazy else folders.indexed_folders(root)
    checked = found or [root / (rules_dir or layers.LAZY_FOLDER)]
    issues = [issue for folder in checked for issue in folders.issues_of(root, folder)]
    say_verdict(issues, " with ".join(map(str, checked)), as_json)


@rules.command()
@file_argument
@options.flag("-y", "--yes", help="Move every proposed section without asking.")
@options.flag("--dry-run", help="Say what would happen, and write nothing.")
@options.flag("--undo", help="Take back the last split, keeping later edits.")
@options.ignored_flag("--lazy")  # loadout-os needs it for what is the default here.
@_rules_dir
@_signals
@options.flag("--memory", help="Split the repository's MEMORY.md too.")
def split(file: Path | None, yes: bool, dry_run: bool, undo: bool, **places: Any) -> None:
    """Move long sections into rule files, and leave a table of them.

    Safety rules stay. No line is lost and no file is overwritten. FILE defaults to
    .claude/CLAUDE.md, CLAUDE.md, AGENTS.md or GEMINI.md.
    """
    if undo:
        _undo(file, dry_run)
        return
    analyses = analyse(file, **places)
    folder = analyses[0].folder
    choices = []
    for analysis in analyses:
        for section, reason in analysis.staying.items():
            if reason == SAFETY_RULE:
                output.say(f"keep  {section.title}: it holds {reason}")
        if chosen := [each for each in analysis.proposals if _accepts(each, yes or dry_run)]:
            choices.append((analysis, chosen))
    if not choices:
        output.say(f"Nothing to move: {analyses[0].file} stays as it is.")
        return
    with edits.write_lock(skip=dry_run):
        planned = plan_split(choices, folder)
        if not dry_run:
            edits.apply(planned.edits)
    _say_outcome(planned, folder, dry_run)


def _accepts(proposal: Proposal, unasked: bool) -> bool:
    section = proposal.section
    output.say(f"move  {section.title} ({section.tokens} tokens) → {proposal.path}")
    if unasked:
        return True
    if not os.environ.get("YGG_NONINTERACTIVE"):
        try:
            return click.confirm("      Move it?", default=True, err=True)
        except click.Abort:
            click.echo(err=True)
    raise LoadoutError("NOT_CONFIRMED", "no answer came, so nothing was written. Add --yes")


def _say_outcome(planned: Split, folder: folders.RulesFolder, dry_run: bool) -> None:
    before, after = planned.tokens_before, planned.tokens_after
    percent = model.rounded(100 * (before - after), before)
    saving = f"saves {before - after} ({percent}%)" if after < before else "saves nothing"
    output.say(f"Always loaded: {before} → {after} tokens, which {saving}.")
    if folder.loads_at_start:
        output.note(
            f"But Claude Code loads all of {layers.EAGER_FOLDER} at start, so there it saves "
            "nothing. The default folder loads on demand."
        )
    elif folder.path != folder.root / layers.LAZY_FOLDER:
        output.note(f"For the hook to read it, set AI_LOADOUT_SESSION to {folder.index}.")
    if dry_run:
        output.say("Dry run: nothing was written.")
    else:
        copies = " and ".join(map(str, planned.backups))
        output.say(
            f"The text as it was is in {copies}. `ygg loadout rules split --undo` goes back."
        )


def _undo(file: Path | None, dry_run: bool) -> None:
    file = Path(os.path.abspath(file)) if file else None
    with edits.write_lock(skip=dry_run):
        planned = plan_undo(folders.root_of(file) if file else folders.nearest_root(), file)
        if not dry_run:
            edits.apply(planned.edits)
    for each in planned.restored:
        output.say(f"{'would restore' if dry_run else 'restored'} {each}")
    for each in planned.merged:
        output.say(
            f"{'would put' if dry_run else 'put'} the rule files' text back into {each}, in place "
            "of the table, since it or they were edited after the split"
        )
