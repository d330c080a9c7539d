"""`ygg status`, whose report `start` and `restart` print too."""

import click

from ygg import __version__
from ygg.cli import options, output
from ygg.cli.data import follow
from ygg.cli.syncing import link, sync_report
from ygg.client import Client
from ygg.domain import chat_status
from ygg.domain.jsontype import Json
from ygg.errors import YggError
from ygg.setup import standing
from ygg.setup.hosts.survey import survey
from ygg.system import environment
from ygg.system.places import off_list

_LABEL_WIDTH = 12


@options.command()
def status(as_json: bool) -> None:
    """Show how this machine stands, and the next step.

    It names the connected agents, counts the memories and chats, and says what is still unsent to
    each other machine. It exits 1 if the daemon, ygg's background process, is not running.
    `ygg doctor` goes further, and tries each part.
    """
    report(as_json)


def report(as_json: bool) -> None:
    client = Client()
    if off := off_list.covering_here(client.home):
        output.note(off_list.as_line(off))
    is_stopped = standing.is_stopped(client)
    if is_stopped and as_json:
        raise YggError("the daemon is not running. Start it with `ygg start`")
    try:
        state, agents = standing.store_state(client), survey(client.home)
        step = standing.next_step(client, state, agents, needs_daemon=is_stopped)
    except YggError as error:
        raise YggError(f"the daemon is not running, and {error}") if is_stopped else error from None
    names = {
        "connected": [host.name for host in agents.connected],
        "waiting": [host.name for host in agents.waiting],
    }
    # A daemon of another version may describe chats and peers in another shape.
    is_current = state.get("version", __version__) == __version__
    if as_json:
        output.say_json(state | {"off": bool(off), "agents": names, "next_step": step})
    else:
        _row("Agents", _agents(**names))
        _row("Memories", str(state["memories"]))
        if is_current:
            _show_parts(client, state, is_stopped=is_stopped)
        _row("Daemon", *(["not running"] if is_stopped else _daemon(state)))
    if not is_current:
        output.note(f"The daemon is version {state['version']}; `ygg restart` runs {__version__}.")
    _note_troubles(state)
    if is_stopped:
        output.error("the daemon is not running")
    if not as_json:
        output.say_next(step)
    if is_stopped:
        click.get_current_context().exit(1)


def _row(label: str, *lines: str) -> None:
    for number, line in enumerate(lines):
        heading = ("" if number else f"{label}:").ljust(_LABEL_WIDTH)
        output.say_styled(output.style(heading, bold=True), output.style(line))


def _agents(connected: list[str], waiting: list[str]) -> str:
    said = f"{', '.join(connected) or 'none'} connected"
    return f"{said}; not yet: {', '.join(waiting)}" if waiting else said


def _show_parts(client: Client, state: Json, *, is_stopped: bool) -> None:
    chats = state.get("chats", {"on": False, "chats": 0})
    if "error" in chats:
        output.note(f"The chats cannot be read: {chats['error']}")
    elif chats["on"] or chats["chats"]:
        _row("Chats", f"{'on' if chats['on'] else 'off'}; {chat_status.line(chats)}")
        for line in chat_status.problems(chats):
            output.note(f"Not read whole: {line}")
    else:
        _row("Chats", "off")
    _row("Hand-overs", client.settings["handover"])
    following = state.get("follow", {"on": False, "problems": []})
    _row("Following", "on" if following["on"] else "off")
    follow.note_problems(following["problems"] if following["on"] else [])
    peers = [
        f"{peer['name']}: nothing syncs until the daemon runs" if is_stopped else link.unsent(peer)
        for peer in state["peers"]
    ]
    _row("Machines", *(peers or ["none linked"]))
    _row("Syncs with", *map(sync_report.standing, state["repositories"]))


def _daemon(state: Json) -> list[str]:
    lines = [f"running at {state['url']} (pid {state['pid']})", f"digest {state['digest']}"]
    if taken := state.get("environment"):
        lines.append(f"from the environment that started it: {environment.as_line(taken)}")
    return lines


def _note_troubles(state: Json) -> None:
    link.tell_notices(state)
    if state.get("erasure_pending"):
        output.note("Deleted text is still being wiped from the disk.")
    for problem in state.get("erasure_problems", ()):
        output.note(f"Still owed, and tried again until it works: {problem}")
    for lost in state.get("lost", ()):
        output.note(
            f"A change of {lost['key'] or 'a memory'} was lost to damage. See `ygg repair`."
        )
    for path in state.get("damaged_files", ()):
        output.note(f"{path} was set aside, until the next delete. See `ygg repair`.")
