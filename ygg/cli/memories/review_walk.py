"""Going through the review queue with a person, and showing its issues."""

import itertools
import os
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import click

from ygg.cli import output
from ygg.cli.memories import bulk
from ygg.cli.memories.browse import SHORT_ID_CHARACTERS
from ygg.cli.memories.editor import edited
from ygg.client import Client
from ygg.domain.diffs import ADDED, REMOVED, diff
from ygg.domain.shapes import Issue, Record
from ygg.errors import Refusal
from ygg.system.text import CUT_MARK, one_line, printable

_SHOWN_CHARACTERS = 3000
_SHOWN_TEXTS = 12
_NARROWEST_COLUMN = 30

Result = Mapping[str, Any]


class MenuItem(NamedTuple):
    label: str
    run: Callable[[], Result]


def resolve(client: Client, issue: Issue, keep: str | None) -> Result:
    """Do what the issue suggests. `keep` is a memory's id or, in a conflict, a change's."""
    key, named = issue["ids"][0], {"issue": issue["id"]}
    keep = keep or issue["keep"]
    if issue["action"] == "restore":
        return client.unarchive(key)
    if issue["action"] == "move":
        return client.review_move(ids=issue["ids"], issue=issue["id"])
    if issue["action"] == "accept" and not keep:
        return client.review_accept(**named)
    if issue["action"] == "archive" and (keep or len(issue["ids"]) == 1):
        return client.review_archive(ids=issue["ids"], keep=keep, **named)
    if not keep:
        raise Refusal("say which one to keep, with --keep ID")
    if issue["action"] == "resolve":
        kept = _version(issue, keep)["change"]
        return client.revert(key, kept, text_only=True, seen=_seen(client, issue))
    return client.review_merge(ids=issue["ids"], keep=keep, **named)


def dismiss(client: Client, issue: Issue) -> Result:
    return client.review_dismiss(ids=issue["ids"], issue=issue["id"], kind=issue["kind"])


def walk(client: Client, issues: list[Issue]) -> None:
    taken: list[tuple[int, Result]] = []
    place = 0
    while place < len(issues):
        issue = issues[place]
        gone = (
            issues[at]["ids"] if "moved" in done else done["archived"] if "batch" in done else ()
            for at, done in taken
        )
        if any(set(keys) & set(issue["ids"]) for keys in gone):
            place += 1
            continue
        choices = _choices(client, issue)
        can_undo = bool(taken and "batch" in taken[-1][1])
        _show(issue, f"{place + 1}/{len(issues)}")
        answer = _ask({key: choice.label for key, choice in choices.items()}, can_undo=can_undo)
        if answer == "q":
            break
        try:
            if answer == "u":
                place, done = taken.pop()
                bulk.note_skipped(client.undo(done["batch"])["skipped"])
                continue
            if answer != "s":
                taken.append((place, choices[answer].run()))
        except Refusal as error:
            output.error(str(error))
            continue
        place += 1
    output.say(f"\nResolved {output.count(len(taken), 'issue')}.")
    if any("batch" in done for _, done in taken):
        output.say("Nothing was deleted. `ygg review --undo` takes back one step at a time.")


def sides(issue: Issue) -> list[tuple[str, str, str]]:
    """For each text of an issue: an id, what is known of it, and the text."""
    if "versions" in issue:
        return [
            (each["change"], f"{each['node']} · {output.when(each['at'])}", each["set"]["content"])
            for each in issue["versions"]
        ]
    found = [(record["id"], _facts(record), record["content"]) for record in issue["records"]]
    return found + (
        [("proposal", "by the model", issue["proposal"])] if "proposal" in issue else []
    )


def _facts(record: Record) -> str:
    flags = [name for name in ("pinned", "local") if record.get(name)]
    tags = [f"#{tag}" for tag in record["tags"]]
    return " · ".join([record["type"], output.when(record["created_at"]), *flags, *tags])


def _choices(client: Client, issue: Issue) -> dict[str, MenuItem]:
    def keeping(label: str, key: str | None) -> MenuItem:
        return MenuItem(label, lambda: resolve(client, issue, key))

    action, texts = issue["action"], sides(issue)[:_SHOWN_TEXTS]
    numbered = {
        str(number): keeping(f"keep {number}", key)
        for number, (key, _, _) in enumerate(texts, 1)
        if key != "proposal"
    }
    rewrite = MenuItem("edit", lambda: _rewrite(client, issue))
    leave = {"d": MenuItem("dismiss", lambda: dismiss(client, issue))}
    if action == "resolve":
        return numbered | {"e": rewrite}
    if action == "accept":
        return {"a": keeping("accept", None), "e": rewrite} | numbered | leave
    if issue["kind"] == "approval":
        return {"a": keeping("approve", None), "d": leave["d"]._replace(label="decline")}
    if action == "restore":
        return {"r": keeping("restore", None)} | leave
    if action == "move":
        return {"m": keeping("move", None)} | leave
    if issue["kind"].startswith("stale"):
        return {"a": keeping("archive 1" if len(texts) > 1 else "archive", None)} | leave
    return numbered | leave


def _rewrite(client: Client, issue: Issue) -> Result:
    texts = dict.fromkeys(text for _, _, text in sides(issue))
    # Named after a memory, so that a draft which could not be saved goes with its delete.
    with edited(
        client.home, issue.get("proposal") or "\n\n".join(texts), f"{issue['ids'][0]}.md"
    ) as text:
        if issue["action"] == "resolve":
            return client.edit(issue["ids"][0], text, resolve=True, seen=_seen(client, issue))
        return client.review_accept(issue=issue["id"], content=text)


def _seen(client: Client, issue: Issue) -> list[str]:
    """The changes whose texts the person chose from, unless the choice is already out of date."""
    if client.show(issue["ids"][0]).get("versions") != issue["versions"]:
        raise Refusal("it was edited meanwhile, so nothing was changed. Review it again")
    return [version["change"] for version in issue["versions"]]


def _version(issue: Issue, start: str) -> Result:
    found = [each for each in issue["versions"] if each["change"].startswith(start.lower())]
    if len(found) != 1:
        raise Refusal("--keep must name one of the conflict's changes, which `ygg review` lists")
    return found[0]


def _ask(labels: dict[str, str], *, can_undo: bool) -> str:
    labels = labels | {"s": "skip"} | ({"u": "undo"} if can_undo else {}) | {"q": "quit"}
    keys = "  ".join(f"[{output.style(key, bold=True)}] {label}" for key, label in labels.items())
    choice = click.Choice(list(labels), case_sensitive=False)
    return str(click.prompt(keys, "s", type=choice, show_choices=False, show_default=False))


def _show(issue: Issue, place: str) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console(highlight=False, no_color=bool(os.environ.get("YGG_NO_COLOR")) or None)
    project = one_line(issue["records"][0]["project"])
    title = f"\n{place}  {issue['kind'].replace('_', ' ')} in {project}"
    console.print(Text.assemble((title, "bold"), f"  {issue['reason']}"))
    texts = sides(issue)[:_SHOWN_TEXTS]
    if len(issue["ids"]) > _SHOWN_TEXTS:
        console.print(f"These are the oldest {_SHOWN_TEXTS} of {len(issue['ids'])}.")
    compared = len(texts) > 1 and not issue["kind"].startswith(("stale", "outside"))
    across = max(1, console.width // _NARROWEST_COLUMN)
    for start in range(0, len(texts), across):
        table = Table(box=box.ROUNDED, expand=True, header_style="none")
        cells = []
        for number, (key, facts, text) in enumerate(texts[start : start + across], start + 1):
            label = key if key == "proposal" else f"{number}  {key[:SHORT_ID_CHARACTERS]}"
            heading = Text.assemble((label, "cyan"), (f"\n{one_line(facts)}", "dim"))
            table.add_column(heading, ratio=1, overflow="fold")
            other = texts[number == 1][2] if compared else text
            cells.append(Text.assemble(*_highlighted(text, other)))
        table.add_row(*cells)
        console.print(table)


def _highlighted(text: str, other: str) -> list[tuple[str, str]]:
    """The text in pieces, with a style on those that the other lacks."""
    # A long text is shown from just before its first difference.
    alike = sum(1 for _ in itertools.takewhile(bool, map(str.__eq__, text, other)))
    start = max(0, alike - _SHOWN_CHARACTERS // 4)
    start = start if len(text) > _SHOWN_CHARACTERS and text != other else 0
    end = start + _SHOWN_CHARACTERS
    pieces = [
        (words, "bold yellow" if kind == ADDED else "")
        for kind, words in diff(printable(other[start:end]), printable(text[start:end]))
        if kind != REMOVED
    ]
    before, after = CUT_MARK if start > 0 else "", CUT_MARK if len(text) > end else ""
    return [(before, "dim"), *pieces, (after, "dim")]
