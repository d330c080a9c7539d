"""The root command, and the one place where errors become messages and exit codes."""

import importlib
import io
import os
import sys

import click

from ygg import __version__
from ygg.cli import output, yggdrasil_memory
from ygg.cli.verbs import MODULE_OF, TASKS
from ygg.errors import YggError, explain
from ygg.system import caller

_INTERRUPTED = 130


def _command(name: str) -> click.Command:
    found = vars(importlib.import_module(MODULE_OF[name])).values()
    return next(each for each in found if isinstance(each, click.Command) and each.name == name)


class Root(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(MODULE_OF)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        is_known = cmd_name in MODULE_OF or cmd_name in yggdrasil_memory.VERBS
        return yggdrasil_memory.extended(cmd_name, _command) if is_known else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if not (self.get_command(ctx, args[0]) or ctx.resilient_parsing):
            import difflib

            close = difflib.get_close_matches(args[0], MODULE_OF, n=1)
            hint = f". Did you mean {close[0]}?" if close else ""
            ctx.fail(f"there is no verb {args[0][:40]!r}{hint}")
        return super().resolve_command(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for task, group in TASKS.items():
            rows = [(verbs.names.split()[0], verbs.summary) for verbs in group if verbs.summary]
            if ctx.params.get("help_all"):
                names = [name for verbs in group for name in verbs.names.split()]
                rows = [(name, _command(name).get_short_help_str(200)) for name in names]
            if rows:
                with formatter.section(task):
                    formatter.write_dl([(name.ljust(8), summary) for name, summary in rows])
        formatter.write("\n`ygg VERB --help` explains a verb. `ygg --help-all` lists them all.\n")


@click.group(
    "ygg",
    cls=Root,
    invoke_without_command=True,
    subcommand_metavar="VERB [ARGS]...",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, "-V", "--version", message="ygg %(version)s")
@click.option("--help-all", is_flag=True)
@click.pass_context
def root(ctx: click.Context, help_all: bool) -> None:
    """One memory for every coding agent, on all of your machines, with no cloud.

    New here? Run `ygg install`. After that, `ygg status` names the next step.
    """
    if help_all or ctx.invoked_subcommand is None:
        click.echo(ctx.get_help())
        ctx.exit()


def run(arguments: list[str], stdin: bytes | None = None) -> int:
    """As this process's own command. `stdin` is its input, if that has been read already."""
    caller.INPUT.set(stdin)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    code = execute(arguments)
    try:
        sys.stdout.flush()
    except OSError as error:
        if not (code or isinstance(error, BrokenPipeError)):
            output.error(explain(error))
        # What is still buffered would fail again as Python exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return code or 1
    return code


def execute(arguments: list[str]) -> int:
    """Changes nothing of the process, so the daemon can run it too."""
    try:
        code = root.main(arguments, "ygg", standalone_mode=False, windows_expand_args=False)
        return code if isinstance(code, int) else 0
    except YggError as error:
        output.error(str(error))
        return error.exit_code
    except click.UsageError as error:
        verb = error.ctx.command_path if error.ctx else "ygg"
        output.error(f"{error.format_message()}\n  `{verb} --help` shows the usage.")
        return error.exit_code
    except click.ClickException as error:
        output.error(error.format_message())
        return error.exit_code
    except (click.Abort, KeyboardInterrupt):
        return _INTERRUPTED
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            output.error(explain(error))
        return 1
    except caller.Declined:
        raise
    except Exception as error:
        if caller.environ().get("YGG_DEBUG"):
            raise
        output.error(
            f"ygg failed with {type(error).__name__}. Run it with YGG_DEBUG=1 to see where"
        )
        return 1
