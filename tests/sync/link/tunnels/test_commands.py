"""`ygg link --ssh` and `--via`: a real sshd, and real daemons with no route between them."""

import shlex
import subprocess
import sys
import time

import pytest

from tests.support.machine import eventually
from tests.support.repositories import bare, git
from tests.support.ssh import install, script, ssh_server
from ygg_sync.link.errors import LinkError, LinkRefusal, NeedsTerminal, SetupNeeded
from ygg_sync.link.tunnels import command, stdio
from ygg_sync.link.tunnels.command import Command

if sys.platform != "linux":
    pytest.skip("network namespaces need Linux", allow_module_level=True)

from tests.sync.link.network.test_real_networks import network  # noqa: F401


def listening_beyond_loopback(host):
    listed = subprocess.check_output([*host.prefix, "ss", "-Hltun"], text=True)
    return [line for line in listed.splitlines() if "127.0.0.1:" not in line]


@pytest.fixture
def sshd(tmp_path, monkeypatch):
    with ssh_server(tmp_path, monkeypatch) as gate:
        yield gate


def test_over_ssh_to_a_host_with_no_route(sshd, network, new_machine, tmp_path):  # noqa: F811
    laptop, server = new_machine("laptop"), network.host("server", "")
    sshd.command[:0] = server.prefix
    install(tmp_path / "sshd" / ".local" / "bin", server)
    greeter = script(
        tmp_path / "greet", 'printf "Welcome!\\n\\377 $ "; eval "$SSH_ORIGINAL_COMMAND"'
    )
    with (tmp_path / "sshd" / "sshd").open("a") as config:
        config.write(f"ForceCommand {greeter}\n")
    laptop.save("from the laptop")
    assert laptop.run("link", "--ssh", "server").out == "linked with server: received 0, sent 1\n"
    server.save("from the server")
    eventually(lambda: len(laptop.texts()) == 2)
    assert (sshd.opened, listening_beyond_loopback(server)) == (1, [])

    # The far side changes a grant, and the same login carries the new session.
    server.client.new_space("work")
    assert server.client.share_space("work", "laptop")["spaces"] == ["shared", "work"]
    assert sshd.opened == 1

    server.stop()
    eventually(lambda: "has stopped" in laptop.log())
    assert not server.client.home.has_daemon()
    laptop.save("starts the far daemon")
    eventually(lambda: "starts the far daemon" in server.texts())
    server.process = None
    server.namespace.inside(server.run, "stop")

    (tmp_path / "sshd" / "user.pub").write_text("")
    assert "wants a password" in laptop.run("link", "--list").out
    logins = sshd.opened
    laptop.save("must not knock again")
    time.sleep(1.2)
    assert sshd.opened == logins


def test_git_a_dropped_login_and_a_revocation_over_one_sshd(sshd, network, new_machine, tmp_path):  # noqa: F811
    laptop, server = new_machine("laptop"), network.host("server", "")
    sshd.command[:0] = server.prefix
    install(tmp_path / "sshd" / "bin", server)
    laptop.client.link_via(ssh="server")
    sshd.drop()
    laptop.save("after the drop")
    eventually(lambda: server.texts() == ["after the drop"])

    repository = bare(tmp_path / "m.git")
    laptop.run("sync", "--repo", f"server:{repository}")
    assert "after the drop" in git(repository, "grep", "drop", "ygg")

    server.namespace.inside(server.run, "revoke", "laptop", "--yes")
    laptop.save("from the thief")
    assert "revoked" in laptop.run("link", "--sync", code=1).err
    assert "revoked" in laptop.run("link", "--ssh", "server", code=None).err
    assert server.texts() == ["after the drop"]
    eventually(lambda: sshd.closed == sshd.opened)


def test_behind_a_prefix_with_one_space_and_an_idle_link(network, new_machine, tmp_path):  # noqa: F811
    laptop, box = new_machine("laptop"), network.host("box", "")
    install(tmp_path / "box-bin", box)
    wire = tmp_path / "wire"
    enter = f'{shlex.join(box.prefix)} env PATH={tmp_path}/box-bin:/usr/bin:/bin "$@"'
    via = str(script(tmp_path / "enter", f"tee -a {wire} | {enter} | tee -a {wire}"))
    laptop.client.new_space("skunkworks")
    laptop.client.move_project("billing", "skunkworks")
    laptop.save("Cents, never floats", project="billing")
    laptop.save("The blog uses bun")
    assert "no space 'other'" in laptop.run("link", "--via", via, "--space", "other", code=2).err
    peer = laptop.client.link_via(via, spaces=["skunkworks"], name="dev")
    assert (peer["name"], peer["spaces"], peer["address"]) == ("dev", ["skunkworks"], via)
    assert box.texts() == ["Cents, never floats"]

    def is_silent_for(seconds):
        before = wire.stat().st_size
        time.sleep(seconds)
        return wire.stat().st_size == before

    eventually(lambda: is_silent_for(1))
    assert b"floats" not in wire.read_bytes()

    # The command is kept, and the far side's write waits for the next call.
    laptop.stop()
    box.save("Tax is rounded once", project="billing")
    assert "by a command" in box.client.sync_peers()[0]["error"]
    laptop.start()
    eventually(lambda: "Tax is rounded once" in laptop.texts())
    assert laptop.rest("POST", "/sync/link/run", {"command": via})[0] == 400


def test_a_command_that_asks_works_from_a_terminal(new_machine, tmp_path):
    laptop, server = new_machine("laptop"), new_machine("server")
    install(tmp_path / "far", server)
    asking = script(
        tmp_path / "asking",
        '[ "$SSH_ASKPASS_REQUIRE" ] && echo "sudo: a password is required" >&2 && exit 1\n'
        f'PATH={tmp_path}/far:$PATH exec "$@"',
    )
    assert "nothing was linked" in laptop.run("link", "--via", asking, code=1).err
    assert "link --sync" in laptop.client.link_via(str(asking), prompts=True)["warnings"][0]
    eventually(lambda: laptop.client.peers()[0]["needs_terminal"])
    server.save("fetched by hand")
    [peer] = laptop.client.sync_peers(prompts=True)
    assert (peer["in_sync"], laptop.texts()) == (True, ["fetched by hand"])


@pytest.mark.parametrize(
    ("far", "kind", "words"),
    [
        ('PATH=/usr/bin:/bin SHELL=/bin/sh exec "$@"', SetupNeeded, "uv tool install"),
        ("echo 'exec: \"ygg\": executable file not found'; exit 126", SetupNeeded, "no ygg"),
        ("printf 'ygg-stdio 1\\r\\n'", SetupNeeded, "Leave out -t"),
        ("echo ygg-stdio 1", SetupNeeded, "add -i"),
        ("echo ygg-stdio 1; echo nonsense; cat", LinkError, "no answer"),
        ("exec yes Welcome to this machine, which has a lot to say", SetupNeeded, "prints a lot"),
        ("echo 'Host key verification failed.' >&2; exit 255", NeedsTerminal, "once"),
        ("printf 'No such container\\033[2J' >&2; exit 1", LinkError, r"1: No such container\["),
        ("echo 'Confirm user presence for key' >&2; sleep 600", NeedsTerminal, "a touch"),
    ],
)
def test_each_failure_is_named(tmp_path, monkeypatch, far, kind, words):
    monkeypatch.setattr(command, "_SEARCH", "exit 127")  # Never this machine's own ygg.
    if "sleep" in far:
        real = stdio._Process._within

        def once_it_has_spoken(self, _seconds, read):
            eventually(lambda: self._said)
            return real(self, 0, read)

        monkeypatch.setattr(stdio._Process, "_within", once_it_has_spoken)
    with pytest.raises(kind, match=words):
        stdio.Caller(Command.prefix(str(script(tmp_path / "far", far)))).open(stdio.Knock(""))


def test_bad_commands_are_refused():
    for text in ("", "sh 'open", "no-such-program-here", "x" * 5000):
        with pytest.raises(LinkRefusal):
            Command.prefix(text)
    for host in ("", "-oProxyCommand=true", "two words"):
        with pytest.raises(LinkRefusal, match="one host"):
            Command.ssh(host)
