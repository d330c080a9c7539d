"""A machine outside a space keeps the saves of that space's projects to itself."""

import pytest

from tests.support.households import held, save
from tests.support.spaces import ACME, clone, lines_of, standing_in
from ygg.operations.tools.catalog import operation_for
from ygg.system.places.projects import MARKER_FILE

pytestmark = pytest.mark.needs("git")


def space_of_a_save(machine, folder):
    here = standing_in(machine, folder)
    name = here("project_here")["name"]
    return here("remember", content=f"A note of {machine} in {folder}", project=name)["space"]


@pytest.mark.parametrize(
    ("pattern", "inside", "outside"),
    [
        (ACME, "git@github.com:Acme/billing.git", "git@github.com:acme-fans/site.git"),
        ("*/acme/*", "https://git.example.org/acme/billing", "https://github.com/me/acme"),
        ("github.com/acme/app-*", "git@github.com:acme/app-web", "git@github.com:acme/site"),
        ("github.com/acme/*-api", "git@github.com:acme/tax-api", "git@github.com:acme/site"),
        ("github.com/acme/app", "git@github.com:acme/app.git", "git@github.com:acme/apple"),
        ("*.acme.io/*", "ssh://git@git.acme.io:22/ops/billing", "git@acme.org:ops/site"),
        (ACME.replace("hub", "lab"), "git@gitlab.com:acme/ops/tax", "git@gitlab.com:me/acme/x"),
        ("*/acme/*", "git@gitlab.com:group/acme/tax", "git@gitlab.com:group/site"),
        ("*/billing", "git@github.com:acme/billing", "git@github.com:acme/site"),
        ("gitlab.com/acme/*-api", "git@gitlab.com:acme/ops/tax-api", "git@gitlab.com:me/site"),
        ("*acme*", "git@github.com:acme/billing", None),
        ("git-codecommit.eu-west-1.amazonaws.com/*", "codecommit://billing", None),
    ],
)
def test_a_fence_covers_all_that_its_rule_takes(house, tmp_path, pattern, inside, outside):
    laptop, desk = house.chain("laptop", "desk")
    laptop.client.new_space("work", remotes=[pattern])
    house.settle()
    assert b"acme" not in b"".join(lines_of(desk.engine))
    work = clone(tmp_path / "one", inside)
    assert (space_of_a_save(desk, work), space_of_a_save(laptop, work)) == ("local", "work")
    if outside:
        own = clone(tmp_path / "other", outside)
        assert space_of_a_save(desk, own) == space_of_a_save(laptop, own) == "shared"


def test_a_folder_rule_is_fenced_two_links_away(house, scratch_home):
    laptop, hub, desk = house.chain("laptop", "hub", "desk")
    desk.go()
    laptop.client.new_space("client", folders=["~/initech"])
    house.settle()
    laptop.go()
    desk.come()
    house.settle()
    for folder, space in (("initech", "local"), ("initech/a/app", "local"), ("initech2", "shared")):
        (scratch_home / folder).mkdir(parents=True)
        assert space_of_a_save(desk, scratch_home / folder) == space
    house.settle()
    assert [text[-8:] for text, _ in held(hub)] == ["initech2"]


def test_a_dropped_rule_takes_its_fence_along_and_can_come_back(house, tmp_path):
    laptop, desk = house.chain("laptop", "desk")
    laptop.client.new_space("work", remotes=[ACME])
    billing, tax, site = (
        clone(tmp_path / name, f"git@github.com:acme/{name}") for name in ("billing", "tax", "site")
    )
    assert space_of_a_save(laptop, billing) == "work"
    house.settle()
    laptop.client.set_space("work", drop_rules=[ACME])
    house.settle()
    assert space_of_a_save(desk, tax) == "shared"
    # The project that the rule took is still in the space.
    assert (space_of_a_save(laptop, billing), space_of_a_save(desk, billing)) == ("work", "local")
    laptop.client.set_space("work", remotes=[ACME])
    house.settle()
    assert space_of_a_save(desk, site) == "local"


def test_a_project_that_gains_a_repository_is_fenced_under_any_name(house, tmp_path):
    laptop, desk = house.chain("laptop", "desk")
    laptop.client.new_space("work")
    laptop.client.move_project("billing", "work")
    billing = clone(tmp_path / "billing", "git@github.com:acme/billing")
    assert space_of_a_save(laptop, billing) == "work"
    house.settle()
    (billing / MARKER_FILE).write_text("invoices\n")
    assert space_of_a_save(desk, billing) == "local"


def test_a_namesake_is_told_by_its_repository_or_by_the_person(house, tmp_path):
    laptop, desk = house.chain("laptop", "desk")
    laptop.client.new_space("work", remotes=[ACME])
    assert space_of_a_save(laptop, clone(tmp_path / "a/api", "git@github.com:acme/api")) == "work"
    laptop.client.move_project("notes", "work")
    house.settle()
    assert save(desk, "Away from any checkout", "api")["space"] == "local"
    assert space_of_a_save(desk, clone(tmp_path / "b/api", "git@github.com:me/api")) == "shared"
    assert save(desk, "Mine, or theirs", "notes")["space"] == "local"
    desk.client.move_project("notes", "shared")
    assert save(desk, "Mine", "notes")["space"] == "shared"
    house.settle()
    assert save(laptop, "Theirs", "notes")["space"] == "work"


@pytest.mark.parametrize("is_member", [True, False])
def test_an_agents_update_of_a_memory_from_before_the_rule(house, tmp_path, is_member):
    laptop, hub, desk = house.chain("laptop", "hub", "desk")
    billing = clone(tmp_path / "billing", "git@github.com:acme/billing.git")
    id = standing_in(laptop, billing)("remember", content="Use floats", project="billing")["id"]
    laptop.client.new_space("work", remotes=[ACME])
    house.settle()
    editor = laptop if is_member else desk
    for text in ("Use zq001qz", "Use zq002qz"):
        given = {"id": id, "content": text}
        standing_in(editor, billing)(
            operation_for("ygg_update"), tool="ygg_update", given=given, project="billing"
        )
    house.settle()
    assert [each for each in (laptop, hub, desk) if each.traces()] == [editor]
    if is_member:
        assert (held(laptop), held(hub)) == ([("Use zq002qz", "work")], [])
    else:
        assert held(desk) == [("Use floats", "shared"), ("Use zq002qz", "local")]
        assert held(laptop) == [("Use floats", "shared")]
