"""Letting the daemon log in to another machine as the person did, and telling when it was refused.

A daemon that a service manager started has none of a shell's variables, and an ssh agent ends with
its login. So the variables of a login that worked are kept with its place, and every run of ygg
notes the agent that it sees. Hooks do that too, so this imports next to nothing.
"""

import os
import sys

# At most six syncs a minute with one host, however busy the agents are.
GAP_S = 10.0
# Failed logins get an address banned, and make a security key blink.
REST_S = 600.0
_AGENT = "SSH_AUTH_SOCK"
# What decides where a command leads, and with which key.
_KEPT = (
    f"PATH {_AGENT} KRB5CCNAME DOCKER_HOST DOCKER_CONTEXT CONTAINER_HOST KUBECONFIG AWS_PROFILE "
    "GIT_SSH GIT_SSH_COMMAND GIT_SSH_VARIANT GIT_CONFIG_GLOBAL GIT_SSL_CAINFO XDG_CONFIG_HOME"
).split()
_MAX_AGENTS = 16
_AGENT_WAIT_S = 1.0
# In the agent's protocol, a message is its length and its type. The answer goes on with a count.
_LIST_KEYS, _KEYS_FOLLOW = b"\0\0\0\x01\x0b", b"\x0c"
_REFUSALS = (
    "permission denied (",
    "too many authentication failures",
    "authentication failed",
    "administratively prohibited",
)
# What ssh says last, after the line that has the cause.
_AFTERMATH = (
    "kex_exchange_identification: Connection closed",
    "ssh_exchange_identification: Connection closed",
    "Connection closed by UNKNOWN",
    "Disconnected from ",
    "stdio forwarding failed",
)


def variables() -> dict[str, str]:
    """Those of this process that a later login needs."""
    return {name: os.environ[name] for name in _KEPT if name in os.environ}


def restored(kept: dict[str, str]) -> dict[str, str]:
    """The kept variables. If their agent has ended or has no key, the newest that has one."""
    agents = dict.fromkeys([kept.get(_AGENT, ""), *seen_agents(), os.environ.get(_AGENT, "")])
    own = list(filter(_is_own, agents))
    # An agent that is locked may show no key until ssh asks for one.
    agent = next(filter(_has_keys, own), own[0] if own else "")
    return {name: value for name, value in (kept | {_AGENT: agent}).items() if value}


def note_agent() -> None:
    agent = os.environ.get(_AGENT, "")
    if os.path.isabs(agent) and agent.isprintable() and agent not in (seen := seen_agents()):
        try:
            with open(_agents_file(), "wb") as file:
                file.write(os.fsencode("\n".join([agent, *seen][:_MAX_AGENTS])))
        except OSError:  # There is no home yet, or it is read-only.
            pass


def seen_agents() -> list[str]:
    """The newest first. It changes when the person has logged in anew."""
    try:
        with open(_agents_file(), "rb") as file:
            return os.fsdecode(file.read()).splitlines()
    except OSError:
        return []


def _agents_file() -> str:
    home = os.path.expanduser(os.environ.get("YGG_HOME") or "~/.yggdrasil")
    return os.path.join(home, "run", "ssh-agents")


def _is_own(agent: str) -> bool:
    """After a login has ended, another user can take its socket's name."""
    try:
        owner = os.stat(agent).st_uid
    except OSError:
        return False
    return sys.platform == "win32" or owner in (os.geteuid(), 0)


def _has_keys(agent: str) -> bool:
    """A socket's file can outlive its agent."""
    if sys.platform == "win32":  # Python has no such sockets there.
        return True
    import socket

    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(_AGENT_WAIT_S)
            connection.connect(agent)
            connection.sendall(_LIST_KEYS)
            with connection.makefile("rb") as answer:
                start = answer.read(9)
    except OSError:
        return False
    return start[4:5] == _KEYS_FOLLOW and any(start[5:])


def causes(said: str) -> list[str]:
    """The lines of a command's output, without those that only follow from an earlier one."""
    lines = [line.strip() for line in said.splitlines() if line.strip()]
    return [line for line in lines if not line.startswith(_AFTERMATH)] or lines


def was_refused(said: str) -> bool:
    """Whether the host, or a jump host before it, refused the login."""
    # With `ControlPersist`, ssh hides a jump host's words, and only the aftermath is left.
    is_hidden = said.startswith(_AFTERMATH) and "closed by UNKNOWN" in said
    return is_hidden or any(words in said.lower() for words in _REFUSALS)
