"""What a new user is asked, and which next step they are led to."""

import click
import pytest

from tests.chats.test_verbs import talk
from ygg.setup.hosts import config_file
from ygg.setup.installer import Setup
from ygg.system.home import Home
from ygg.system.settings import Settings

OFFERS = ["Read them?", "Follow them?", "Turn hand-overs on?", "Download one", "Keep daily"]


@pytest.fixture
def person(monkeypatch):
    """Agrees to the plan and to the questions in `yes`, and presses Ctrl-C at `quits_at`."""

    class Person:
        def __init__(self):
            self.answered, self.yes, self.quits_at = [], [], None

        def confirm(self, question, **_):
            if not (offer := next(filter(question.startswith, OFFERS), None)):
                return True
            if offer == self.quits_at:
                raise click.Abort
            self.answered.append(offer)
            return offer in self.yes

    made = Person()
    monkeypatch.setattr("ygg.cli.output.can_ask", lambda: True)
    monkeypatch.setattr("click.confirm", made.confirm)
    return made


def step(result):
    *_, last = result.out.splitlines()
    assert last.startswith("Next: ")
    return last


def test_each_offer_is_made_once_even_after_an_interruption_or_a_new_host(ygg, desk, person):
    desk.has("claude")
    person.yes, person.quits_at = OFFERS[:1], OFFERS[1]
    ygg("install", code=130)
    person.quits_at = None
    ygg("install")
    assert person.answered == OFFERS
    desk.has("gemini")
    assert "Gemini CLI" in ygg("install").out
    assert person.answered == OFFERS
    assert [Settings(Home())[key] for key in ("chats", "follow", "handover")] == [
        "on",
        "off",
        "off",
    ]


def test_yes_consents_to_nothing_and_leaves_the_questions_open(ygg, desk, person):
    desk.has("claude")
    assert "ygg chats on" in step(ygg("install", "--yes"))
    assert (person.answered, (ygg.home / "config.json").exists()) == ([], False)
    ygg("install")
    assert person.answered == OFFERS


def test_install_goes_on_after_the_model_was_set_up_in_a_new_process(
    ygg, desk, person, monkeypatch
):
    from ygg.cli.admin import models

    def missing(_):
        raise models.files.ExtraMissing("the extra is missing", "Install it")

    monkeypatch.setattr(models, "_pick", lambda *_: "minilm")
    monkeypatch.setattr(models, "_builtin", missing)
    monkeypatch.setattr(models, "_install_extra", lambda *_: None)
    monkeypatch.setattr(models.subprocess, "call", lambda _: 1)
    person.yes = ["Download one"]
    for _ in range(2):
        assert "Install an agent" in step(ygg("install"))
    assert person.answered == OFFERS[3:]


def test_a_no_to_importing_the_older_store_is_kept(ygg, desk, monkeypatch, tmp_path):
    asked = []
    monkeypatch.setattr(Setup, "older_stores_to_import", lambda _: [tmp_path / "memory.sqlite"])
    monkeypatch.setattr("ygg.cli.output.can_ask", lambda: True)
    monkeypatch.setattr("click.confirm", lambda question, **_: asked.append(question))
    for _ in range(2):
        ygg("install", "--no-service")
    assert sum(question.startswith("Import") for question in asked) == 1


def test_status_on_a_new_machine_leads_to_install_and_creates_nothing(ygg, desk, monkeypatch):
    monkeypatch.delenv("YGG_HOME")
    desk.has("claude")
    shown = ygg("status", code=1)
    assert "not yet: Claude Code" in shown.out
    assert step(shown) == "Next: Run `ygg install` to connect Claude Code."
    assert [path.name for path in desk.user.iterdir()] == [".claude"]
    assert ygg("status", "--json", code=1).out == ""


def test_the_steps_lead_from_nothing_to_a_second_machine(
    ygg, desk, machine, new_machine, monkeypatch, tmp_path
):
    def next_step():
        status, doctor = ygg("status"), ygg("doctor")
        assert step(status) == step(doctor) == f"Next: {ygg.json('status')['next_step']}"
        return step(status)

    monkeypatch.setenv("YGG_HOME", str(machine.home))
    assert "ygg link" in ygg("machines").err
    assert "Install an agent" in next_step()
    desk.has("claude")
    assert "`ygg install`" in next_step()
    assert step(ygg("install", "--no-service")) == next_step()
    assert "`ygg chats on`" in next_step()
    talk("s1", "Why does the kiln crack?")
    ygg("chats", "on", "--yes")
    assert "`ygg chats search" in next_step()
    ygg.remember("Fire slowly")
    assert "`ygg backup" in next_step()
    ygg("backup", "--once", "--to", tmp_path / "disk")
    assert "`ygg link`" in next_step()
    new_machine("desktop").link(machine)
    assert "Nothing is left" in next_step()
    assert ygg.json("status")["agents"] == {"connected": ["Claude Code"], "waiting": []}
    machine.stop()
    shown = ygg("status", code=1)
    assert "`ygg start`" in step(shown)
    for fact in ("Claude Code connected", "Memories:   1", "on; 1 chat", "desktop: nothing syncs"):
        assert fact in shown.out


def test_a_host_that_is_added_later_leaves_earlier_choices_alone(ygg, desk):
    desk.has("claude", "cursor")
    ygg("install", "--host", "claude")
    desk.has("codex")
    assert "`ygg install --host codex` to connect Codex." in step(ygg("status", code=1))
    assert "trust ygg's hooks" in step(ygg("install", "--host", "codex"))
    assert config_file.InstallRecord(Home()).left_out == {"cursor"}


def test_an_install_that_stopped_between_two_files_is_not_taken_for_done(ygg, desk, monkeypatch):
    def edit(path, *rest):
        if path.name == "settings.json":
            raise KeyboardInterrupt
        real_edit(path, *rest)

    desk.has("claude")
    real_edit = config_file.edit
    with monkeypatch.context() as patch:
        patch.setattr(config_file, "edit", edit)
        ygg("install", code=130)
    assert "`ygg install`" in step(ygg("status", code=1))
    ygg("install")
    assert "Claude Code connected" in ygg("status", code=1).out


def test_empty_results_say_what_to_do(ygg):
    verbs = (["list"], ["recall", "kiln"], ["search", "kiln"], ["stats"], ["project", "list"])
    for verb in verbs:
        assert "ygg remember" in ygg(*verb).err
    ygg.remember("Oil the hinge")
    for verb in (*verbs, ["list", "--type", "fix"]):
        assert "ygg remember" not in ygg(*verb).err
    ygg("chats", "on", "--yes")
    assert "none yet" in ygg("chats", "list").err


def test_bare_sync_reaches_linked_machines_where_there_is_no_repository(
    ygg, linked, monkeypatch, tmp_path
):
    laptop, desktop = linked
    monkeypatch.setenv("YGG_HOME", str(laptop.home))
    assert ygg("sync").out.startswith("in sync with desktop")
    ygg("sync", "--dry-run", code=2)
    desktop.stop()
    laptop.save("Fire slowly")
    assert "desktop is linked but not in sync" in ygg("sync", code=1).err
    assert ygg.json("sync", code=1)["in_sync"] is False
    ygg("sync", "--folder", tmp_path / "box", "--init")
    said = ygg("sync")
    assert ("desktop" in said.out, "desktop: 1 change unsent; away" in said.err) == (False, True)
    ygg("sync", "--forget", tmp_path / "box")
    ygg("unlink", "desktop")
    assert "ygg link" in ygg("sync", code=2).err


@pytest.mark.needs("git")
def test_a_conflict_and_a_waiting_rule_come_before_other_steps(ygg, linked, monkeypatch, tmp_path):
    laptop, _ = linked
    monkeypatch.setenv("YGG_HOME", str(laptop.home))
    saved = laptop.client.remember("Fire at cone 6", project="kiln")
    for text in ("Fire at cone 7", "Fire at cone 8"):
        laptop.client.edit(saved["id"], text, base=saved["change"])
    assert "ygg review" in ygg.json("status")["next_step"]
    ygg("space", "new", "work", "--folder", tmp_path / "acme")
    ygg("sync", "--repo", tmp_path / "work.git", "--space", "work", "--init", "--yes")
    monkeypatch.setenv("YGG_HOME", str(tmp_path / "server"))
    ygg("sync", "--repo", tmp_path / "work.git", "--space", "work", "--yes")
    assert "ygg space accept work" in ygg("status", code=1).out
