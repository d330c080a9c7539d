"""Verbs that agents' hosts run. `ygg.__main__` starts `mcp` and `hook` without coming here."""

import os
import sys

import click

from ygg.agents.hosts import HOOKED, KINDS
from ygg.cli import options, output
from ygg.system.home import Home


@click.command()
def mcp() -> None:
    """Serve MCP on standard input and output.

    An agent's host runs this; `ygg install` registers it. It ends when its input does.
    """
    from ygg.agents.mcp.stdio import serve

    sys.exit(serve())


@click.command("mcp-http")
@options.with_default(
    "--host", default="127.0.0.1", envvar="YGG_MCP_HTTP_HOST", help="A loopback address."
)
@options.with_default(
    "--port",
    type=click.IntRange(0, 65535),
    default=42071,
    envvar="YGG_MCP_HTTP_PORT",
    help="0 takes a free one.",
)
@click.option(
    "--allow-host", multiple=True, metavar="NAME", help="Also accept this name, such as a proxy's."
)
def mcp_http(host: str, port: int, allow_host: tuple[str, ...]) -> None:
    """Serve MCP over HTTP in the foreground, and print its URL.

    The daemon serves /mcp too. This port serves nothing else, and its current project is this
    folder's. Clients send the bearer token of `ygg token`, or YGG_MCP_TOKEN if that is set.
    """
    from ygg.daemon import mcp_http

    token = os.environ.get("YGG_MCP_TOKEN", "").strip() or Home().ensure_token()
    names = [*allow_host, *os.environ.get("YGG_MCP_ALLOWED_HOSTS", "").replace(",", " ").split()]
    app = mcp_http.application(token, names, os.getcwd())
    mcp_http.serve(app, host, port, output.say)


@click.command()
@click.argument("event", type=click.Choice(KINDS))
@options.with_default(
    "--host",
    type=click.Choice(HOOKED),
    metavar="HOST",
    default=HOOKED[0],
    help="Whose format to read and write.",
)
@options.flag("--brief", help="On a prompt: add the brief if none was sent yet.")
def hook(event: str, host: str, brief: bool) -> None:
    """Answer a host's hook, given its JSON on standard input.

    session-start prints the project's brief, prompt the memories that bear on a prompt, and tool
    the fix for an error or the notes on a file. handover notes where the work stands, if that
    setting is on, and waits for unsent saves. stop distils the transcript in the background. It
    always exits 0, within two seconds.

    \b
      echo '{"prompt": "why does the nightly backup fail?"}' | ygg hook prompt
    """
    from ygg.agents.hooks.process import run_and_exit

    run_and_exit([event, host, *(["--brief"] if brief else [])])
