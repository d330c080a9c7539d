"""Homes that the real release 0.2 has linked, opened by this one."""

import re
import sqlite3
from contextlib import closing

import pytest

from tests.support import release
from tests.support.machine import Machine, eventually
from tests.support.spaces import ACME, clone
from tests.support.stores import files_holding
from ygg import __version__
from ygg.setup.doctor import external
from ygg.setup.hosts.locations import all_hosts
from ygg.store.recovery import safety_copy
from ygg_sync import change

HOOKED = ("claude", "codex", "gemini", "cursor", "copilot", "qwen")


@pytest.fixture(scope="module")
def release_02(tmp_path_factory):
    return release.unpack(tmp_path_factory.mktemp("release"), "0.2")


@pytest.fixture
def start_old(tmp_path, release_02):
    made = []

    def start(name):
        made.append(Machine(tmp_path / name, env=release_02))
        return made[-1].start()

    yield start
    for each in made:
        each.close()


def update(machine):
    machine.stop()
    machine.env["PYTHONPATH"] = release.variables(release.PROJECT)["PYTHONPATH"]
    machine.start()


def link(inviter, joiner, *spaces):
    code = inviter.client.invite(spaces=spaces)["code"]
    joiner.run("link", code, "--yes")


def call(machine, name, /, **arguments):
    """In the form that the daemons of both releases take."""
    return machine.client.post(f"/op/{name}", {"arguments": arguments})


def save(machine, text, project):
    return call(machine, "remember", content=text, project=project)["id"]


def places(machine):
    """Through its daemon: opening its store from here would upgrade it."""
    is_old = machine.client.post("/status")["version"] != __version__
    listed = call(machine, "list_memories" if is_old else "list", limit=0)
    return {each["content"]: each["space"] for each in listed}


def spaces(machine):
    return {each["name"]: each for each in machine.client.spaces()}


@pytest.mark.timeout(300)
def test_links_resume_rules_hold_and_nobody_gains_a_space(start_old, tmp_path):
    laptop, desk, server, lost = map(start_old, ("laptop", "desk", "server", "lost"))
    old_id = save(laptop, "cents", "billing")
    save(laptop, "static", "blog")
    save(server, "uptime", "ops")
    call(laptop, "new_space", name="work", remotes=[ACME], folders=[str(tmp_path / "jobs")])
    for name in ("club", "choir"):
        call(laptop, "new_space", name=name)
        laptop.run("space", "move", name, name, "--yes")
        save(laptop, f"of the {name}", name)
    link(laptop, desk, "shared", "club", "choir")
    link(laptop, server, "work", "choir")
    link(laptop, lost, "shared")
    laptop.run("space", "move", "billing", "work", "--yes")
    laptop.run("sync", "--repo", tmp_path / "m.git", "--init")
    laptop.run("revoke", "lost", "--yes", code=None)
    desk.run("space", "leave", "club", "--yes")
    laptop.client.share_space("club", "desk")
    laptop.client.unshare_space("choir", "server")
    server.client.share_space("shared", "laptop")
    laptop.client.sync_peers()
    before = {each: places(each) for each in (laptop, desk, server, lost)}
    assert before[desk] == {"static": "shared", "of the choir": "choir"}
    assert before[server] == {"uptime": "shared", "cents": "work", "of the choir": "choir"}

    update(laptop)
    assert ["update ygg there" in each["error"] for each in laptop.client.sync_peers()] == [
        True
    ] * 2
    assert "update ygg there" in laptop.run("link", "--sync", code=1).err
    fixes = [each.fix for each in external.peers(laptop.client)]
    assert sum("`ygg update` there" in fix for fix in fixes) == 2, fixes
    for each in (desk, server, lost):
        update(each)
    assert {each: places(each) for each in before} == before

    for project in ("blog", "billing", "club", "choir"):
        save(laptop, f"new in {project}", project)
    eventually(lambda: [each["in_sync"] for each in laptop.client.sync_peers()] == [True] * 2)
    assert not any(each["in_sync"] for each in lost.client.sync_peers())
    assert {each.name: places(each).keys() - before[each].keys() for each in before} == {
        "laptop": {"new in blog", "new in billing", "new in club", "new in choir"},
        "desk": {"new in blog", "new in choir"},
        "server": {"new in billing"},
        "lost": set(),
    }
    assert "paused" in laptop.run("sync", code=1).err
    assert spaces(desk).keys() == {"shared", "choir", "local"}
    members = {name: each["machines"] for name, each in spaces(laptop).items()}
    assert members == {
        "shared": ["desk"],
        "work": ["server"],
        "choir": ["desk"],
        "club": [],
        "local": [],
    }

    checkout = clone(tmp_path / "api", "git@github.com:acme/api.git")
    (folder := tmp_path / "jobs" / "payroll").mkdir(parents=True)
    for machine, space in ((desk, "local"), (server, "work"), (laptop, "work")):
        for cwd in (checkout, folder):
            saved = machine.run("remember", f"{machine.name} in {cwd.name}", "--json", cwd=cwd)
            assert saved.json["space"] == space
    for project in ("billing", "club"):
        assert desk.client.remember("later", project=project)["space"] == "local"

    assert server.client.show(old_id)["content"] == "cents"
    for space in ("shared", "work"):
        laptop.client.move_project("billing", space)
        assert laptop.client.show(old_id)["space"] == space
    laptop.client.sync_peers()
    assert places(server)["cents"] == "work"


def test_an_upgrade_wipes_the_sealed_copy_of_a_deleted_memory(tmp_path, release_02):
    old = Machine(tmp_path / "laptop", env=release_02)
    old.run("space", "new", "work")
    key = old.run("remember", "first text", "--json").json["id"]
    old.run("edit", key, "--content", "the vault code is in the drawer")
    (tombstone := tmp_path / "deleted").write_bytes(
        b'{"format":"ygg-export","version":1}\n' + change.tombstone(key).line + b"\n"
    )
    old.run("import", tombstone)
    database = old.client.home.database
    with closing(sqlite3.connect(database)) as db:
        [(sealed,)] = db.execute("SELECT sealed FROM departures")
    assert sealed in database.read_bytes()

    assert Machine(old.home).run("list", "--json").json == []
    files = [path for path in old.home.rglob("*") if path.is_file()]
    assert [path for path in files if sealed[:32] in path.read_bytes()] == []
    assert files_holding(old.home, "drawer") == []
    database.unlink()
    safety_copy.path_of(database).rename(database)
    assert "work" in old.run("space", "list").out


def test_hooks_gives_an_earlier_tool_hook_the_web_tools(ygg, scratch_home, release_02):
    """Without them, a rule that a web page planted would not wait for its owner."""
    chosen = [word for key in HOOKED for word in ("--host", key)]

    def matchers():
        files = (host.hooks.path for host in all_hosts() if host.key in HOOKED)
        return [sorted(re.findall(r'"matcher": "(.*)"', path.read_text())) for path in files]

    ygg("hooks", *chosen)
    wanted = matchers()
    ygg("unhooks")
    Machine(ygg.home, env=release_02).run("hooks", *chosen)
    assert all(old != new for old, new in zip(matchers(), wanted, strict=True))
    ygg("hooks", *chosen)
    assert matchers() == wanted

    settings = scratch_home / ".claude" / "settings.json"
    settings.write_text(own := settings.read_text().replace("|WebSearch", "|MyTool"))
    ygg("hooks", *chosen)
    assert settings.read_text() == own
