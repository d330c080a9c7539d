"""Verbs that agents' hosts run. `ygg.__main__` starts `mcp` and `hook` without coming here."""

import os
import signal
import sys
import threading
from contextlib import suppress
from typing import TYPE_CHECKING

import click

from ygg.agents.hosts import HOOKED, KINDS
from ygg.cli import options, output
from ygg.errors import Refusal
from ygg.system.home import Home

if TYPE_CHECKING:
    from aiohttp import web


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
@click.option(
    "--public-url",
    metavar="URL",
    envvar="YGG_MCP_PUBLIC_URL",
    help="Add OAuth, for a proxy or tunnel at this https address.",
)
def mcp_http(host: str, port: int, allow_host: tuple[str, ...], public_url: str | None) -> None:
    """Serve MCP over HTTP in the foreground, and print its URL.

    The daemon serves /mcp too. This port serves nothing else, and its current project is this
    folder's. Clients send the bearer token of `ygg token`, or YGG_MCP_TOKEN if that is set, or
    one from `ygg token new`.

    With --public-url, it takes only named tokens, and clients that you approve. That needs the
    extra `remote`.
    """
    from ygg.cli.admin.tokens import approve_what_is_typed
    from ygg.daemon import mcp_http

    names = [*allow_host, *os.environ.get("YGG_MCP_ALLOWED_HOSTS", "").replace(",", " ").split()]
    if public_url is None:
        token = os.environ.get("YGG_MCP_TOKEN", "").strip() or Home().ensure_token()
        app = mcp_http.application(token, names, os.getcwd())
    else:
        app, address = _public_application(public_url, names)
    with mcp_http.listen(host, port) as listening:
        output.say(mcp_http.url_of(listening))
        if public_url is not None:
            output.note(f"Point the proxy or tunnel at that port, and give clients {address}")
        if public_url is None or not output.can_ask():
            return mcp_http.serve(app, listening)
        # Questions need the main thread, where Ctrl-C arrives.
        server = threading.Thread(target=mcp_http.serve, args=(app, listening), daemon=True)
        server.start()
        if sys.platform != "win32":  # A background job that reads the terminal would be stopped.
            signal.signal(signal.SIGTTIN, signal.SIG_IGN)
        with suppress(KeyboardInterrupt, click.Abort):
            with suppress(OSError):
                approve_what_is_typed()
            server.join()


def _public_application(url: str, names: list[str]) -> tuple["web.Application", str]:
    """With the address for clients."""
    try:
        from ygg.daemon.remote import listener
    except ModuleNotFoundError as error:
        raise Refusal(
            f"--public-url needs the extra `remote`, and {error.name} is missing. In the clone, "
            "run `uv tool install --force '.[remote]'`, or the same with pipx"
        ) from None
    return listener.application(Home(), url, names), f"{listener.origin_of(url)}/mcp"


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
