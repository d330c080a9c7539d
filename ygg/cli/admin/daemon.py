"""Verbs that run and inspect the daemon, and open its page."""

import os
import sys
from pathlib import Path
from typing import Any

import click

from ygg import __version__
from ygg.cli import options, output
from ygg.cli.data import follow
from ygg.cli.syncing import link, sync_report
from ygg.client import Client, lifecycle
from ygg.client.client import PROBE
from ygg.domain import chat_status
from ygg.errors import Refusal, YggError
from ygg.system import environment
from ygg.system.files import textfiles
from ygg.system.home import Home
from ygg.system.places import off_list, projects
from ygg.system.settings import Settings
from ygg.system.thin_client import sent_variables

_REPLY_S = 30.0
_OPEN = "import sys, webbrowser; sys.exit(not webbrowser.open(sys.stdin.read()))"
# A launcher that fails does so at once. One that is the browser itself never returns.
_LAUNCH_S = 2.0


@options.command()
def status(as_json: bool) -> None:
    """Show whether the daemon runs. Exit 1 if it does not.

    The digest is equal on machines that are in sync.
    """
    _report_status(as_json)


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
    if off := off_list.covering_here(Home()):
        output.note(off_list.as_line(off))
    state = Client().post("/status", timeout_s=_REPLY_S, start=False) | {"off": bool(off)}
    try:
        state["repositories"] = Client().call_as(PROBE, "repositories", {})
    except YggError as error:
        state["repositories"] = []
        output.note(str(error))
    try:
        standing = Client().post("/sync/standing", timeout_s=_REPLY_S, start=False)
    except YggError:  # The daemon has no link.
        standing = {"peers": [], "notices": []}
    state |= standing
    memories = output.memories(state["memories"])
    output.report(
        state,
        as_json,
        f"running at {state['url']} (pid {state['pid']})\n{memories}, digest {state['digest']}",
    )
    if not as_json and state["version"] == __version__:
        _report_chats(state.get("chats"))
        if state.get("follow", {}).get("on"):
            follow.show(state["follow"])
        for peer in state["peers"]:
            output.say(link.unsent(peer))
        link.tell_notices(standing)
        for each in state["repositories"]:
            output.say(sync_report.standing(each))
    if not as_json and (taken := state.get("environment")):
        output.say(f"from the environment that started it: {environment.as_line(taken)}")
    if state["version"] != __version__:
        output.note(f"The daemon is version {state['version']}; `ygg restart` runs {__version__}.")
    if state["erasure_pending"]:
        output.note("Deleted text is still being wiped from the disk.")
    for problem in state["erasure_problems"]:
        output.note(f"Still owed, and tried again until it works: {problem}")
    for lost in state["lost"]:
        output.note(
            f"A change of {lost['key'] or 'a memory'} was lost to damage. See `ygg repair`."
        )
    for path in state["damaged_files"]:
        output.note(f"{path} was set aside, until the next delete. See `ygg repair`.")


def _report_chats(status: Any) -> None:
    if status and "error" in status:
        output.note(f"The chats cannot be read: {status['error']}")
    elif status and (status["on"] or status["chats"]):
        output.say(chat_status.line(status))
        for line in chat_status.problems(status):
            output.note(f"Not read whole: {line}")


@options.command()
@options.flag("--no-open", help="Only print the address.")
def ui(no_open: bool, as_json: bool) -> None:
    """See, search and fix the memory in a browser.

    The address works once, for five minutes. With --json, no browser is opened.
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
