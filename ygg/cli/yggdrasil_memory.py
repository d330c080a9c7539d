"""The verbs, flags and settings that only users of yggdrasil-memory type. No help lists them."""

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import click

from ygg.cli import output

_ALIASES = {"ensure": "start", "wizard": "setup", "hw": "recommend"}
VERBS = (*_ALIASES, "migrate")
OWNER_SETTINGS = ("user_id", "namespace")

_hidden = partial(click.Option, hidden=True)
_ignored = partial(_hidden, expose_value=False)
_SCOPE = _hidden(["--scope"], type=click.Choice(["project", "global"]))
_OPTIONS = {
    "remember": [_ignored(["--extract"], is_flag=True), _SCOPE],
    "recall": [_ignored(["--rerank"], is_flag=True)],
    "search": [_ignored(["--rerank"], is_flag=True), _SCOPE],
    "bootstrap": [_ignored(["--scope"])],
    "materialize": [_ignored(["--limit"], type=int)],
    "serve": [
        *(_hidden([f"--embed-{name}"]) for name in ("model", "url", "backend", "ttl", "api-key")),
        _hidden(["--embed-api-key-file"], envvar="YGG_EMBED_API_KEY_FILE"),
    ],
}


def extended(name: str, find: Callable[[str], click.Command]) -> click.Command:
    """The verb of that name with its old flags. `find` gives ygg's own verbs."""
    if name == "migrate":
        return _migrate
    command = copy.copy(find(_ALIASES.get(name, name)))
    command.name, command.params = name, [*command.params, *_OPTIONS.get(name, ())]
    if name == "config" and isinstance(command, click.Group):
        short = copy.copy(command.commands["list"])
        short.hidden = True
        command.commands = {**command.commands, "ls": short}
    if name == "serve":
        command.callback = partial(_with_key_file, command.callback)
    return command


def _with_key_file(serve: Any, embed_api_key_file: str | None, **arguments: Any) -> None:
    from ygg.system.files import textfiles

    if embed_api_key_file:
        arguments["embed_api_key"] = textfiles.read_text(embed_api_key_file).strip()
    serve(**arguments)


@click.command("migrate")
@click.option("--dry-run", is_flag=True, help="Leave the database as it is.")
def _migrate(dry_run: bool) -> None:
    """Bring the database's schema up to date, as every other verb does too."""
    from ygg.client import Client

    if not dry_run:
        with Client().in_process() as context:
            context.store.check_upgraded()
    done = "Nothing was changed" if dry_run else "The database is up to date"
    output.say(f"{done}. To take over yggdrasil-memory's store, use `ygg import`.")
