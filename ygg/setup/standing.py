"""How far this machine is set up, and the one next step that `status`, `doctor` and `install` name.

It only reads: it starts no program and asks no other machine.
"""

import shlex
from collections.abc import Sequence
from contextlib import suppress

from ygg.client import Client
from ygg.client.client import GLANCE
from ygg.domain.jsontype import Json
from ygg.errors import YggError
from ygg.setup.doctor import Diagnosis, agents
from ygg.setup.hosts.config_file import InstallRecord
from ygg.setup.hosts.locations import Host
from ygg.setup.hosts.survey import Survey, survey
from ygg.system.home import Home

# Offers of `ygg install` that have no setting to hold a no. The install record holds it.
BACKUPS, MEANING = "backups", "search by meaning"
_REPLY_S = 30.0
_ALL_SET = "Nothing is left to set up. `ygg ui` shows what your agents have saved."


def is_stopped(client: Client) -> bool:
    return not (client.engine_url or client.home.has_daemon())


def store_state(client: Client) -> Json:
    """The store's summary with its `peers` and `repositories`, and the daemon's facts if it runs.

    If the repositories cannot be read, `notices` says why.
    """
    state: Json = {"memories": 0, "peers": [], "repositories": [], "notices": []}
    if not is_stopped(client):
        state |= client.post("/status", timeout_s=_REPLY_S, start=False)
        with suppress(YggError):  # The daemon has no link.
            state |= client.post("/sync/standing", timeout_s=_REPLY_S, start=False)
    elif not client.home.database.exists():  # Looking must not create a home.
        return state
    else:
        state |= client.call_as(GLANCE, "summary", {})
        state["peers"] = _listed_peers(client.home)
    try:
        state["repositories"] = client.call_as(GLANCE, "repositories", {})
    except YggError as error:
        state["notices"].append(str(error))
    return state


def _listed_peers(home: Home) -> list[Json]:
    from ygg_sync.link.errors import LinkError
    from ygg_sync.link.members.peers import PeerBook

    try:
        return [{"name": peer.name} for peer in PeerBook(home.link / "peers.json").peers.values()]
    except LinkError as error:
        raise YggError(str(error)) from None


def after_checks(client: Client, checks: Sequence[Diagnosis]) -> str:
    """A failure comes before any other step, and a warning before "nothing is left"."""
    if fix := next((check.fix for check in checks if check.status == "failed"), None):
        return f"{fix}."
    try:
        step = next_step(client, store_state(client), survey(client.home))
    except YggError as error:  # Advice must not change the verdict of the checks.
        return f"Mend this: {error}."
    warned = (f"{check.fix}." for check in checks if check.status == "warning" and check.fix)
    return next(warned, step) if step == _ALL_SET else step


def next_step(client: Client, state: Json, found: Survey, *, needs_daemon: bool = False) -> str:
    """The first of these that applies: mend, connect, try it out, then what is optional."""
    left_out = InstallRecord(client.home).left_out
    has_others = state["peers"] or state["repositories"]
    if state.get("lost") or state.get("damaged_files"):
        return "Run `ygg repair`, since the store was damaged."
    for name in state.get("waiting_spaces", [])[:1]:
        return f"Run `ygg space accept {shlex.quote(name)}` to see the rules that wait for you."
    if state.get("conflicts"):
        return "Run `ygg review`, since a memory was edited on two machines at once."
    if found.waiting:
        names = ", ".join(host.name for host in found.waiting)
        return f"Run `{found.install_command}` to connect {names}."
    if not (found.connected or has_others):  # A machine that only syncs needs no agent.
        return "Install an agent, such as Claude Code or Codex, and run `ygg install`."
    if needs_daemon:
        return "Run `ygg start`."
    if any(map(agents.awaits_trust, found.connected)):
        return f"{agents.TRUST}."
    if client.settings.lookup("chats")[1] == "default" and keeps_transcripts(found.connected):
        return "Run `ygg chats on` to search your past conversations."
    if not state["memories"] and state.get("chats", {}).get("chats"):
        return "Find a past conversation with `ygg chats search WORDS`."
    if not state["memories"]:
        return 'Ask your agent to remember something, or run `ygg remember "TEXT"`.'
    if not (client.settings["backup_dir"] or BACKUPS in left_out):
        return "Run `ygg backup --to DIR`, so that you can undo a delete."
    if not has_others:
        return "To add another machine, install ygg there and run `ygg link` here."
    return _ALL_SET


def keeps_transcripts(hosts: Sequence[Host]) -> bool:
    return any(host.about.dialect.has_transcripts for host in hosts)
