"""`ygg remember`."""

import json
import shlex
from typing import Any

import click

from ygg.cli import options, output
from ygg.client import Client
from ygg.domain.shapes import TYPES
from ygg.errors import Refusal
from ygg.system.text import one_line


@options.client_command(cls=options.TextToSave)
@click.argument("words", metavar="[TEXT]", nargs=-1)
@click.option("--content", help="The text, in place of the argument.")
@click.option("--file", metavar="PATH", help="Read the text from a file.")
@click.option("--json-file", metavar="PATH", help="Save a JSON object as `key: value` lines.")
@options.type_option(f"One of {', '.join(TYPES)}, or your own.", default="memory")
@click.option(
    "--project", help="Default: the current folder's. `global` is for what holds in every project."
)
@click.option("--tag", "tags", multiple=True, help="Add a tag. Repeat for more.")
@click.option(
    "--subject",
    default="",
    help='A topic, such as "package manager". A newer memory on that topic replaces this one.',
)
@click.option(
    "--when", default="", help='The task in which it matters, such as "adding a money column".'
)
@click.option(
    "--about",
    "files",
    metavar="PATH",
    multiple=True,
    help="A file, folder or glob that it is about. Repeatable.",
)
@click.option(
    "--package",
    metavar="DIR",
    help="In a monorepo, the package that it is for, or . for all. Default: the current one.",
)
@options.flag("--pin", "pinned", help="Show it first when a conversation starts.")
@click.option("--source", default="ygg-cli", help="Where it comes from.")
@click.option("--confidence", type=float, help="From 0 to 1.")
@click.option("--solves", metavar="ID", help="The follow-up or problem that it solves.")
@click.option("--supersedes", metavar="ID", help="The memory that it replaces, which is archived.")
@click.option("--contradicts", metavar="ID", help="A memory that it disagrees with.")
@options.allow_secret_option
def remember(
    client: Client,
    words: tuple[str, ...],
    content: str | None,
    file: str | None,
    json_file: str | None,
    as_json: bool,
    **fields: Any,
) -> None:
    """Save a decision, lesson or fact.

    Write it so that it makes sense a month from now, with the reason. `-` reads standard input.
    Saving the same text twice makes one memory. If the output is piped, it is JSON.

    \b
      ygg remember "Refresh the token before opening the socket" --type lesson
      ygg remember "I prefer tabs" --project global --type convention
      git log -1 --format=%B | ygg remember - --type decision --tag release
    """
    text = options.either(
        "the text",
        options.text_of("the text", words, content),
        None if file is None else options.read_input(file),
        None if json_file is None else _as_lines(json_file),
    )
    if text is None:
        raise click.UsageError("give the text to save")
    saved = client.remember(text, **fields)
    if as_json or not output.is_terminal():
        output.say_json(saved)
    else:
        verb = "saved" if saved["event"] == "ADD" else "already saved as"
        output.say(f"{verb} {saved['id']} in {one_line(saved['project'])}")
    if "note" in saved:
        output.note(saved["note"])
    if older := saved.get("replaces"):
        output.note(f"It replaces {', '.join(older)}, of the same subject.")
    if error := saved.get("error"):
        output.note(f"Its cue has the failure that came just before: {one_line(error)}")
    for other in saved.get("similar", []):
        what = "may replace" if "replaced" in other else "similar"
        output.note(f"{what}: {other['id']}  {one_line(other['content'], 100)}")
    if similar := saved.get("similar"):
        output.note(
            f"If the new one replaces it: ygg supersede {similar[0]['id']} --by {saved['id']}"
        )
    if missing := saved.get("missing_files"):
        output.note(
            f"Not in this checkout: {output.some_of(missing)}. `ygg edit --about` mends a slip."
        )
    if near := saved.get("near_project"):
        output.note(
            f"This starts a new project, and there is also {one_line(near)!r}. If the two are one: "
            + one_line(shlex.join(["ygg", "project", "merge", saved["project"], near]))
        )


def _as_lines(path: str) -> str:
    try:
        parsed = json.loads(options.read_input(path))
    except (ValueError, RecursionError) as error:
        raise Refusal(f"{path} is not valid JSON: {error}") from None
    if not isinstance(parsed, dict):
        raise Refusal(f"{path} must hold one JSON object")
    return "\n".join(
        f"{key}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
        for key, value in parsed.items()
    )
