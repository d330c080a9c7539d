"""The short code."""

import asyncio
import ssl
from contextlib import suppress

import pytest

from tests.support.links import started
from tests.sync.link.joining.test_pairing import stranger  # noqa: F401
from ygg_certs.words import WORDS, KeyAgreement, ShortCode
from ygg_sync.link.errors import LinkError, LinkRefusal
from ygg_sync.link.joining.joiner import Terms


@pytest.fixture
async def pair(new_local):
    async with started(new_local, "laptop", "desktop") as machines:
        yield machines


async def join(joiner, words, port):
    meeting = await joiner.link.joiner.meet(str(words), Terms(), f"127.0.0.1:{port}")
    return await joiner.link.accept(meeting)


def test_words_are_short_and_forgive_typing():
    assert len(set(WORDS)) == 256
    assert len("99") + 3 * (1 + max(map(len, WORDS))) <= 40
    for typed in ("7-maple-otter-quilt", " 7 Maple  OTTER quilt\n", "'07–maple - otter-quilt'"):
        assert ShortCode.parse(typed) == (7, ("maple", "otter", "quilt"))
    assert not any(map(ShortCode.parse, ("", "7-maple", "maple-otter", "ygg://")))


@pytest.mark.parametrize("message", [b"", b"A", b"B" + bytes(32), b"B" + b"\xff" * 32])
def test_a_malformed_message_proves_nothing(message):
    code = ShortCode.new()
    one, other = (KeyAgreement(code, "joiner").proofs(message, "a", "b") for _ in range(2))
    assert one != other


async def test_the_words_link_once_and_the_inviter_names_the_joiner(pair):
    laptop, desktop = pair
    laptop.local.save("by words")
    invitation = await laptop.link.reception.invite(name="big box")
    assert (await join(desktop, invitation.words, invitation.code.port)).in_sync
    assert (desktop.local.texts(), await laptop.peer_names()) == (["by words"], ["big box"])
    assert (await laptop.link.reception.wait_for_ending()).is_linked
    with pytest.raises(LinkRefusal, match="used"):
        await join(desktop, invitation.words, invitation.code.port)


async def test_one_wrong_guess_spends_the_words_but_not_the_long_code(pair):
    laptop, desktop = pair
    invitation = await laptop.link.reception.invite()
    words, port = invitation.words, invitation.code.port
    with pytest.raises(LinkRefusal, match="word 3 is mistyped"):
        await join(desktop, f"{words}x", port)
    assert "wrong words came from 127.0.0.1" in (await laptop.link.reception.wait_for_ending()).text
    with pytest.raises(LinkRefusal, match="used"):
        await join(desktop, words, port)
    for address in ("a b:1", "host:0", "host:x"):
        with pytest.raises(LinkRefusal, match="HOST:PORT"):
            await desktop.link.joiner.offer_of(str(words), address)
    assert (await desktop.redeem(str(invitation.code))).in_sync


async def test_a_relay_with_its_own_certificate_fails(pair, stranger):  # noqa: F811
    laptop, desktop = pair
    invitation = await laptop.link.reception.invite()
    trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    trusting.check_hostname, trusting.verify_mode = False, ssl.CERT_NONE
    overheard = bytearray()

    async def copy(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                overheard.extend(data)
                writer.write(data)
        writer.close()

    async def relay(reader, writer):
        onward = await asyncio.open_connection("127.0.0.1", invitation.code.port, ssl=trusting)
        await asyncio.gather(copy(reader, onward[1]), copy(onward[0], writer))

    context = stranger.server_context([])
    async with await asyncio.start_server(relay, "127.0.0.1", 0, ssl=context) as server:
        with pytest.raises(LinkError, match="something is in between"):
            await join(desktop, invitation.words, server.sockets[0].getsockname()[1])
    assert b"POST /proof" in overheard
    assert invitation.code.secret.encode() not in overheard
    assert laptop.link.reception.ending.is_alarming
    assert await laptop.peer_names() == await desktop.peer_names() == []
