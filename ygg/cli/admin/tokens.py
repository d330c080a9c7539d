"""`ygg token`."""

from typing import Any

import click

from ygg.cli import options, output
from ygg.client import Client
from ygg.domain.shapes import ListedToken
from ygg.system.home import Home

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


@token.command("list")
@options.json_option
@options.with_client
def list_tokens(client: Client, as_json: bool) -> None:
    """List the named tokens, and what each opens."""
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
    """End a named token at once."""
    ended = client.revoke_token(name)
    output.report(ended, as_json, f"revoked {ended['name']}")


def _opens(token: ListedToken | dict[str, Any]) -> str:
    where = f"the space {token['space']}" if token["space"] else "every space"
    where = f"the project {token['project']}" if token["project"] else where
    how = "reads" if token["read_only"] else "reads and writes"
    return f"{how} {where}{', and reads its chats' if token['chats'] else ''}"


def _remark(token: ListedToken) -> str:
    return f"lapsed: {token['lapsed']}" if token["lapsed"] else ""
