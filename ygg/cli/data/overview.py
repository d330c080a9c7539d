"""Verbs about the store as a whole."""

from contextlib import AbstractContextManager

import click

from ygg.cli import options, output
from ygg.cli.memories.browse import note_if_empty
from ygg.client import Client
from ygg.errors import YggError


@options.client_command()
def stats(client: Client, as_json: bool) -> None:
    """Count memories by project and type, and say what the hooks did this week."""
    counts, week = client.stats(), client.this_week()
    if as_json:
        output.say_json(counts | {"this_week": week})
        return
    output.say(
        f"{output.memories(counts['total'])}: {counts['pinned']} pinned, "
        f"{counts['conflicts']} in conflict; {counts['archived']} more archived"
    )
    if not counts["total"]:
        note_if_empty(client)
    if any(week.values()):
        output.say(
            f"This week: briefs {week['briefs']}, memories beside prompts {week['recalled']}, "
            f"fixes shown {week['fixes']}, notes on files {week['file_notes']}, "
            f"nudges {week['nudges']}, saves that followed {week['saves_after_nudges']}"
        )
    for name in ("project", "type"):
        if counts[f"by_{name}"]:
            output.say()
            output.table([name, "memories"], list(counts[f"by_{name}"].items()))


@click.command()
@options.ignored_flag("--json")
@options.with_client
def health(client: Client) -> None:
    """Read the database and print its state as JSON."""
    output.say_json(client.health())


@options.client_command()
def reindex(client: Client, as_json: bool) -> None:
    """Rebuild the tables, search index and digest from the changes, and embed what is missing."""
    with embedding_progress(client, "Rebuilding"):
        result = client.reindex()
    chats = f" and {output.count(result['chats'], 'chat')}" if "chats" in result else ""
    output.report(result, as_json, f"reindexed {output.memories(result['total'])}{chats}")
    for line in result["damaged"]:
        output.note(f"{line['change']}: {line['reason']}")
    if withheld := result.get("withheld"):
        output.note(f"Not embedded: {withheld}, whose space allows only models on this machine.")
    if result["damaged"]:
        raise YggError("damaged changes were dropped. `ygg repair` looks for good copies")
    if result["error"]:
        raise YggError(f"not every memory is embedded: {result['error']}")


def embedding_progress(client: Client, label: str = "Embedding") -> AbstractContextManager[None]:
    def poll() -> tuple[int, int | None]:
        status = client.call_daemon("model_status", {}, timeout_s=5, start=False)
        done, missing = status["embedded"], status["missing"]
        return (done, done + missing) if missing else (0, None)

    return output.polled_progress(label, poll)
