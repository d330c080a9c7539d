import shutil

import pytest

from tests.support.stores import exchange
from tests.support.vaults import change, contents, saved, sync


class TestASharedFolder:
    @pytest.fixture
    def desktop(self, new_local, vault):
        desktop = new_local("desktop")
        desktop.set_vault(folder=str(vault))
        return desktop

    def settle(self, local, desktop, vault):
        for machine in (local, desktop, local):
            exchange(local, desktop)
            assert sync(machine) == []
        before = local.root(), contents(vault)
        sync(local), sync(desktop)
        assert (desktop.root(), contents(vault)) == before

    def test_the_file_may_arrive_before_the_change(self, local, desktop, vault):
        key, path = saved(local, vault, "Fire at dawn")
        assert "not on this machine" in sync(desktop)[0]
        exchange(local, desktop), sync(desktop)
        local.edit(id=key, content="Fire at noon"), sync(local)
        change(path, "noon", "dusk")
        assert "has not reached" in sync(desktop)[0]
        self.settle(local, desktop, vault)
        assert (desktop.texts(), desktop.review()["total"]) == (["Fire at dusk"], 0)

    def test_an_edit_that_both_read_or_that_arrives_late_is_one_edit(self, local, desktop, vault):
        _, path = saved(local, vault, "Fire at dawn")
        self.settle(local, desktop, vault)
        early = path.read_text().replace("dawn", "noon")
        path.write_text(early), sync(local)
        change(path, "noon", "dusk"), sync(local)
        exchange(local, desktop)
        path.write_text(early), sync(desktop)
        assert desktop.texts() == ["Fire at dusk"]
        typed = path.read_text().replace("dusk", "ten")
        for machine in (local, desktop):
            path.write_text(typed), sync(machine)
        self.settle(local, desktop, vault)
        assert (desktop.texts(), desktop.review()["total"]) == (["Fire at ten"], 0)

    def test_a_new_note_whose_memory_arrives_first_stays_the_only_one(self, local, desktop, vault):
        path = vault / "Idea.md"
        path.write_text("Build a shelf"), sync(local)
        in_transit = path.rename(vault.parent / "Idea.md")
        exchange(local, desktop), sync(desktop)
        in_transit.rename(path), sync(desktop)
        self.settle(local, desktop, vault)
        assert list(contents(vault)) == [path]

    def test_an_edit_that_the_sync_tool_set_aside_is_kept(self, local, desktop, vault):
        key, path = saved(local, vault, "Fire at dawn")
        aside = shutil.copy(path, path.with_suffix(".sync-conflict-1.md"))
        change(path, "dawn", "noon"), change(aside, "dawn", "dusk")
        self.settle(local, desktop, vault)
        texts = {each["set"]["content"] for each in desktop.show(id=key)["versions"]}
        assert texts == {"Fire at noon", "Fire at dusk"}
