"""A daemon that has none of the shell's variables, against a real sshd and real ssh agents."""

import re
import socket
import subprocess

import pytest

from tests.git_sync.test_auto import BEHIND, QUICK, attempt
from tests.support.agents import run_hook
from tests.support.machine import eventually
from tests.support.repositories import bare, git
from tests.support.ssh import agent_with, install, script, ssh_server
from ygg.daemon.auto_sync import GAP_S, Schedule
from ygg_sync.git.errors import LoginRefused
from ygg_sync.git.location import repository_at
from ygg_sync.git.media.medium import Known
from ygg_sync.git.media.remote import Remote
from ygg_sync.git.workspace import Workspace
from ygg_sync.link.errors import LinkError, SetupNeeded
from ygg_sync.link.tunnels import stdio
from ygg_sync.link.tunnels.command import Command
from ygg_sync.logins import REST_S

pytestmark = pytest.mark.needs("git", "posix")


@pytest.fixture
def sshd(tmp_path, monkeypatch):
    """`gate.key` is the one that fits. ssh is not told of it, so only an agent can offer it."""
    with ssh_server(tmp_path, monkeypatch) as gate:
        gate.key, gate.config = tmp_path / "sshd" / "user", tmp_path / "sshd" / "ssh"
        others = re.sub(r"Identit.*\n", "", gate.config.read_text())
        gate.config.write_text(f"IdentityFile none\n{others}")
        yield gate


def new_keys(folder, count):
    keys = [folder / f"key{number}" for number in range(count)]
    for key in keys:
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    return keys


def test_automatic_sync_uses_the_login_that_worked_and_then_a_new_one(sshd, new_machine, tmp_path):
    def has_failed():
        return laptop.client.repositories()[0]["error"]

    def arrives(text):
        return eventually(lambda: git(stick, "grep", text, "ygg", check=False))

    stick = bare(tmp_path / "m.git")
    laptop = new_machine("auto", prelude=QUICK, env={"GIT_SSH_COMMAND": "false"})
    shell = {"GIT_SSH_COMMAND": f"ssh -F {sshd.config}"}
    with agent_with(sshd.key) as first, agent_with(*new_keys(tmp_path, 1)) as unrelated:
        laptop.run("sync", "--repo", f"server:{stick}", "--auto", "on", env=shell | first)
        laptop.run("remember", "kiln", env=unrelated)
        arrives("kiln")
        eventually(lambda: laptop.client.repositories()[0]["in_sync"])
    laptop.save("glaze")
    assert "Permission denied" in eventually(has_failed)
    with agent_with(sshd.key) as second:
        run_hook(laptop.env | second, "session-start", payload={"session_id": "one"})
        arrives("glaze")
        laptop.stop()


def test_auto_on_fails_if_the_login_needed_a_person(sshd, ygg, tmp_path, monkeypatch):
    subprocess.run(["ssh-keygen", "-q", "-p", "-N", "kiln door", "-f", sshd.key], check=True)
    sshd.config.write_text(f"IdentityFile {sshd.key}\n{sshd.config.read_text()}")
    monkeypatch.setenv("SSH_ASKPASS", str(script(tmp_path / "person", "echo kiln door")))
    monkeypatch.setenv("SSH_ASKPASS_REQUIRE", "force")
    done = ygg("sync", "--repo", f"server:{bare(tmp_path / 'm.git')}", "--auto", "on", code=1)
    assert "cannot log in without asking" in done.err
    assert "From now on" not in done.out + done.err


def test_a_link_rests_after_a_refusal_and_uses_the_agent_of_a_new_login(
    sshd, new_machine, tmp_path
):
    laptop, server = new_machine("laptop"), new_machine("server")
    install(tmp_path / "sshd" / ".local" / "bin", server)
    with agent_with(sshd.key) as first:
        laptop.run("link", "--ssh", "server", env=first)
    sshd.drop()
    eventually(lambda: "Permission denied" in laptop.log())
    logins = sshd.opened
    laptop.save("kiln")
    with agent_with(sshd.key) as second:
        laptop.run("remember", "glaze", env=second)
        eventually(lambda: server.texts() == ["glaze", "kiln"])
    assert sshd.opened == logins + 1
    laptop.stop()


@pytest.mark.parametrize(
    ("config", "other_keys", "server", "cause"),
    [
        ("Host far\nProxyJump jump\n", 0, "", "Permission denied"),
        ("Host far\nProxyJump jump\nControlPersist 5\nControlPath control\n", 0, "", "denied"),
        ("Host far\nProxyJump jump\n", None, "DisableForwarding yes\n", "prohibited"),
        ("", 8, "", "Too many authentication failures"),
    ],
)
def test_a_refusal_is_named_and_earns_a_rest(
    sshd, tmp_path, monkeypatch, config, other_keys, server, cause
):
    with sshd.config.open("a") as file:
        file.write(config)
    with (tmp_path / "sshd" / "sshd").open("a") as file:
        file.write(server)
    keys = [sshd.key] if other_keys is None else new_keys(tmp_path, other_keys)
    with agent_with(*keys) as login:
        monkeypatch.setenv("SSH_AUTH_SOCK", login["SSH_AUTH_SOCK"])
        with pytest.raises(SetupNeeded, match=cause):
            stdio.Caller(Command.ssh("far")).open(stdio.Knock(""))
        workspace = Workspace(tmp_path / "work", "none", 60)
        with pytest.raises(LoginRefused):
            Remote(repository_at("far:m.git"), workspace, Known(), "update").fetch()


def test_a_host_that_is_down_behind_its_jump_host_earns_no_rest(sshd, monkeypatch):
    with socket.socket() as closed, agent_with(sshd.key) as login:
        closed.bind(("127.0.0.1", 0))
        far = f"Host far\nProxyJump jump\nPort {closed.getsockname()[1]}\n"
        sshd.config.write_text(f"{far}Host *\n{sshd.config.read_text()}")
        monkeypatch.setenv("SSH_AUTH_SOCK", login["SSH_AUTH_SOCK"])
        with pytest.raises(LinkError, match="connect failed") as failure:
            stdio.Caller(Command.ssh("far")).open(stdio.Knock(""))
    assert not isinstance(failure.value, SetupNeeded)


def test_automatic_sync_rests_after_a_refusal_until_a_new_login():
    schedule, refused = Schedule(), BEHIND._replace(has_failed=True, is_login_refused=True)
    assert attempt(schedule, BEHIND, "a", 0) == (True, None)
    assert attempt(schedule, refused, "b", GAP_S) == (False, REST_S - GAP_S)
    assert schedule.begin([refused], "b", GAP_S, ["a new agent"]) == (["host"], None)
