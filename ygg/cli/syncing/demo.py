"""`ygg demo`: the main job, with two real daemons in throwaway homes."""

import os
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import click

from ygg.cli import options, output
from ygg.client import Client, lifecycle
from ygg.errors import YggError
from ygg.system.text import one_line
from ygg_sync import atomic

_TEXT = "Refresh the token before opening the socket"
_PATIENCE_S = 30.0


@options.command(cls=options.TextToSave)
@click.argument("words", metavar="[TEXT]", nargs=-1)
def demo(words: tuple[str, ...], as_json: bool) -> None:
    """See two linked machines share a memory, here on this one.

    It uses two throwaway homes and loopback only, and leaves nothing behind.
    """
    text = options.text_of("the text", words, None) or _TEXT
    # The person's own settings could point at real ports, peers or servers.
    for name in [name for name in os.environ if name.startswith("YGG_") and "_NO_" not in name]:
        del os.environ[name]
    tell = (lambda *_: None) if as_json else _tell
    with ExitStack() as stack:
        folder = Path(tempfile.mkdtemp(prefix="ygg-demo-"))
        stack.push(lambda failure, *_: _remove(folder, has_failed=bool(failure)))
        laptop, desktop = (_machine(stack, folder / name) for name in ("laptop", "desktop"))
        peer = desktop.link(laptop.invite()["code"])
        tell("desktop", "ygg link ygg://…", f"linked with {peer['name']} over pinned mutual TLS")

        key = laptop.remember(text, project="demo", type="lesson")["id"]
        arrived_ms = _wait("the memory did not arrive", lambda: bool(desktop.list()))
        tell("laptop", f'ygg remember "{one_line(text, 60)}"', f"saved {key}")
        query = " ".join(sorted(text.split(), key=len)[-2:])
        recalled = (desktop.recall(query) or desktop.list())[0]["content"]
        tell(
            "desktop",
            f'ygg recall "{one_line(query, 60)}"',
            f"{one_line(recalled, 200)}\n  (pushed in {arrived_ms} ms)",
        )

        desktop.delete(key)
        deleted_ms = _wait("the delete did not arrive", lambda: not laptop.list())
        tell("desktop", f"ygg delete {key[:12]}", "deleted")
        tell("laptop", "ygg list", f"no memories\n  (the delete was pushed in {deleted_ms} ms)")
    result = {"id": key, "recalled": recalled, "arrived_ms": arrived_ms, "deleted_ms": deleted_ms}
    output.report(result, as_json, "Both daemons are stopped and both homes removed.")


def _remove(folder: Path, *, has_failed: bool) -> None:
    try:
        atomic.remove_tree(folder)
    except OSError:
        if not has_failed:  # Otherwise this would hide the cause.
            raise


def _machine(stack: ExitStack, home: Path) -> Client:
    client = Client(home)
    settings = {"machine_name": home.name, "port": "0", "sync_port": "0", "sync_host": "127.0.0.1"}
    for key, value in settings.items():
        client.settings.set(key, value)
    stack.callback(lifecycle.stop, client.home)
    lifecycle.start(client.home)
    return client


def _wait(failure: str, condition: Callable[[], bool]) -> int:
    start = time.monotonic()
    if not lifecycle.wait_until(condition, start + _PATIENCE_S, 0.001):
        raise YggError(failure)
    return round((time.monotonic() - start) * 1000)


def _tell(machine: str, command: str, result: str) -> None:
    output.say_styled(output.style(f"{machine}$ ", fg="cyan"), output.style(command, bold=True))
    output.say(f"  {result}\n")
