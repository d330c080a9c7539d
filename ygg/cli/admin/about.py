"""Verbs about the program itself."""

import click
from click.shell_completion import get_completion_class

from ygg import __version__
from ygg.cli import options, output


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
@click.pass_context
def completion(ctx: click.Context, shell: str) -> None:
    """Print the script that completes verbs and options in your shell.

    \b
      echo 'eval "$(ygg completion bash)"' >> ~/.bashrc
      echo 'eval "$(ygg completion zsh)"' >> ~/.zshrc
      ygg completion fish > ~/.config/fish/completions/ygg.fish
    """
    kind = get_completion_class(shell)
    assert kind is not None
    click.echo(kind(ctx.find_root().command, {}, "ygg", "_YGG_COMPLETE").source())


@click.command("help")
@click.argument("verb", nargs=-1)
@click.pass_context
def help_verb(ctx: click.Context, verb: tuple[str, ...]) -> None:
    """Show the overview, or one verb's help."""
    ctx.find_root().command.main([*verb, "--help"], "ygg", standalone_mode=False)


@options.command()
def version(as_json: bool) -> None:
    """Print the version."""
    output.report({"version": __version__}, as_json, f"ygg {__version__}")
