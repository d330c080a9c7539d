"""Both ends of `ygg link --stdio`: a greeting, one request and its answer, then a tunnel.

The far end speaks first, so whatever a shell prints or reads before it does no harm.
"""

import io
import itertools
import os
import signal
import socket
import struct
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO, cast

import msgspec

from ygg_sync import programs
from ygg_sync.link.errors import LinkError, LinkRefusal, SetupNeeded
from ygg_sync.link.protocol import frames
from ygg_sync.link.tunnels.command import Command, NotInstalled

GREETING = b"ygg-stdio 1"
# For a login through a jump host, and Python's start on a slow disk.
GREETING_S = 20.0
# The daemon there may have to start, and migrate its store.
_ANSWER_S = 75.0
_EXIT_S = 2.0
_MAX_BANNER_BYTES = 1024 * 1024
_MAX_LINE_BYTES = 64 * 1024
_KEPT_OUTPUT_BYTES = 4096
# A connection's number, and how many of its bytes follow.
_HEADER = struct.Struct("!II")
_OPENED, _ENDED = 0xFFFFFFFF, 0
_CHUNK_BYTES = 256 * 1024
# A pairing and a session need a handful.
_MAX_CONNECTIONS = 16


class Knock(msgspec.Struct, frozen=True):
    fingerprint: frames.Text
    pairs: bool = False
    ids: frames.Spaces = []
    """To pair in: the spaces that the near end holds."""
    names: frames.Texts = []
    """And those that it expects the far end to hold."""
    all: bool = False
    """And every other one of the far end's."""


class Welcome(msgspec.Struct, frozen=True):
    code: str = ""
    error: str = ""
    is_refusal: bool = False


def serve(
    incoming: IO[bytes],
    outgoing: IO[bytes],
    answer: Callable[[Knock], Welcome],
    connect: Callable[[], socket.socket],
) -> None:
    """The far end, until its input ends."""
    _write_all(outgoing, b"\n" + GREETING + b"\n")
    try:
        knock = msgspec.json.decode(incoming.readline(_MAX_LINE_BYTES), type=Knock)
    except (msgspec.DecodeError, ValueError, RecursionError):
        raise LinkRefusal("--stdio is for another ygg's `link --ssh` or `link --via`") from None
    welcome = answer(knock)
    _write_all(outgoing, msgspec.json.encode(welcome) + b"\n")
    if not welcome.error:
        Tunnel(incoming, outgoing).run(connect)


class Caller:
    """The near end: one run of a command. `close` may come from any thread, at any time."""

    def __init__(self, command: Command, *, prompts: bool = False) -> None:
        self.port = 0
        """While the tunnel is open, the loopback port that leads to the far link port."""
        self._command = command
        self._prompts = prompts
        self._process: _Process | None = None
        self._is_closed = False

    def open(self, knock: Knock) -> Welcome:
        missing = LinkError("it was cut short")
        for words in self._command.attempts(prompts=self._prompts):
            process = self._process = _Process(self._command, words, prompts=self._prompts)
            try:
                if not self._is_closed:
                    welcome = process.greet(knock)
                    self.port = process.tunnel.open_entrance()
                    _in_background(self._carry)
                    return welcome
            except NotInstalled as error:
                missing = error
            finally:
                if not self.port:
                    process.release()
        raise missing

    def close(self) -> None:
        self._is_closed, self.port = True, 0
        if self._process:
            self._process.stop()

    def _carry(self) -> None:
        assert self._process is not None
        self._process.tunnel.run()
        self.port = 0
        self._process.release()


class _Process:
    def __init__(self, command: Command, words: list[str], *, prompts: bool) -> None:
        self._command = command
        self._prompts = prompts
        self._said = b""
        self._is_late = False
        try:
            self._child = child = programs.start(
                words,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=None if prompts else subprocess.PIPE,
                cwd=command.folder if os.path.isdir(command.folder) else None,
                env=command.environment(prompts=prompts),
                start_new_session=not prompts,  # With no terminal, nothing can ask on one.
                creationflags=0 if prompts else programs.NO_WINDOW,
            )
        except OSError as error:
            raise SetupNeeded(f"{words[0]} cannot be run: {error.strerror}") from None
        self._input = cast(IO[bytes], child.stdin)
        self._output = io.BufferedReader(cast(io.RawIOBase, child.stdout))
        self.tunnel = Tunnel(self._output, self._input)
        self._listening = _in_background(self._keep_last_words)

    def greet(self, knock: Knock) -> Welcome:
        self._within(GREETING_S, self._skip_to_greeting)
        with suppress(OSError):
            _write_all(self._input, msgspec.json.encode(knock) + b"\n")
        line = self._within(_ANSWER_S, lambda: self._output.readline(_MAX_LINE_BYTES))
        if not line and not self._is_late:
            raise SetupNeeded(
                f"`{self._command.shown}` does not pass its input on. For docker, add -i"
            )
        try:
            welcome = msgspec.json.decode(line, type=Welcome)
        except (msgspec.DecodeError, ValueError, RecursionError):
            raise LinkError("the ygg there gave no answer; see `ygg logs` there") from None
        if welcome.error:
            error = f"there: {''.join(filter(str.isprintable, welcome.error[:500]))}"
            raise (LinkRefusal if welcome.is_refusal else LinkError)(error)
        return welcome

    def stop(self) -> None:
        self.tunnel.end()
        self._signal(signal.SIGTERM)
        forcing = threading.Timer(_EXIT_S, self._signal, [getattr(signal, "SIGKILL", 9)])
        forcing.daemon = True
        forcing.start()

    def release(self) -> None:
        """By the thread that reads its output, when that is done."""
        self.stop()
        with self.tunnel.writing, suppress(OSError):
            self._input.close()
        self._output.close()
        self._child.wait()

    def _signal(self, number: int) -> None:
        """Until it is waited for, its id cannot have gone to another process."""
        if self._child.returncode is None:
            with suppress(OSError):
                if sys.platform == "win32":
                    self._child.kill()
                elif self._prompts:
                    self._child.send_signal(number)
                else:
                    os.killpg(self._child.pid, number)

    def _within(self, seconds: float, read: Callable[[], bytes]) -> bytes:
        def give_up() -> None:
            self._is_late = True
            self.stop()

        deadline = threading.Timer(seconds, give_up)
        deadline.daemon = True
        if not self._prompts:  # A person may take any time, and has Ctrl-C.
            deadline.start()
        try:
            return read()
        finally:
            deadline.cancel()

    def _skip_to_greeting(self) -> bytes:
        skipped, last = 0, b""
        while line := self._output.readline(_MAX_LINE_BYTES):
            if line == GREETING + b"\n":
                return line
            if line.rstrip() == GREETING:
                raise SetupNeeded(f"`{self._command.shown}` gives ygg a terminal. Leave out -t")
            if (skipped := skipped + len(line)) > _MAX_BANNER_BYTES:
                raise SetupNeeded(f"`{self._command.shown}` prints a lot, and does not start ygg")
            last = line if line.strip() else last
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(_EXIT_S)
        self._listening.join(_EXIT_S)
        # Docker reports a missing program on its standard output.
        said = (self._said or last).decode(errors="replace")
        raise self._command.failure(None if self._is_late else self._child.returncode, said)

    def _keep_last_words(self) -> None:
        if errors := self._child.stderr:
            with errors:
                while data := errors.read(_KEPT_OUTPUT_BYTES):
                    self._said = (self._said + data)[-_KEPT_OUTPUT_BYTES:]


class Tunnel:
    """Several loopback connections over one pair of streams, so that one login carries them all.

    It uses threads, since Windows cannot wait for a pipe and a socket together. It carries TLS.
    """

    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        """`incoming` is buffered, and `outgoing` is not."""
        self.writing = threading.Lock()
        self._incoming = incoming
        self._outgoing = outgoing
        self._sockets: dict[int, socket.socket] = {}
        self._entrance: socket.socket | None = None
        self._has_ended = False

    def open_entrance(self) -> int:
        """At the near end: a loopback port whose connections come out at the far end."""
        entrance = self._entrance = socket.create_server(("127.0.0.1", 0))
        _in_background(lambda: self._accept(entrance))
        return int(entrance.getsockname()[1])

    def run(self, connect: Callable[[], socket.socket] | None = None) -> None:
        """Until the stream ends. Only the far end has `connect`, so it can open nothing here."""
        with suppress(OSError, ValueError):
            while len(header := self._incoming.read(_HEADER.size)) == _HEADER.size:
                number, size = _HEADER.unpack(header)
                if size == _OPENED and connect and number not in self._sockets:
                    try:
                        self._attach(number, connect())
                    except OSError:
                        self._send(number, _ENDED)
                elif size > _CHUNK_BYTES:
                    break
                else:
                    self._deliver(number, self._incoming.read(size))
        self.end()

    def end(self) -> None:
        self._has_ended = True
        for each in list(self._sockets.values()):
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
        if entrance := self._entrance:
            # Only a connection wakes a waiting accept on every system.
            with suppress(OSError):
                socket.create_connection(entrance.getsockname(), 1).close()

    def _accept(self, entrance: socket.socket) -> None:
        with entrance, suppress(OSError, ValueError):
            for number in itertools.count():
                accepted, _ = entrance.accept()
                if self._has_ended:
                    accepted.close()
                    return
                self._attach(number, accepted, announce=True)

    def _attach(self, number: int, connection: socket.socket, *, announce: bool = False) -> None:
        if len(self._sockets) >= _MAX_CONNECTIONS:
            connection.close()
            return
        connection.settimeout(None)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._sockets[number] = connection
        if announce:
            self._send(number, _OPENED)
        _in_background(lambda: self._forward(number, connection))

    def _forward(self, number: int, connection: socket.socket) -> None:
        with connection, suppress(OSError, ValueError):
            try:
                while data := connection.recv(_CHUNK_BYTES):
                    self._send(number, len(data), data)
            finally:
                del self._sockets[number]
                self._send(number, _ENDED)

    def _deliver(self, number: int, data: bytes) -> None:
        if connection := self._sockets.get(number):
            with suppress(OSError):
                if data:
                    connection.sendall(data)
                else:
                    connection.shutdown(socket.SHUT_WR)

    def _send(self, number: int, size: int, data: bytes = b"") -> None:
        with self.writing:
            _write_all(self._outgoing, _HEADER.pack(number, size) + data)


def _in_background(work: Callable[[], object]) -> threading.Thread:
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread


def _write_all(stream: IO[bytes], data: bytes) -> None:
    """An unbuffered stream may take a part only."""
    rest = memoryview(data)
    while rest:
        rest = rest[stream.write(rest) :]
