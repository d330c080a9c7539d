"""Verbs that move memories into and out of files."""

import os
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from ygg.cli import options, output
from ygg.client import Client
from ygg.errors import Refusal, YggError
from ygg.importers.report import Report
from ygg.system.files import textfiles
from ygg.system.text import one_line

FORMATS = (
    "ygg jsonl yggdrasil mcp-memory basic-memory obsidian claude-auto-memory claude-mem engram "
    "mem0 openmemory mcp-memory-service cursor"
).split()
_SHOWN_PER_REASON = 20
_NOTHING = "found nothing to add"

revive_option = options.flag(
    "--revive", help="Also bring back what was deleted since, under new ids."
)


@options.client_command()
@click.option("--out", metavar="FILE", help="Default: standard output.")
@options.space_filter
@options.flag("--unsent", help="With --space: only what its repository lacks, and no chats.")
@options.flag("--force", help="Replace FILE even if it holds what this export lacks.")
def export(
    client: Client, out: str | None, space: str | None, unsent: bool, force: bool, as_json: bool
) -> None:
    """Write a backup: every change, as JSON Lines.

    It holds history, relations, deletes, spaces, chats and what is local, and no keys or peers. A
    later delete does not reach into a backup.

    \b
      ygg export --out ygg-backup.jsonl
      ygg import ygg-backup.jsonl
    """
    if out is None or out == "-":
        from ygg.operations.maintenance import backups

        with client.in_process() as context:
            backups.export_stream(context, sys.stdout.buffer, space, unsent=unsent)
        return
    done = client.export(out, space=space, force=force, unsent=unsent)
    output.report(
        done, as_json, f"wrote {output.count(done['changes'], 'change')} to {done['path']}"
    )


@options.client_command("import")
@click.argument("given_path", metavar="PATH", required=False)
@click.option("--path", help="In place of the argument.")
@click.option(
    "--from",
    "kind",
    type=click.Choice(FORMATS),
    metavar="FORMAT",
    help=f"Default: detected. One of {', '.join(FORMATS)}.",
)
@options.with_default(
    "--project", default="imported", help="The project for records that name none."
)
@revive_option
@options.allow_secret_option
@options.flag("--dry-run", help="Only report what would happen.")
def import_file(
    client: Client,
    given_path: str | None,
    path: str | None,
    kind: str | None,
    project: str,
    allow_secret: bool,
    as_json: bool,
    **how: bool,
) -> None:
    """Add memories from an export, another tool's store, or a folder of notes.

    The source is never changed, and you can import it again. That adds what is new in the source,
    and archives the notes that were removed from it. What you have deleted in ygg stays deleted.

    \b
      ygg import ~/.yggdrasil/data/memory.sqlite
      ygg import ~/notes --project notes --dry-run
    """
    from ygg.domain import limits
    from ygg.importers import formats
    from ygg.operations.restore.restore import import_backup

    path = options.either("the path", given_path, path)
    if not path:
        raise click.UsageError("give the file or folder to import")
    limits.check_fields({"project": project})
    with _as_file(path, client) as source:
        kind = kind or formats.detect(source, "standard input" if path == "-" else path)
        if kind == "transcript":
            raise Refusal(f"{path} is a transcript. `ygg distill --source` learns from those")
        with client.in_process() as context, output.progress("Importing") as progress:
            if kind == "ygg":
                report = import_backup(context, source, progress, **how)
            else:
                report = formats.load(
                    context, kind, source, project, progress, allow_secret=allow_secret, **how
                )
    for skipped in report.skipped:
        skipped["file"] = path if skipped["file"] == str(source) else skipped["file"]
    summary = f"{kind}: {summarise(report, dry_run=how['dry_run'])}"
    result, chats = {"format": kind, **asdict(report)}, getattr(report, "chats", Report())
    if chats == Report():
        result.pop("chats", None)
    else:
        memories = "" if summary.endswith(_NOTHING) else f"{summary}\n"
        summary = f"{memories}chats: {summarise(chats, dry_run=how['dry_run'])}"
    output.report(result, as_json, summary)
    if not as_json:
        show_skipped(report.skipped + chats.skipped)
        show_kept_local(report)
    if report.unreadable:
        raise YggError(f"{output.count(report.unreadable, 'record')} could not be imported")


def summarise(report: Report, *, dry_run: bool) -> str:
    counts = {
        "would add" if dry_run else "added": report.added,
        "would update" if dry_run else "updated": report.updated or None,
        "would delete" if dry_run else "deleted": report.deleted or None,
        "would archive" if dry_run else "archived": report.archived or None,
        "would restore" if dry_run else "restored": report.restored or None,
        "already here": report.duplicates,
        "skipped": len(report.skipped),
    }
    if not any(counts.values()):
        return _NOTHING
    return ", ".join(f"{name} {count}" for name, count in counts.items() if count is not None)


def show_skipped(skipped: list[dict[str, Any]]) -> None:
    shown: Counter[str] = Counter()
    for each in skipped:
        shown[each["reason"]] += 1
        if shown[each["reason"]] <= _SHOWN_PER_REASON:
            place = ":".join(str(each[part]) for part in ("file", "line") if each.get(part))
            row = " ".join(str(each[part]) for part in ("table", "id") if part in each)
            output.note(f"{one_line(f'{place} {row}')}: {each['reason']}")
    for reason, count in shown.items():
        if count > _SHOWN_PER_REASON:
            output.note(f"and {count - _SHOWN_PER_REASON} more, which --json lists: {reason}")


def show_kept_local(report: Report) -> None:
    for reason, count in Counter(each["reason"] for each in report.kept_local).items():
        output.note(f"Only on this machine: {output.count(count, 'record')}, because {reason}.")
    if report.kept_local:
        output.note(
            "`ygg list --space local` shows them, and `ygg edit ID --project PROJECT --space SPACE`"
            " moves one."
        )


def existing(path: str, client: Client) -> Path:
    """A readable path. Our database is refused: closing a handle on it drops our locks."""
    from ygg.store.store import chats_path_of

    source = Path(os.path.abspath(os.path.expanduser(path)))
    if not os.path.exists(source):
        raise Refusal(f"cannot read {path}: there is no such file or folder")
    if not os.access(source, os.R_OK):
        raise Refusal(f"cannot read {path}: permission denied")
    own = client.home.database, chats_path_of(client.home.database)
    if any(each.exists() and source.samefile(each) for each in own):
        raise Refusal(f"{path} is this machine's own store, so its memories are already here")
    return source


@contextmanager
def _as_file(path: str, client: Client) -> Iterator[Path]:
    """Readers look at a source more than once, so a pipe is saved first."""
    if path != "-" and ((source := existing(path, client)).is_file() or source.is_dir()):
        yield source
        return
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "input")
        with textfiles.open_input(path) as pipe, copy.open("wb") as file:
            shutil.copyfileobj(pipe, file)
        yield copy
