"""What the loadout commands share: their errors, options and ways of printing."""

import functools
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from ygg.cli import output
from ygg.cli.options import Verb, json_option
from ygg.domain.jsontype import Json
from ygg.errors import YggError, explain
from ygg.loadout import checks, layers
from ygg.loadout.model import LoadoutError


class _Place(click.Path):
    def convert(self, value: Any, param: Any, ctx: Any) -> Path:
        return Path(value).expanduser()


PLACE = _Place()
file_option = functools.partial(click.option, type=PLACE, metavar="FILE")
folder_option = functools.partial(click.option, type=PLACE, metavar="DIR")
index_option = click.option(
    "--index", type=PLACE, default=layers.global_index, help="Instead of the global index."
)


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


class Coded(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _coded_errors():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _coded_errors():
            return super().invoke(ctx)


def with_layers(verb: Verb) -> Verb:
    """Adds --json and the four layer options, and passes a Resolution first."""

    @json_option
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


def say_rows(rows: Sequence[Json], columns: dict[str, str], if_none: str) -> None:
    """`columns` gives each heading its field."""

    def cell(value: object) -> object:
        return ", ".join(value) if isinstance(value, list) else value

    if rows:
        output.table(list(columns), [[cell(row[key]) for key in columns.values()] for row in rows])
    else:
        output.note(if_none)


def figure_lines(figures: Mapping[str, object]) -> str:
    width = max(map(len, figures))
    return "\n".join(f"{label:<{width}}  {figure}" for label, figure in figures.items())
