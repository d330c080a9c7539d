"""Bad input on the link port costs only its own connection."""

import json
import socket
import zlib
from contextlib import ExitStack, suppress

import aiohttp
import pytest

from tests.support.machine import eventually
from tests.sync.link.joining.test_pairing import PROTOCOL, invitation, status_of
from ygg import Refusal
from ygg_certs.identity import Identity
from ygg_sync.change import write
from ygg_sync.link.joining import pairing
from ygg_sync.link.network import listener
from ygg_sync.link.protocol import frames, session


def is_closed(connection):
    connection.setblocking(False)
    with suppress(BlockingIOError):
        with suppress(ConnectionError):
            connection.recv(1)
        return True
    return False


async def test_a_malformed_frame_ends_that_session_alone(linked):
    laptop, desktop = linked
    own, theirs = (Identity.load(each.home / "link" / "identity.pem") for each in (desktop, laptop))
    url = f"https://127.0.0.1:{invitation(laptop).port}/session"
    bomb = b"\x01" + zlib.compress(bytes(4 * frames.MAX_FRAME_BYTES), 1)
    for bad in (b"\x00junk", b"\x07", b"", bomb, bytes(frames.MAX_FRAME_BYTES + 1)):
        context = own.client_context(theirs.certificate)
        async with (
            aiohttp.ClientSession() as http,
            http.ws_connect(url, ssl=context, headers=PROTOCOL) as socket_,
        ):
            with suppress(ConnectionError):
                await socket_.send_bytes(bad)
            replies = [each.data async for each in socket_ if isinstance(each.data, bytes)]
            assert all(
                isinstance(
                    frames.decode(frames.address_of(data)[1]).body, frames.Hello | frames.Problem
                )
                for data in replies
            )
    laptop.save("the real session lives")
    eventually(lambda: desktop.texts() == ["the real session lives"])
    assert desktop.log().count("laptop:") == 0


def test_silent_connections_are_bounded_in_number_and_time(new_machine):
    quick = "import ygg_sync.link.network.listener as l; l.STRANGER_DEADLINE_S = 6"
    laptop, desktop = new_machine("laptop", prelude=quick), new_machine("desktop")
    code = invitation(laptop)
    with ExitStack() as stack:
        silent = [
            stack.enter_context(socket.create_connection(("127.0.0.1", code.port)))
            for _ in range(2 * listener.MAX_STRANGERS)
        ]
        assert desktop.client.link(str(code))["in_sync"]
        assert all(map(is_closed, silent[: listener.MAX_STRANGERS]))
        eventually(lambda: all(map(is_closed, silent)))
    assert "broke" not in desktop.log()


def test_pairing_bodies_and_attempts_are_bounded(new_machine):
    laptop, desktop = new_machine("laptop"), new_machine("desktop")
    code = invitation(laptop)
    assert status_of(code.port, "POST", "/pair", body=b"x" * 20_000) in (413, None)
    for _ in range(pairing.MAX_FAILURES_PER_HOST):
        card = {"certificate": "", "name": "", "port": 1, "hosts": [], "secret": "guess"}
        assert status_of(code.port, "POST", "/pair", body=json.dumps(card)) == 403
    with pytest.raises(Refusal):
        desktop.client.link(str(code))
    assert desktop.client.link(str(invitation(laptop)))["in_sync"]


def test_a_protocol_mismatch_is_reported_on_both_sides(linked):
    laptop, desktop = linked
    desktop.stop()
    desktop.prelude = "import ygg_sync.link.protocol.frames as f; f.PROTOCOL -= 1"
    desktop.start()
    for each, advice in ((laptop, "update ygg there"), (desktop, "update ygg here")):
        (peer,) = each.client.sync_peers()
        assert not peer["in_sync"]
        assert advice in peer["error"].lower()


def test_the_send_queue_is_bounded():
    queue, big = session.SendQueue(), write(f"ygg_{0:032x}", 1, "n", {"content": "x" * 200_000})
    for _ in range(100):
        queue.extend([big])
        assert len(queue) * len(big.line) <= session.MAX_QUEUE_BYTES
