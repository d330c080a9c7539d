"""A hook as a process: it exits 0, in time, with one whole reply or none, whatever happens.

It runs before every prompt, so it imports next to nothing unless the daemon does not answer.
"""

import _thread
import gc
import os
import select
import sys
import time

from ygg.errors import Interrupted, YggError
from ygg.system import thin_client

TYPE_CHECKING = False  # Importing `typing` would take longer than the rest of this module.
if TYPE_CHECKING:
    from collections.abc import Callable

    from ygg.agents.hooks.ending import Ending

# Of the two seconds that a hook may take, the rest is for starting Python on a busy machine.
DEADLINE_S = 1.7
# An end hook stops waiting this much sooner, to say what is unsent. Claude Code ends the last one
# of a conversation after 1.5 s.
_TURN_END_S, _CONVERSATION_END_S = 0.1, 0.55
_MAX_INPUT_BYTES = 8 * 1024 * 1024
_CHUNK_BYTES = 1024 * 1024
# A host that closes the pipe does so right after it has written.
_CLOSING_S = 0.02
_LATE = "it ran out of time. `ygg doctor` may say why"


def run_and_exit(arguments: list[str]) -> None:
    gc.disable()  # Without a daemon, it would walk all the store's modules again and again.
    answer = _end if "handover" in arguments else reply_to
    try:
        in_time(lambda deadline: _write(1, answer(arguments, _read_input(), deadline)))
    finally:
        os._exit(0)  # An orderly exit would wait for whatever is stuck.


def _end(arguments: list[str], stdin: bytes, deadline: float) -> bytes:
    """After a turn or a conversation: the hand-over, and then the wait for unsent saves."""
    deadline -= _CONVERSATION_END_S if b'"sessionend"' in stdin.lower() else _TURN_END_S
    home = thin_client.home_folder(os.environ.get("YGG_HOME"))
    syncs = any(map(os.path.exists, (f"{home}/git/repositories.json", f"{home}/link/peers.json")))
    is_off = os.environ.get("YGG_HOOKS") == "off" or os.environ.get("YGG_ENGINE_URL", "").strip()
    ending: Ending | None = None

    def work(_: float) -> None:
        nonlocal ending
        if syncs and not is_off:
            from ygg.agents.hooks.ending import Ending

            ending = Ending(_invocation(arguments, stdin, deadline))
        reply_to(arguments, stdin, deadline)
        if ending:
            ending.wait()

    is_finished = _finishes(work, deadline)
    unsent, reply = ending.report() if ending else ("", "")
    if unsent or not is_finished:
        complain(unsent or _LATE)
    return reply.encode()


def in_time(work: "Callable[[float], object]") -> None:
    """Runs `work` with its deadline, and returns by then. Trouble goes to standard error."""
    if not _finishes(work, time.time() + DEADLINE_S):
        complain(_LATE)


def _finishes(work: "Callable[[float], object]", deadline: float) -> bool:
    finished = _thread.allocate_lock()

    def run() -> None:
        try:
            work(deadline)
        except YggError as error:
            complain(str(error))
        except Exception as error:
            complain(f"it failed with {type(error).__name__}")
        finally:
            finished.release()

    finished.acquire()
    _thread.start_new_thread(run, ())
    return finished.acquire(timeout=max(deadline - time.time(), 0))


def complain(message: str) -> None:
    _write(2, f"ygg hook: {message}\n".encode(errors="replace"))


def _invocation(arguments: list[str], stdin: bytes, deadline: float) -> thin_client.Invocation:
    try:
        cwd = os.getcwd()
    except OSError:  # The folder was removed under us.
        cwd = os.sep
    return thin_client.Invocation(deadline, cwd, arguments, dict(os.environ), stdin)


def reply_to(arguments: list[str], stdin: bytes, deadline: float) -> bytes:
    invocation = _invocation(arguments, stdin, deadline)
    if os.environ.get("YGG_HOOKS") == "off":
        return b""
    home = thin_client.home_folder(os.environ.get("YGG_HOME"))
    is_elsewhere = bool(os.environ.get("YGG_ENGINE_URL", "").strip())
    if "tool" in arguments:
        from ygg.agents.hooks.tool_event import is_uneventful

        if not is_elsewhere and is_uneventful(stdin, invocation.cwd, home):
            return b""

    try:
        # No limit after the handshake: a daemon that is alive may have the hook's whole time.
        status, reply = (0, b"") if is_elsewhere else invocation.send(home, thin_client.HOOK_PATH)
    except Interrupted:
        status, reply = 0, b""
    if status == thin_client.OK:
        return reply

    from ygg.agents.hooks.in_process import respond_here

    return respond_here(invocation, complain, ask_daemon=is_elsewhere or bool(status)).encode()


def _read_input() -> bytes:
    """Stops at the end of the object, since a host may leave the pipe open."""
    received = b""
    try:
        while not os.isatty(0) and len(received) < _MAX_INPUT_BYTES:
            received += (chunk := os.read(0, _CHUNK_BYTES))
            if not chunk or (chunk.rstrip().endswith(b"}") and _is_whole(received)):
                break
    except OSError:
        pass
    return received


def _is_whole(received: bytes) -> bool:
    """Parses it only if the pipe stays open and silent, since `json` is slow to load."""
    if sys.platform != "win32" and select.select([0], [], [], _CLOSING_S)[0]:
        return False
    from ygg.agents.hooks.tool_event import parse

    return parse(received) is not None


def _write(descriptor: int, content: bytes) -> None:
    try:  # noqa: SIM105  # `contextlib` is slow to load.
        thin_client.write(descriptor, content)
    except OSError:  # The host has gone.
        pass
