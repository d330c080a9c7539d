"""Options and argument handling that many verbs share."""

import functools
import time
from collections.abc import Callable, Collection
from typing import Any

import click

from ygg.client import Client
from ygg.domain.shapes import TYPES
from ygg.system import caller
from ygg.system.files import textfiles
from ygg.system.thin_client import MAX_INPUT_BYTES

Verb = Callable[..., None]


flag = functools.partial(click.option, is_flag=True)
ignored_flag = functools.partial(flag, hidden=True, expose_value=False)
with_default = functools.partial(click.option, show_default=True)

json_option = flag("--json", "as_json", help="Print JSON.")
yes_option = flag("--yes", "-y", help="Do not ask.")
project_option = click.option("--project", help="Default: the current folder's project.")
project_filter = click.option("--project", help="Only this project. Default: all.")
space_filter = click.option("--space", help="Only this space.")
tag_filter = click.option("--tag", help="Only memories with this tag.")
subject_filter = click.option(
    "--subject", help="Only memories on this subject, or under this key of an agent framework."
)
allow_secret_option = flag("--allow-secret", help="Save it even if it looks like a credential.")


def command(name: str | None = None, **settings: Any) -> Callable[[Verb], click.Command]:
    """A command whose last option is --json."""
    return lambda verb: json_option(click.command(name, **settings)(verb))


def client_command(name: str | None = None, **settings: Any) -> Callable[[Verb], click.Command]:
    """Such a command, which is passed a Client first."""
    return lambda verb: command(name, **settings)(with_client(verb))


def stacked(*decorators: Callable[[Verb], Verb]) -> Callable[[Verb], Verb]:
    """Several options as one decorator, in the order of the help."""
    return lambda verb: functools.reduce(lambda inner, add: add(inner), reversed(decorators), verb)


def completing(names: Collection[str]) -> Callable[..., list[str]]:
    return lambda _context, _parameter, start: [name for name in names if name.startswith(start)]


def type_option(
    help: str = "Only memories of this type.", default: str | None = None
) -> Callable[[Verb], Verb]:
    return click.option("--type", default=default, help=help, shell_complete=completing(TYPES))


def time_option(name: str, help: str) -> Callable[[Verb], Verb]:
    """`--since` or `--until`, as Unix seconds. A day counts whole in both."""

    def parse(_context: object, _option: object, text: str | None) -> float | None:
        if text is None:
            return None
        from ygg.domain import times

        found = times.span(text, time.time())
        return found.end if name == "--until" else found.start

    return click.option(name, metavar="TIME", callback=parse, help=help)


written_filters = stacked(
    time_option("--since", "Written since today, yesterday, a weekday, 3d, 2w or an ISO date."),
    time_option("--until", "Written up to such a time. A day is included in full."),
    click.option("--by", type=click.Choice(["person", "agent", "import"]), help="Who wrote it."),
    click.option("--chat", metavar="ID", help="Only what the agent of this chat wrote."),
)


def with_client(verb: Verb) -> Verb:
    """Adds the owner options, and passes a Client first."""

    @click.option("--namespace", hidden=True)
    @click.option("--user-id", hidden=True)
    @functools.wraps(verb)
    def connected(namespace: str | None, user_id: str | None, **arguments: Any) -> None:
        verb(Client(user_id=user_id, namespace=namespace), **arguments)

    return connected


def with_id(verb: Verb, what: str = "memory", lister: str = "ygg list") -> Verb:
    """Takes the id as an argument or as --id."""

    @click.argument("given_id", metavar="ID", required=False)
    @click.option("--id", "flag_id", hidden=True)
    @functools.wraps(verb)
    def identified(
        *leading: Any, given_id: str | None, flag_id: str | None, **arguments: Any
    ) -> None:
        chosen = either("the id", given_id, flag_id)
        if chosen is None:
            raise click.UsageError(f"give the {what}'s id; `{lister}` shows ids")
        verb(*leading, id=from_stdin(chosen), **arguments)

    return identified


with_chat_id = functools.partial(with_id, what="chat", lister="ygg chats list")


def either(what: str, *given: str | None) -> str | None:
    """The one value that was given, of several ways to give it."""
    present = [value for value in given if value is not None]
    if len(present) > 1:
        raise click.UsageError(f"{what} was given twice")
    return present[0] if present else None


def text_of(what: str, words: tuple[str, ...], option: str | None) -> str | None:
    text = either(what, " ".join(words) if words else None, option)
    return None if text is None else from_stdin(text)


def from_stdin(text: str) -> str:
    return read_input(text) if text == "-" else text


def read_input(path: str) -> str:
    if path != "-":
        caller.needs_own_process()  # The daemon may read files that its caller may not.
    detect = textfiles.encoding_of if path == "-" else textfiles.encoding_of_prose
    return textfiles.read_text(path, MAX_INPUT_BYTES, detect).strip("\n")


class FreeText(click.Command):
    """Takes words such as `--no-cache` as text, unless they look like a mistyped option."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        takes_value = {
            name: not option.is_flag
            for option in self.get_params(ctx)
            if isinstance(option, click.Option)
            for name in option.opts + option.secondary_opts
        }
        options: list[str] = []
        words: list[str] = []
        remaining = iter(args)
        for argument in remaining:
            name, equals, _ = argument.partition("=")
            if argument == "--":
                words += remaining
            elif name in takes_value:
                options.append(argument)
                if takes_value[name] and not equals:
                    value = next(remaining, None)
                    if value is None:
                        return super().parse_args(ctx, options)
                    options.append(value)
            else:
                is_option = self.is_mistyped(argument, list(takes_value))
                (options if is_option else words).append(argument)
        return super().parse_args(ctx, [*options, "--", *words] if words else options)

    def is_mistyped(self, word: str, options: list[str]) -> bool:
        if not word.startswith("--") or " " in word:
            return False
        import difflib

        return bool(
            difflib.get_close_matches(
                word.partition("=")[0], [*options, "--project"], n=1, cutoff=0.8
            )
        )


class TextToSave(FreeText):
    """Stricter: an unknown option must never end up inside a memory."""

    def is_mistyped(self, word: str, options: list[str]) -> bool:
        return word.startswith("-") and word.lstrip("-")[:1].isalpha() and len(word.split()) == 1
