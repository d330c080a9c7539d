"""Several loopback connections over one pair of byte streams, so that one login carries them all.

It uses threads, since Windows cannot wait for a pipe and a socket together. What it carries is TLS.
"""

import itertools
import socket
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import IO

# A connection's number, and how many of its bytes follow.
_HEADER = struct.Struct("!II")
_OPENED, _ENDED = 0xFFFFFFFF, 0
_CHUNK_BYTES = 256 * 1024
# A pairing and a session need a handful.
_MAX_CONNECTIONS = 16


def in_background(work: Callable[[], object]) -> threading.Thread:
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    return thread


def write_all(stream: IO[bytes], data: bytes) -> None:
    """An unbuffered stream may take a part only."""
    rest = memoryview(data)
    while rest:
        rest = rest[stream.write(rest) :]


class Tunnel:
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
        in_background(lambda: self._accept(entrance))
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
        in_background(lambda: self._forward(number, connection))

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
            write_all(self._outgoing, _HEADER.pack(number, size) + data)
