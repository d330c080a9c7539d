"""`ygg loadout`, and the options and printing that its commands share.

Its exit codes and `[CODE] message` errors are those of loadout-os.
"""

import functools
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import click

from ygg.cli import output
from ygg.domain.jsontype import Json
from ygg.errors import YggError, explain
from ygg.loadout import checks, layers
from ygg.loadout.model import LoadoutError

_MODULE_OF = {
    **dict.fromkeys(("match", "show", "resolve", "explain"), "routing"),
    **dict.fromkeys(("memories", "refresh", "validate", "overlaps"), "indexes"),
    **dict.fromkeys(("usage", "dead", "budget", "report"), "indexes"),
    **dict.fromkeys(("doctor", "hook"), "health"),
    "rules": "rules",
}


class _Place(click.Path):
    def convert(self, value: Any, param: Any, ctx: Any) -> Path:
        return Path(value).expanduser()


PLACE = _Place()
file_option = functools.partial(click.option, type=PLACE, metavar="FILE")
folder_option = functools.partial(click.option, type=PLACE, metavar="DIR")
index_option = click.option(
    "--index", type=PLACE, default=layers.global_index, help="Instead of the global index."
)
log_option = functools.partial(
    click.option, type=PLACE, default=layers.usage_log, help="Instead of the hook's usage log."
)
store_option = folder_option(
    "--store",
    help="The folder of the MEMORY.md. Default: this project's, else Claude Code's for it.",
)
file_argument = click.argument("file", type=PLACE, required=False)


@contextmanager
def _coded_errors() -> Iterator[None]:
    try:
        yield
        return
    except click.exceptions.NoArgsIsHelpError as error:
        click.echo(error.format_message())
        raise click.exceptions.Exit(0) from None
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "ygg loadout"
        failure = LoadoutError("BAD_USAGE", f"{error.format_message()} See `{command} --help`")
    except LoadoutError as error:
        failure = error
    except YggError as error:
        failure = LoadoutError("FAILED", str(error))
    except BrokenPipeError:
        raise
    except OSError as error:
        failure = LoadoutError("IO_ERROR", explain(error))
    click.echo(output.style(f"[{failure.code}] {failure}", sys.stderr, fg="red"), err=True)
    raise click.exceptions.Exit(failure.exit_code)


class _Commands(click.Group):
    """A command's module loads only when it runs, so `match` and `show` stay quick to start."""

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in _MODULE_OF:
            return None
        command: click.Command = getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _coded_errors():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _coded_errors():
            return super().invoke(ctx)


# Empty commands give click the names to list and to suggest.
@click.group(cls=_Commands, commands=list(map(click.Command, _MODULE_OF)))
def loadout() -> None:
    """Load rules and memory topics only when the task needs them.

    A small index stays loaded, and the prompt hook points to the files that a prompt calls for.

    \b
    ygg loadout rules split      # move CLAUDE.md's long sections into rule files
    ygg loadout refresh          # index the topics of a MEMORY.md
    ygg loadout match "PROMPT"   # see what a prompt would load
    """


def say_issues(issues: Sequence[checks.Issue], *, to_stderr: bool = False) -> None:
    for issue in issues:
        hint = f"\n  {issue.where['hint']}" if "hint" in issue.where else ""
        line = f"{issue.severity} {issue.code}: {issue.message}{hint}"
        (output.note if to_stderr else output.say)(line)


def say_verdict(issues: Sequence[checks.Issue], what: object, as_json: bool) -> None:
    verdict = checks.verdict(issues)
    counts = [output.count(verdict[f"{kind}s"], kind) for kind in ("error", "warning")]
    if as_json:
        output.say_json(verdict)
    else:
        say_issues(issues)
    if not verdict["valid"]:
        raise LoadoutError("VALIDATION_FAILED", f"{what} has {' and '.join(counts)}")
    if not as_json:
        output.say(f"{what} is valid" + (f", with {counts[1]}" if issues else ""))


def say_rows(
    rows: Sequence[Json], columns: dict[str, str], if_none: str, as_json: bool = False
) -> None:
    """`columns` gives each heading its field."""

    def cell(value: object) -> object:
        return ", ".join(value) if isinstance(value, list) else value

    if as_json:
        output.say_json(rows)
    elif rows:
        output.table(list(columns), [[cell(row[key]) for key in columns.values()] for row in rows])
    else:
        output.note(if_none)


def figure_lines(figures: Mapping[str, object]) -> str:
    width = max(map(len, figures))
    return "\n".join(f"{label:<{width}}  {figure}" for label, figure in figures.items())
