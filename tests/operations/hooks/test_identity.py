import json

import pytest

from tests.support.stores import exchange


@pytest.fixture
def desktop(new_local):
    return new_local("desktop")


def write(machine, **identity):
    machine.home.identity.write_text(json.dumps(identity))


def read(machine):
    return json.loads(machine.home.identity.read_text("utf-8"))


def settle(*machines):
    for _ in range(2):
        for machine in machines:
            machine.engine.upkeep()
        exchange(*machines)


def test_edits_on_two_machines_merge_and_other_keys_stay(local, desktop):
    write(local, name="Rowan", user_facts=["Likes tea", "Lives in Tromsø"], note="mine")
    settle(local, desktop)
    assert "Tromsø" in desktop.brief(project="shop")["text"]

    write(local, name="Rowan", user_facts=["Lives in Tromsø"], note="mine")
    write(desktop, **read(desktop), persona="Terse")
    settle(local, desktop)

    merged = {"name": "Rowan", "persona": "Terse", "user_facts": ["Lives in Tromsø"]}
    assert (read(local), read(desktop)) == (merged | {"note": "mine"}, merged)
    lines = local.shared_lines()
    settle(local, desktop)
    assert local.shared_lines() == lines


def test_an_empty_object_erases_it_everywhere_and_it_can_start_again(local, desktop):
    write(local, name="Rowan")
    settle(local, desktop)
    write(desktop)
    settle(local, desktop)
    assert read(local) == {}
    assert b"Rowan" not in b"".join(local.shared_lines())
    write(local, name="Ash")
    settle(local, desktop)
    assert read(desktop) == {"name": "Ash"}


@pytest.mark.parametrize("text", [None, "", '{"name": "Ro', '{"name": "ghp_' + "a1B2" * 9 + '"}'])
def test_a_removed_broken_or_secret_file_stays_so_and_changes_nothing_elsewhere(
    local, desktop, text
):
    write(local, name="Rowan")
    settle(local, desktop)
    file = local.home.identity
    file.unlink() if text is None else file.write_text(text)
    write(desktop, name="Rowan", persona="Terse")
    settle(local, desktop)
    assert (file.read_text() if file.exists() else None) == text
    assert read(desktop) == {"name": "Rowan", "persona": "Terse"}


def test_a_sync_of_linked_machines_carries_an_edit(linked):
    laptop, desktop = linked
    laptop.client.home.identity.write_text('{"name": "Rowan"}')
    laptop.client.sync_peers()
    assert "Rowan" in desktop.client.brief(project="shop")["text"]
