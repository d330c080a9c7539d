"""Verbs that run and inspect the daemon, and open its page."""

import os
import sys
from pathlib import Path
from typing import Any

import click

from ygg.cli import options, output
from ygg.client import Client, lifecycle
from ygg.errors import Refusal
from ygg.system.files import textfiles
from ygg.system.home import Home
from ygg.system.places import projects
from ygg.system.settings import Settings
from ygg.system.thin_client import sent_variables

_REPLY_S = 30.0
_OPEN = "import sys, webbrowser; sys.exit(not webbrowser.open(sys.stdin.read()))"
# A launcher that fails does so at once. One that is the browser itself never returns.
_LAUNCH_S = 2.0


@options.command()
def start(as_json: bool) -> None:
    """Start the daemon in the background.

    Other verbs start it when they need it. While it runs, linked machines push to this one.
    """
    lifecycle.start(Home())
    _report_status(as_json)


@options.command()
def stop(as_json: bool) -> None:
    """Stop the daemon."""
    stopped = lifecycle.stop(Home())
    output.report({"stopped": stopped}, as_json, "stopped" if stopped else "it was not running")


@options.command()
def restart(as_json: bool) -> None:
    """Stop the daemon and start it again."""
    lifecycle.restart(Home())
    _report_status(as_json)


@options.command()
@options.with_default("-n", "--lines", type=click.IntRange(1), default=50, help="How many.")
def logs(lines: int, as_json: bool) -> None:
    """Show the end of the daemon's log. It never holds memory text."""
    path = Home().log
    last = path.read_text("utf-8", "replace").splitlines()[-lines:] if path.exists() else []
    output.report(last, as_json, "\n".join(last) or "(the log is empty)")


@click.command()
@click.option("--host", default="127.0.0.1", envvar="YGG_MEMORY_HOST", help="A loopback address.")
@click.option("--port", envvar="YGG_MEMORY_PORT", help="Default: the `port` setting.")
@click.option(
    "--db",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Serve this throwaway database instead.",
)
@options.flag("--reset", help="Empty the throwaway database first.")
@click.option("--token", "given_token", help="Accept this bearer token.")
@click.option("--token-file", envvar="YGG_TOKEN_FILE", help="Accept the bearer token in this file.")
def serve(
    host: str,
    db: Path | None,
    reset: bool,
    given_token: str | None,
    token_file: str | None,
    **overrides: Any,
) -> None:
    """Run the daemon in the foreground.

    A throwaway database is for tests of programs that use the API. It is never linked or synced.
    Its settings are its own, in the folder FILE.ygg-scratch.
    """
    from ygg.daemon import boot

    if reset and not db:
        raise Refusal(
            "--reset empties only a throwaway given with --db. To delete memories: `ygg reset`"
        )
    if token_file:
        given_token = textfiles.read_text(token_file).strip()
    inherited = os.environ.get("YGG_MEMORY_TOKEN") or os.environ.get("YGG_ENGINE_TOKEN")
    home, token = Home(), given_token or inherited or ""
    if db:
        token = token or home.ensure_token()
        overrides["port"] = overrides["port"] or Settings(home)["port"]
        home = boot.scratch_home(db.expanduser().resolve(), reset=reset)
    boot.serve(home, overrides, host=host, token=token)


def _report_status(as_json: bool) -> None:
    from ygg.cli.admin import status  # Here, so that `serve` does not keep its imports in memory.

    status.report(as_json)


@options.command()
@options.flag("--no-open", help="Only print the address.")
def ui(no_open: bool, as_json: bool) -> None:
    """See, search and fix memories in a browser.

    It opens an address on this machine, which signs you in. That address can be used once, within
    five minutes. With --json, no browser is opened.
    """
    client = Client()
    visitor = {
        "user_id": client.settings["user_id"],
        "namespace": client.settings["namespace"],
        "project": client.current_project()["name"],
        "place": projects.locate(home=client.home),
        "environ": sent_variables(dict(os.environ)),
    }
    page = client.post("/ui/ticket", visitor, timeout_s=_REPLY_S)
    output.report(page, as_json, page["url"])
    if not as_json and (no_open or not _open_browser(page["url"])):
        output.note("Open this address in a browser. It works once, for five minutes.")


def _open_browser(url: str) -> bool:
    """From a process of its own, so that the browser holds neither this terminal nor a pipe."""
    import subprocess

    has_screen = sys.platform in ("darwin", "win32") or any(
        map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))
    )
    if not has_screen:  # A text browser would be started, and cannot show the page.
        return False
    launcher = subprocess.Popen(
        [sys.executable, "-P", "-c", _OPEN],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        launcher.communicate(url.encode(), _LAUNCH_S)
    except subprocess.TimeoutExpired:
        return True
    return launcher.returncode == 0
