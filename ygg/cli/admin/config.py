"""`ygg config`."""

import click

from ygg.cli import options, output
from ygg.cli.memories.editor import edited
from ygg.cli.yggdrasil_memory import OWNER_SETTINGS
from ygg.errors import YggError
from ygg.system import api_keys
from ygg.system.files import textfiles, userfiles
from ygg.system.home import Home
from ygg.system.settings import SETTINGS, Settings, parse_config

_RESTART_KEYS = ("port", "sync_port")
_verbose = options.flag("-v", "--verbose", help="Say what each setting does.")
_key = click.argument("key", shell_complete=options.completing(SETTINGS))


@click.group(invoke_without_command=True)
@_verbose
@options.json_option
@click.pass_context
def config(ctx: click.Context, verbose: bool, as_json: bool) -> None:
    """Show or change settings.

    `ygg config -v` says what each setting does. A setting can also be given as an environment
    variable, such as YGG_PORT for `port`. The variable then wins over the saved value.
    """
    if ctx.invoked_subcommand is None:
        ctx.invoke(list_settings, verbose=verbose, as_json=as_json)


@config.command("list")
@_verbose
@options.json_option
def list_settings(verbose: bool, as_json: bool) -> None:
    """List the settings, with keys masked."""
    settings, rows = Settings(Home()), []
    for key, setting in SETTINGS.items():
        value, origin = settings.lookup(key)
        rows.append([key, "********" if setting.secret and value else value, origin, setting.help])
    if as_json:
        output.say_json({key: value for key, value, *_ in rows})
    else:
        rows = [row for row in rows if row[0] not in OWNER_SETTINGS or row[2] != "default"]
        width = 4 if verbose else 3
        output.table(["setting", "value", "from", "meaning"][:width], [row[:width] for row in rows])


@config.command()
@_key
@options.json_option
def get(key: str, as_json: bool) -> None:
    """Print one setting."""
    value = Settings(Home())[key]
    output.report({key: value}, as_json, value)


@config.command("set")
@_key
@click.argument("value")
def set_setting(key: str, value: str) -> None:
    """Change a setting. `-` reads the value from standard input, which suits an API key."""
    settings = Settings(Home())
    settings.set(key, options.from_stdin(value))
    output.say(f"set {key}")
    if (origin := settings.lookup(key)[1]).startswith("YGG_"):
        output.note(f"{origin} is set in the environment, and wins over this.")
    secret = api_keys.KEY_OF.get(key)
    if secret and settings[secret] and not settings.api_key(secret, settings[key]):
        output.note(f"{secret} is another server's key, so it is not sent to this one.")
    if key in _RESTART_KEYS:
        output.note("A port that is open moves at the next `ygg restart`.")


@config.command()
@_key
def unset(key: str) -> None:
    """Return a setting to its default."""
    Settings(Home()).set(key, None)
    output.say(f"unset {key}")


@config.command()
def edit() -> None:
    """Open config.json in $EDITOR."""
    home = Home()
    seen = home.config.read_bytes() if home.config.exists() else None
    before = "{}" if seen is None else textfiles.well_formed(textfiles.decode_prose(seen))
    with edited(home, before.rstrip(), home.config.name) as text:
        parse_config(text, "the edited file")
        if not userfiles.replace(home.config, seen, text.encode() + b"\n"):
            raise YggError(f"{home.config} changed while you edited it, and was left alone")
    home.wake_daemon()
