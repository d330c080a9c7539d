"""`ygg token`."""

import sys
from collections.abc import Mapping
from typing import Any

import click

from ygg.cli import options, output
from ygg.client import Client
from ygg.domain.shapes import ListedClient, ListedToken
from ygg.errors import YggError
from ygg.system.home import Home
from ygg.system.text import one_line
from ygg_sync.space_keys import LOCAL, SHARED

_limits = options.stacked(
    click.option("--space", help="Only this space."),
    click.option("--project", help="Only this project, also if it is private or local."),
    options.flag("--read-only", help="It cannot save or change anything."),
    options.flag("--chats", help="It also reads chats and hand-overs."),
)


@click.group(invoke_without_command=True)
@options.json_option
@click.pass_context
def token(ctx: click.Context, as_json: bool) -> None:
    """Print the bearer token of the local API; make, list or revoke limited ones.

    That token opens everything. A named one opens MCP and nothing else.
    """
    if ctx.invoked_subcommand is None:
        home = Home()
        secret = home.token() or home.ensure_token()
        output.report({"token": secret}, as_json, secret)


@token.command()
@click.argument("name")
@_limits
@options.json_option
@options.with_client
def new(client: Client, name: str, as_json: bool, **limits: Any) -> None:
    """Make a token for MCP over HTTP, and print it once.

    It sees no private project and nothing local, unless --project names that.

    \b
      ygg token new ci --project shop --read-only
    """
    made = client.new_token(name, **limits)
    output.report(made, as_json, made["token"])
    if not as_json:
        output.note(f"It is not shown again. `ygg token revoke {name}` ends it.")
    if limits["project"] and not client.list(project=limits["project"], archived=True, limit=1):
        output.note("Its project has no memories yet. `ygg project list` shows those that have.")


@token.command()
@click.argument("code")
@click.option("--name", help="Default: the host that the client returns to.")
@_limits
@options.yes_option
@options.json_option
@options.with_client
def approve(client: Client, code: str, yes: bool, as_json: bool, **choices: Any) -> None:
    """Let in the remote client whose sign-in page shows CODE.

    Only use a code from a sign-in that you began yourself. See `ygg mcp-http --public-url`.

    \b
      ygg token approve BCDF-GHJK --space shared
    """
    approved = _approve(client, code, yes=yes, **choices)
    output.report(approved, as_json, _approved(approved))


def approve_what_is_typed() -> None:
    """At the terminal of `mcp-http`, until its input ends."""
    output.note("To let a client in, type the code that its sign-in page shows.")
    for line in sys.stdin:
        try:
            if line.strip():
                output.note(_approved(_approve(Client(), line, yes=False)))
        except YggError as error:
            output.error(str(error))


def _approve(client: Client, code: str, *, yes: bool, **choices: Any) -> ListedToken:
    asking = _who(client.waiting_client(code))
    if choices.get("space") is None and choices.get("project") is None and output.can_ask():
        output.note(f"This is {asking}.")
        names = [each["name"] for each in client.spaces() if each["id"] != LOCAL]
        question = output.style(f"Which space may it open ({one_line(', '.join(names))})?")
        choices["space"] = click.prompt(question, SHARED, prompt_suffix=" ", err=True)
    if choices.get("space") or choices.get("project"):  # Else it is refused, with nothing to ask.
        output.confirm(
            f"This lets in {asking}. It {_opens(choices)}. Its vendor sees all that it recalls.",
            yes=yes,
        )
    return client.approve_client(code, **choices)


def _approved(token: ListedToken) -> str:
    return f"approved as {token['name']}: it {_opens(token)}"


@token.command("list")
@options.json_option
@options.with_client
def list_tokens(client: Client, as_json: bool) -> None:
    """List the named tokens and the remote clients, and what each opens."""
    found = client.tokens()
    if as_json:
        output.say_json(found)
    elif found:
        rows = [
            [each["name"], _opens(each), output.when(each["created_at"]), _remark(each)]
            for each in found
        ]
        output.table(["name", "opens", "made", ""], rows)
    else:
        output.note("There are no named tokens. `ygg token new NAME` makes one.")


@token.command()
@click.argument("name")
@options.json_option
@options.with_client
def revoke(client: Client, name: str, as_json: bool) -> None:
    """End a named token, or a remote client's, at once."""
    ended = client.revoke_token(name)
    output.report(ended, as_json, f"revoked {ended['name']}")


def _opens(token: Mapping[str, Any]) -> str:
    where = f"the space {token['space']}" if token.get("space") else "every space"
    where = f"the project {token['project']}" if token.get("project") else where
    how = "reads" if token.get("read_only") else "reads and writes"
    return f"{how} {one_line(where)}{', and reads its chats' if token.get('chats') else ''}"


def _who(client: ListedClient) -> str:
    """The name comes last and in quotes, so that it cannot pass for ygg's own words."""
    return f"a client at {client['returns_to']} that calls itself {client['calls_itself']!r}"


def _remark(token: ListedToken) -> str:
    if token["lapsed"]:
        return f"lapsed: {token['lapsed']}"
    return _who(token["client"]) if token["client"] else ""
