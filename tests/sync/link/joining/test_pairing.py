"""Who gets what on the link port."""

import http.client
import json
import socket
import ssl
import threading
from contextlib import closing, suppress
from dataclasses import replace

import pytest

from tests.support import platforms
from tests.support.machine import eventually
from ygg import Refusal, YggError
from ygg_certs import identity
from ygg_certs.code import PairingCode
from ygg_sync.link.protocol import frames

PROTOCOL = {"Ygg-Protocol": str(frames.PROTOCOL)}
UPGRADE = {
    "Upgrade": "websocket",
    "Connection": "Upgrade",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
    "Sec-WebSocket-Version": "13",
}


def status_of(port, method, path, key_file=None, headers=None, body=None):
    """None if TLS turns the caller away."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if key_file:
        context.load_cert_chain(key_file)
    with closing(http.client.HTTPSConnection("127.0.0.1", port, context=context)) as connection:
        try:
            connection.request(method, path, body, headers={**PROTOCOL, **(headers or {})})
            return connection.getresponse().status
        except OSError:
            return None


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def invitation(machine):
    return PairingCode.parse(machine.client.invite()["code"])


@pytest.fixture
def stranger(tmp_path):
    path = tmp_path / "stranger.pem"
    path.write_bytes(identity.generate())
    return identity.Identity.load(path)


def test_a_wrong_pin_does_not_spend_the_code(new_machine):
    laptop, desktop = new_machine("laptop"), new_machine("desktop")
    code = invitation(laptop)
    with pytest.raises(YggError, match="does not match the pin"):
        desktop.client.link(str(replace(code, fingerprint="0" * 64)))
    assert desktop.client.peers() == laptop.client.peers() == []
    assert desktop.client.link(str(code))["in_sync"]


def test_an_impostor_never_sees_the_secret(machine, stranger):
    heard = []
    with socket.create_server(("127.0.0.1", 0)) as server:

        def listen():
            raw, _ = server.accept()
            heard.append(b"")
            with (
                raw,
                suppress(OSError),
                stranger.server_context([]).wrap_socket(raw, True) as wrapped,
            ):
                heard.append(wrapped.recv(65536))

        listener = threading.Thread(target=listen)
        listener.start()
        code = PairingCode.new(["127.0.0.1"], server.getsockname()[1], "1" * 64)
        with pytest.raises(YggError, match="does not match the pin"):
            machine.client.link(str(code))
        listener.join()
    assert set(heard) == {b""}


def test_a_code_works_once(new_machine):
    laptop, desktop, third = (new_machine(name) for name in ("laptop", "desktop", "third"))
    laptop.save("private")
    code = invitation(laptop)
    with pytest.raises(Refusal, match="used, expired or mistyped"):
        third.client.link(str(replace(code, secret="0" * 32)))
    desktop.client.link(str(code))
    with pytest.raises(Refusal, match="used, expired"):
        third.client.link(str(code))
    with pytest.raises(Refusal, match="own"):
        laptop.client.link(str(invitation(laptop)))
    assert third.texts() == []


def test_an_expired_code_gets_nothing(new_machine, tmp_path):
    later = tmp_path / "later"
    clock = "import os, time; real = time.time\n"
    clock += f"time.time = lambda: real() + 301 * os.path.exists({str(later)!r})"
    laptop, desktop = new_machine("laptop", prelude=clock), new_machine("desktop")
    code = invitation(laptop)
    later.touch()
    with pytest.raises(Refusal, match="expired"):
        desktop.client.link(str(code))


def test_only_a_linked_certificate_gets_a_session(new_machine, stranger):
    laptop, desktop, third = (new_machine(name) for name in ("laptop", "desktop", "third"))
    desktop.link(laptop)
    third.link(laptop)
    port, desktop_key = invitation(laptop).port, desktop.home / "link" / "identity.pem"
    assert status_of(port, "GET", "/session", desktop_key, UPGRADE) == 101
    assert status_of(port, "GET", "/session", None, UPGRADE) == 403
    assert status_of(port, "GET", "/session", stranger.path, UPGRADE) is None
    token = {"Authorization": f"Bearer {laptop.client.home.token()}"}
    for method, path in (("GET", "/health"), ("GET", "/get_all"), ("POST", "/op/stats")):
        assert status_of(port, method, path, desktop_key, token) == 404

    assert laptop.run("unlink", "desktop").out == "unlinked desktop\n"
    assert status_of(port, "GET", "/session", desktop_key, UPGRADE) == 403
    laptop.save("after the unlink")
    (peer,) = desktop.client.sync_peers()
    assert (peer["in_sync"], "pair again" in peer["error"]) == (False, True)
    assert desktop.texts() == []


def test_the_port_is_open_only_while_linked(new_machine):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    laptop = new_machine("laptop", env={"YGG_SYNC_PORT": str(port)})
    assert not is_open(port)
    new_machine("desktop").link(laptop)
    port = json.loads((laptop.home / "link" / "peers.json").read_text())["port"]
    assert is_open(port)
    laptop.client.unlink("desktop")
    eventually(lambda: not is_open(port))
    assert platforms.is_private(laptop.home / "link" / "identity.pem")


def test_a_taken_name_gets_a_suffix(new_machine):
    laptop = new_machine("laptop")
    for name in ("one", "two"):
        laptop.client.link(new_machine(name).client.invite()["code"], name="box")
    assert [peer["name"] for peer in laptop.client.peers()] == ["box", "box-2"]
