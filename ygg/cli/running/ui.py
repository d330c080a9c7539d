"""`ygg ui`."""

import os
import subprocess
import sys

from ygg.cli import options, output
from ygg.client import Client
from ygg.system.places import projects
from ygg.system.thin_client import sent_variables

_TICKET_TIMEOUT_S = 30.0
_OPEN = "import sys, webbrowser; sys.exit(not webbrowser.open(sys.stdin.read()))"
# A launcher that fails does so at once. One that is the browser itself never returns.
_LAUNCH_S = 2.0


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
    page = client.post("/ui/ticket", visitor, timeout_s=_TICKET_TIMEOUT_S)
    output.report(page, as_json, page["url"])
    if not as_json and (no_open or not _open_browser(page["url"])):
        output.note("Open this address in a browser. It works once, for five minutes.")


def _open_browser(url: str) -> bool:
    """From a process of its own, so that the browser holds neither this terminal nor a pipe."""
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
