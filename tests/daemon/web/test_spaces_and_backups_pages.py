import re
from pathlib import Path

from playwright.sync_api import expect

from tests.support.browser import confirm, expect_rows, expect_toast, hold_calls, let_go, press
from tests.support.machine import eventually


def test_each_holders_state_is_drawn_and_can_be_acted_on(
    linked, new_machine, new_local, open_page, tmp_path
):
    (laptop, desktop), server = linked, new_machine("server")
    desktop.client.new_space("yard", like="shared")
    server.client.link(desktop.client.invite(spaces=["yard"])["code"])  # So it never meets laptop.
    client = laptop.client
    client.new_space("work")
    client.sync_repositories(folder=tmp_path / "Dropbox", init=True)
    teammate, theirs = new_local("teammate"), {"folder": str(tmp_path / "Theirs"), "space": "zoo"}
    teammate.new_space(name="zoo", folders=["~/src"])
    teammate.sync_repositories(init=True, **theirs), client.sync_repositories(**theirs)
    client.new_token("ci", space="work", read_only=True), client.new_token("phone")
    page = open_page(laptop, "Machines")
    expect(page.get_by_label("Repositories")).to_contain_text("the folder has everything")
    press(page.locator(".peer", has_text="reads and writes every space"), "Revoke")
    confirm(page, "Revoke the token phone", "Revoke")
    expect(page.get_by_label("Tokens").locator("h3")).to_have_text(["ci"])
    assert [each["name"] for each in client.tokens()] == ["ci"]
    page.get_by_role("link", name="Spaces").click()

    def expect_states(**states):
        for name, state in states.items():
            row = page.get_by_role("row", name=re.compile(f"^{name}"))
            expect(row.locator("td:nth-of-type(2) .stop")).to_have_attribute("data-state", state)

    def act(verb, name):
        press(page, f"{verb} work with {name}")
        press(page.get_by_role("dialog"), verb)

    expect(page.get_by_role("row", name="Dropbox")).to_contain_text("synced folder")
    press(page, "Accept…")
    expect(page.get_by_role("dialog")).to_contain_text("~/src")
    confirm(page, "Accept what zoo asks for", "Accept")
    expect(page.get_by_role("button", name="Accept…")).to_have_count(0)
    act("Share", "server")  # Only through the desktop, which is no member.
    expect_states(desktop="none", server="pending", ci="holds")
    act("Share", "desktop")
    expect_states(desktop="holds", server="holds")
    eventually(lambda: server.client.leave_space("work", dry_run=True)["kept_by"])
    server.client.leave_space("work")
    expect_states(server="left")
    act("Share", "server")
    expect_states(server="holds")
    act("Stop sharing", "desktop")
    expect_states(desktop="removed", server="unreached")
    expect(page.locator(".caption")).to_have_text(["held, not synced"] * 2)
    act("Stop sharing", "server")
    act("Share", "desktop")
    expect_states(desktop="holds", server="removed")

    page.route("**/ui/call/machines", lambda route: None)  # The view can no longer catch up.
    client.move_project("billing", "work")
    laptop.save("Invoice on Fridays", project="billing")
    press(page, "Share work with server")
    assert "1 memory in billing" in page.get_by_role("dialog").inner_text()
    press(page, "Cancel")
    press(page, "Leave work")
    expect(page.get_by_role("dialog")).to_contain_text("All of it is kept by desktop")
    confirm(page, "Leave work", "Leave")
    expect_toast(page, "Left work: erased 1 memory")
    assert (laptop.texts(), desktop.texts()) == ([], ["Invoice on Fridays"])
    press(page, "Leave work")  # As drawn before.
    expect_toast(page, "That space is no longer on this machine.")


def test_a_project_is_moved_and_a_space_is_shared_after_a_preview(linked, open_page):
    laptop, desktop = linked
    laptop.save("Invoice on Fridays", project="billing")
    laptop.save("Order more clay")
    page = open_page(laptop, "Spaces")
    dialog = page.get_by_role("dialog")
    press(page, "New space")
    page.get_by_label("Name").fill("work")
    press(page, "Make it")
    expect(page.locator(".holdings thead th")).to_have_text(["shared", "work", "local"])
    expect(page.get_by_role("row", name="desktop").locator("[data-state=holds]")).to_have_count(1)

    press(page, "billing")
    press(dialog, "work")
    expect(dialog.locator("dd")).to_have_text(["nobody new", "desktop"])
    assert len(desktop.texts()) == 2
    hold_calls(page, "/move$")
    press(dialog, "Move")
    expect_toast(page, "Moving billing…0 of 1")
    let_go(page, for_good=True)
    expect(page.locator(".toast")).to_contain_text("Moved 1 memory to work")
    assert desktop.texts() == ["Order more clay"]

    press(page, "Share work with desktop")
    expect(dialog).to_contain_text("1 memory in billing")
    press(dialog, "Share")
    eventually(lambda: len(desktop.texts()) == 2)
    press(page, "Stop sharing work with desktop")
    press(dialog, "Stop sharing")
    expect(page.get_by_role("row", name="desktop").locator("[data-state=holds]")).to_have_count(1)

    page.get_by_role("link", name="Memories").click()
    expect(page.locator(".row .space")).to_have_text(["shared", "work"])
    press(page, "Edit")
    dialog.get_by_label("Project").fill("billing")
    press(page, "Save")
    expect(page.get_by_role("dialog", name="Move it to work")).to_contain_text("erase itdesktop")
    press(page.get_by_role("dialog", name="Move it to work"), "Cancel")
    press(page, "Cancel")
    press(page, "Discard")
    page.get_by_label("Space", exact=True).select_option(label="work (1)")
    expect_rows(page, "Invoice on Fridays")

    desktop.stop()
    page.get_by_role("link", name="Spaces").click()
    press(page, "shop")
    press(dialog, "local")
    expect(dialog.locator("dd")).to_have_text(["nobody new", "desktop"])
    press(dialog, "Move")
    expect(page.locator(".toast")).to_contain_text("desktop will hear at the next sync")
    page.get_by_role("link", name="Memories").click()
    page.get_by_label("Space", exact=True).select_option("local")
    expect(page.locator(".labels")).to_contain_text("this machine only")
    press(page, "Delete")
    expect(dialog).to_contain_text("from this machine, the only one")
    expect(page.locator(".memory")).not_to_contain_text("shared")


def test_what_to_restore_is_picked_and_emptied_backups_are_a_fault(machine, open_page, tmp_path):
    machine.save("Glaze <b>b</b>", tags=["glaze"])
    machine.fill(24)
    page = open_page(machine, "Backups")
    expect(page.locator("main")).to_contain_text("ygg backup --to")
    path = Path(machine.client.backup(tmp_path / "backups")["path"])
    machine.client.change_many("delete", all=True)
    expect(page.locator("main")).to_contain_text("Last backup: just now")
    expect(page.locator("main")).not_to_contain_text("Glaze")

    press(page, "Show what could come back")
    expect(page.get_by_text("deleted on purpose")).to_have_count(25)
    page.get_by_label("Glaze <b>b</b>").check()
    press(page, "Restore…")
    expect(page.get_by_role("dialog")).to_contain_text("Deleted on purpose: 1 memory")
    assert machine.texts() == []
    confirm(page, "Restore 1 memory?", "Restore")
    expect_toast(page, "Restored 1 memory")
    [back] = machine.client.call("list")
    assert (back["content"], back["tags"]) == ("Glaze <b>b</b>", ["glaze"])
    page.get_by_label("Select all 24").check()
    press(page, "Restore…")
    confirm(page, "Restore 24 memories?", "Restore")
    expect(page.locator("main")).to_contain_text("Nothing is missing")
    assert len(machine.texts()) == 25

    path.write_bytes(b"")
    page.reload()
    expect(page.locator(".peer")).to_contain_text(re.compile("No backup is sound.*jsonl is empty"))
