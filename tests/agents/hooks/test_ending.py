"""When an end hook returns, the saves have been sent, or it has said that they have not."""

import json
import sys

import pytest

from tests.support.agents import PATIENT_YGG, StdioServer, run_hook, with_deadlines
from tests.support.machine import PATIENCE_S, eventually
from tests.support.repositories import bare, every_object, served, ssh_host
from tests.support.ssh import script
from ygg.domain import handover
from ygg_sync.locks import is_held

pytestmark = pytest.mark.needs("git")

# With this, only the hook can have sent a save.
NEVER = "from ygg.daemon import auto_sync; auto_sync.SETTLE_S = 600"


def end(machine, event="SessionEnd", command=PATIENT_YGG, **payload):
    payload |= {"hook_event_name": event, "session_id": "one"}
    done = run_hook(machine.env, "handover", payload=payload, command=command)
    said = json.loads(done.stdout)["systemMessage"].removeprefix("ygg: ") if done.stdout else ""
    assert done.stderr.decode().strip().removeprefix("ygg hook: ") == said
    return said


def has_settled(machine):
    run = machine.client.home.run
    return not (list(run.glob("send/*")) or is_held(run / "send-worker.lock"))


@pytest.fixture
def remote(tmp_path):
    return bare(tmp_path / "m.git")


@pytest.fixture
def url(remote):
    with served(remote) as address:
        yield address


@pytest.fixture
def alone(new_machine, url):
    """No daemon ever runs there."""
    machine = new_machine("alone", start=False)
    yield machine
    eventually(lambda: has_settled(machine))


def test_a_save_is_sent_with_no_daemon_and_no_hook(alone, remote, url):
    alone.client.sync_repositories(repo=url, auto=True)
    alone.run("remember", "Glaze twice")
    eventually(lambda: "Glaze twice" in every_object(remote))
    eventually(lambda: has_settled(alone))
    without_store = [sys.executable, "-P", "-c"]
    without_store += [f"import sys; sys.modules['sqlalchemy'] = None\n{PATIENT_YGG[-1]}"]
    assert end(alone, command=without_store) == ""


@pytest.mark.parametrize("event", ["Stop", "SessionEnd"])
@pytest.mark.parametrize("has_daemon", [True, False])
def test_the_last_of_several_saves_is_not_held_back(alone, remote, url, has_daemon, event):
    alone.client.sync_repositories(repo=url, auto=True)
    if has_daemon:
        alone.prelude = NEVER
        alone.start()
    with StdioServer(alone.env) as server:
        server.call("ygg_remember", content="Glaze twice")
        alone.run("remember", "Wear gloves")
        server.call("ygg_remember", content="Sand the foot")
    assert end(alone, event) == ""
    assert all(text in every_object(remote) for text in ("Glaze twice", "gloves", "the foot"))


@pytest.mark.parametrize("has_daemon", [True, False])
def test_the_hand_over_and_the_chat_are_sent_too(alone, remote, url, tmp_path, has_daemon):
    alone.run("config", "set", "handover", "on")
    alone.run("chats", "on", "--sync", "shared", "--yes")
    alone.client.sync_repositories(repo=url, auto=True)
    if has_daemon:
        alone.prelude = NEVER
        alone.start()
    row = {"type": "user", "sessionId": "one", "uuid": "1", "cwd": str(tmp_path / "shop")}
    row |= {"timestamp": "2026-12-01T10:00:00Z", "message": {"role": "user", "content": "Fix it"}}
    (transcript := tmp_path / "one.jsonl").write_text(json.dumps(row) + "\n")
    assert end(alone, transcript_path=str(transcript)) == ""
    assert all(f'"key":"{kind}' in every_object(remote) for kind in ("cht_", handover.PREFIX))


def test_it_names_what_is_unsent_why_and_the_command(alone, remote, url):
    alone.client.sync_repositories(repo=url, auto=True)
    rule = script(remote / "hooks" / "pre-receive", "exit 1")
    alone.save("Glaze twice")
    said = end(alone, "Stop")
    assert said.startswith(f"Not sent to {url}: 1 change (it rejected the push")
    assert said.endswith("Run `ygg sync`.")
    assert end(alone, "Stop") == ""  # A turn that saved nothing does not wait or say it again.
    assert end(alone) == said
    assert said in alone.client.home.log.with_name("send.log").read_text()
    rule.unlink()
    assert end(alone) == ""
    assert "Glaze twice" in every_object(remote)


def test_it_gives_up_on_a_silent_host_and_spares_one_that_refused(
    alone, remote, tmp_path, monkeypatch
):
    with ssh_host(tmp_path / "sshd", monkeypatch) as sshd:
        alone.client.sync_repositories(repo=sshd.url(remote), auto=True)
        sshd.frozen, before = True, sshd.opened
        alone.save("Glaze twice")
        eventually(lambda: sshd.opened > before)
        assert "Run `ygg sync`" in end(alone, command=with_deadlines(3, PATIENCE_S))
        (tmp_path / "sshd" / "user.pub").write_text("")
        sshd.frozen = False
        sshd.drop()
        eventually(lambda: has_settled(alone))
        before = sshd.opened
        alone.save("Wear gloves")
        assert "Permission denied" in end(alone)
        assert sshd.opened == before


def test_a_connected_machine_has_the_saves_or_is_named(linked):
    laptop, desktop = linked
    laptop.client.call_here("remember", {"content": "Glaze twice", "project": "shop"})
    assert end(laptop) == ""
    assert desktop.texts() == ["Glaze twice"]
    desktop.stop()
    laptop.save("Wear gloves")
    eventually(lambda: not laptop.client.post("/sync/standing")["peers"][0]["connected"])
    assert end(laptop, "Stop") == ""
    assert end(laptop).startswith("Not sent to desktop: ")
    laptop.stop()
    assert end(laptop).endswith("may lack the saves. Run `ygg link --sync`.")
