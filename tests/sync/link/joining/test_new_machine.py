"""`ygg link --all`, and what any link says of the memories that stayed behind."""

import json
import shlex
import sys
from pathlib import Path

import pytest

from tests.git_sync.test_first_meeting import answers  # noqa: F401
from tests.support.households import held, save
from tests.support.repositories import bare
from ygg.cli.syncing import link
from ygg.git_sync.records import Records, RepositoryRecord
from ygg_sync.link.joining import pairing
from ygg_sync.space_keys import SHARED


def fill(client):
    client.new_space("skunkworks")
    client.move_project("billing", "skunkworks")
    client.set_project("diary", private=True)
    for text, project in (("Cents", "billing"), ("Euros", "billing"), ("Tea at four", "diary")):
        client.remember(text, project=project)
    client.move_project("blog", "local")
    client.remember("On this disk", project="blog")
    client.settings.set("handover", "on")
    client.settings.set("brief_tokens", "700")


def remember_places(machine, *records):
    with machine.client.in_process() as context:
        kept = Records(context.home, context.settings)
        (context.home.path / "git").mkdir(exist_ok=True)
        for each in records:
            kept.keep(each)


def commands(steps):
    return {" ".join(each["arguments"]): each["needs"] for each in steps}


@pytest.fixture
def told(monkeypatch):
    """Every answer that an inviter gives."""
    bodies, post = [], pairing.Inviter.post

    async def note(*arguments):
        bodies.append(await post(*arguments))
        return bodies[-1]

    monkeypatch.setattr(pairing.Inviter, "post", note)
    return bodies


def test_a_plain_link_says_that_there_is_more_and_a_teammate_hears_nothing(house, told):
    old, new, mate = map(house.new, ("old", "new", "mate"))
    fill(old.client)
    old.client.new_space("team")
    new.client.move_project("notes", "local")
    save(new, "Mine", "notes")
    linked = house.link(old, new)
    assert held(new) == [("Mine", "local"), ("Tea at four", "shared")]
    assert linked["stayed_here"] == [{"space": "local", "memories": 1}]
    assert linked["stayed_there"] == [
        {"space": "", "memories": None},
        {"space": "local", "memories": None},
    ]
    assert (linked["setup_here"], b"skunkworks" in b"".join(told)) == ([], False)

    assert house.link(old, mate, "team")["stayed_there"] == []
    assert json.loads(told[-1])["summary"] == {"left_behind": [], "setup": None}
    old.client.share_space("skunkworks", "new")
    assert house.link(old, new)["stayed_there"] == [{"space": "local", "memories": None}]


def test_all_brings_every_space_and_offers_the_setup_without_a_secret(house, told):
    old, new, mate = map(house.new, ("old", "new", "mate"))
    fill(old.client)
    mate.client.new_space("club")
    house.link(mate, old, "club")
    old.client.move_project("chess", "club")
    save(old, "Open with e4", "chess")
    house.settle()
    mate.client.unshare_space("club", "old")
    house.settle()
    for key, value in (("chats", "on"), ("embed_api_key", "hunter2"), ("bg_model", "hunter2")):
        old.client.settings.set(key, value)
    new.client.settings.set("brief_tokens", "900")
    remember_places(
        old,
        RepositoryRecord("remote", "https://me:hunter2@example.com/m.git?key=hunter2", True),
        RepositoryRecord("remote", "ext::login --password hunter2", True),
        RepositoryRecord("remote", "helper::somewhere", True),
        RepositoryRecord("synced", str(Path.home() / "Dropbox" / "ygg"), True),
        RepositoryRecord("bundle", str(Path.home() / "stick.bundle")),
    )
    linked = new.client.link(old.client.invite(all=True)["code"])
    assert held(new) == [each for each in held(old) if each[1] in ("shared", "skunkworks")]
    assert (len(held(new)), b"hunter2" in b"".join(told)) == (3, False)
    assert linked["stayed_there"] == [
        {"space": "club", "memories": 1},
        {"space": "local", "memories": 1},
    ]
    assert commands(linked["setup_here"]) == {
        "config set handover on": None,
        "chats on": "consent",
        "sync --repo https://example.com/m.git --space shared": None,
        "sync --repo helper::somewhere --space shared": "address",
        "sync --folder ~/Dropbox/ygg --space shared": "address",
    }
    assert new.client.settings["handover"] == "off"


@pytest.mark.parametrize(
    "setup",
    [
        7,
        {"settings": {"embed_url": "http://x", "nudges": "maybe"}, "chats": None, "places": []},
        {"settings": {"handover": "o" * 2000}, "chats": None, "places": []},
    ],
)
def test_nothing_is_offered_but_the_known_settings_with_valid_values(house, setup):
    assert house.new("new").client.link_outcome([SHARED], {"setup": setup})["setup_here"] == []


@pytest.mark.needs("git")
def test_the_command_prints_asks_or_takes_yes(ygg, new_machine, monkeypatch, tmp_path, answers):  # noqa: F811
    old, new = new_machine("old"), new_machine("new")
    fill(old.client)
    old.client.settings.set("chats", "on")
    repository, folder = bare(tmp_path / "m.git"), tmp_path / "box"
    old.client.sync_repositories(repo=repository, space="skunkworks")
    old.client.sync_repositories(folder=folder, init=True, encrypt=True, passphrase="long enough")

    def run(machine, *arguments, code=0, is_terminal=False):
        monkeypatch.setenv("YGG_HOME", str(machine.home))
        monkeypatch.setattr("ygg.cli.output.can_ask", lambda: is_terminal)
        return ygg("link", *arguments, code=code)

    plain = run(old)
    assert "leaves out: 2 memories in skunkworks, 1 memory in local.\n" in plain.err
    said = run(new, plain.out.strip()).err
    assert "Stayed on old: the memories of its other spaces, its local memories." in said
    assert ("ygg link --all" in said, "skunkworks" in said) == (True, False)

    with monkeypatch.context() as meanwhile:
        meanwhile.setattr(
            link, "_show_invitation", lambda _, made, __: new.client.link(made["code"])
        )
        assert "`ygg space share skunkworks --with new`" in run(old, "--wait").err

    done = run(new, run(old, "--all").out.strip())
    assert "Stayed on old: 1 memory in local." in done.err
    assert [shlex.split(line, comments=True)[1:3] for line in done.out.splitlines()[1:]] == [
        ["config", "set"],
        ["config", "set"],
        ["chats", "on"],
        ["sync", "--repo"],
        ["sync", "--folder"],
    ]
    assert (len(new.texts()), new.client.settings["handover"]) == (3, "off")

    answers.extend(["y", "n", "y", "", "n", "n"])
    run(new, run(old, "--all").out.strip(), is_terminal=True)
    chosen = [new.client.settings[key] for key in ("handover", "brief_tokens", "chats")]
    assert (answers, chosen, new.client.repositories()) == ([], ["off", "700", "off"], [])

    monkeypatch.setenv("YGG_SYNC_PASSPHRASE", "the wrong one")
    failed = run(new, run(old, "--all").out.strip(), "--yes", code=1)
    assert "linked, but this was not done:\n  `ygg sync --folder" in failed.err
    monkeypatch.setenv("YGG_SYNC_PASSPHRASE", "long enough")
    assert json.loads(run(new, run(old, "--all").out.strip(), "--yes", "--json").out)["in_sync"]
    assert [new.client.settings[key] for key in ("handover", "chats")] == ["on", "off"]
    places = [(each["space"], each["encrypted"]) for each in new.client.repositories()]
    assert places == [("skunkworks", False), ("shared", True)]
    assert "where the code is made" in run(old, "--all", "--space", "shared", code=2).err


@pytest.mark.skipif(sys.platform == "win32", reason="the far ygg is a shell script")
def test_by_a_command_all_goes_both_ways(ygg, new_machine, monkeypatch, tmp_path):
    from tests.support.ssh import install

    old, new = new_machine("old"), new_machine("new")
    fill(old.client)
    new.client.new_space("hobby")
    new.client.move_project("chess", "hobby")
    new.save("Open with e4", project="chess")
    new.client.settings.set("nudges", "off")
    install(tmp_path / "bin", old)
    monkeypatch.setenv("YGG_HOME", str(new.home))
    via = ["link", "--via", f"env PATH={tmp_path}/bin:/usr/bin:/bin"]
    said = ygg(*via).err
    assert "Stayed on this machine: 1 memory in hobby.\n" in said
    assert ("ygg space share hobby --with old" in said, "skunkworks" in said) == (True, False)

    said = ygg(*via, "--all", "--yes").err
    assert (len(new.texts()), len(old.texts())) == (4, 5)
    assert "run there:\n  ygg config set nudges off" in said
    assert (new.client.settings["handover"], old.client.settings["nudges"]) == ("on", "on")
