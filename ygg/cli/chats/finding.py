"""The verbs that list, search and show chats."""

from collections.abc import Mapping
from typing import Any

import click

from ygg.cli import options, output
from ygg.client import Client
from ygg.domain.shapes import ListedChat
from ygg.errors import Refusal
from ygg.system.text import one_line

_TURNS_AROUND = 4
_LABELS = {
    "prompt": "asked",
    "answer": "said",
    "command": "ran",
    "edit": "edited",
    "todos": "to do",
}

_filters = options.stacked(
    options.project_filter,
    options.time_option("--since", "From today, yesterday, a weekday, 3d, 2w or an ISO date."),
    options.time_option("--until", "Up to such a time. A day is included in full."),
    click.option("--host", help="Only this agent's, such as claude or codex."),
    click.option("--machine", help="Only those held on this machine, as `ygg machines` names it."),
    click.option("--file", metavar="PATH", help="Only those that edited this file."),
)


@options.client_command("list")
@_filters
@options.with_default("--limit", type=click.IntRange(0), default=20, help="0 for all.")
def list_chats(client: Client, limit: int, as_json: bool, **filters: Any) -> None:
    """List chats, newest first.

    \b
      ygg chats list --since tuesday --until tuesday
      ygg chats list --file src/auth.py
    """
    found = client.chats(limit=limit and limit + 1, **filters)
    shown = found[: limit or None]
    if as_json:
        output.say_json(shown)
        return
    for each in shown:
        if output.is_terminal():  # A table would leave the task a few columns.
            _say_heading(each)
        else:
            cells = [each["id"], output.when(each["ended_at"]), each["project"], each["host"]]
            output.table([], [[*cells, each["machine"], each["title"]]])
    if not shown:
        _say_none(client)
    if len(found) > len(shown):
        output.note("There are more. `--limit 0` lists them all.")


@options.client_command(cls=options.FreeText)
@click.argument("words", metavar="QUERY", nargs=-1)
@click.option("--query", help="The query, in place of the argument.")
@_filters
@options.with_default("--limit", type=click.IntRange(1), default=5, help="At most this many.")
def search(
    client: Client, words: tuple[str, ...], query: str | None, as_json: bool, **filters: Any
) -> None:
    """Search the chats of all projects, the best first.

    Any text is a valid query: a few words, a pasted error or a whole bug report.
    """
    query = options.text_of("the query", words, query)
    if query is None:
        raise click.UsageError("give something to search for")
    found = client.search_chats(query, **filters)
    if as_json:
        output.say_json(found)
        return
    for each in found:
        _say_heading(each, f"turn {each['turn']}")
        for line in each["snippet"].splitlines():
            if line != each["title"]:
                output.say_styled("  > ", _highlighted(one_line(line), query))
        output.say()
    if not found:
        _say_none(client)
    elif output.is_terminal():
        best = f"ygg chats show {found[0]['id']} --around {found[0]['turn']}"
        output.say_styled(output.style(f"To read on: {best}", dim=True))


@options.client_command()
@options.with_chat_id
@click.option(
    "--around", type=click.IntRange(1), metavar="N", help="Only the turns near a hit's turn N."
)
def show(client: Client, id: str, around: int | None, as_json: bool) -> None:
    """Show a chat, turn by turn."""
    chat = client.show_chat(id)
    turns = [{"turn": number, **turn} for number, turn in enumerate(chat["turns"], 1)]
    if around and around > len(turns):
        raise Refusal(f"there is no turn {around}: the chat has {len(turns)}")
    shown = [each for each in turns if not around or abs(each["turn"] - around) <= _TURNS_AROUND]
    if as_json:
        output.say_json({**chat, "turn": around or 1, "turns": shown})
        return
    _say_heading(chat, chat["commit"][:10], chat["space"])
    for turn in shown:
        _say_turn(turn)
    if len(shown) < len(turns):
        output.note(f"These are turns {shown[0]['turn']} to {shown[-1]['turn']} of {len(turns)}.")


def _say_heading(chat: ListedChat, *more: str) -> None:
    where = [chat["project"], chat["branch"], f"{chat['host']} on {chat['machine']}"]
    facts = one_line(" · ".join(filter(None, [output.when(chat["ended_at"]), *where, *more])))
    output.say_styled(output.style(chat["id"], fg="cyan"), "  ", output.style(facts, dim=True))
    output.say_styled("  ", output.style(one_line(chat["title"]), bold=True))


def _say_turn(turn: Mapping[str, Any]) -> None:
    """Its text is indented, so that no line of it can pass for a turn."""
    label = f"{turn['turn']}. {'a subagent ' * turn['by_subagent']}{_LABELS[turn['kind']]}"
    label += f", {turn['outcome']}" if turn["outcome"] else ""
    colour = "red" if turn["outcome"] == "failed" else "green" if turn["kind"] == "prompt" else None
    at = f"  {output.when(turn['at'])}" if turn["at"] and turn["kind"] == "prompt" else ""
    output.say_styled("\n", output.style(label, fg=colour, bold=True), output.style(at, dim=True))
    lines = turn["text"].splitlines() + ([f"→ {one_line(turn['error'])}"] if turn["error"] else [])
    output.say("\n".join(f"    {line}" for line in lines))


def _highlighted(line: str, query: str) -> str:
    if not output.is_terminal():
        return line
    from ygg.search.analysis import terms
    from ygg.search.highlight import spans

    return output.highlighted(line, spans(line, terms(query)))


def _say_none(client: Client) -> None:
    if client.settings["chats"] != "on":
        hint = "This machine's conversations are not read until `ygg chats on`."
    elif client.chats(limit=1):
        hint = "`ygg chats list` shows the newest."
    else:
        hint = "There are none yet. Your next conversation with an agent will be the first."
    output.note(f"No chat matches. {hint}")
