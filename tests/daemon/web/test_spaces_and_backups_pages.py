from playwright.sync_api import expect

from tests.support.browser import expect_rows, press
from tests.support.machine import eventually


def test_the_question_before_sharing_counts_what_the_space_holds_now(linked, open_page):
    laptop, _ = linked
    laptop.client.new_space("work")
    page = open_page(laptop, "Spaces")
    expect(page.get_by_role("button", name="Share work with desktop")).to_be_visible()
    page.route("**/ui/call/machines", lambda route: None)  # The view can no longer catch up.
    laptop.client.move_project("billing", "work")
    laptop.save("Invoice on Fridays", project="billing")
    press(page, "Share work with desktop")
    assert "1 memory in billing" in page.get_by_role("dialog").inner_text()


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
    expect(page.get_by_role("row", name="desktop").locator(".held")).to_have_count(1)

    press(page, "billing")
    press(dialog, "work")
    expect(dialog.locator("dd")).to_have_text(["nobody new", "desktop"])
    assert len(desktop.texts()) == 2
    press(dialog, "Move")
    expect(page.locator(".toast")).to_contain_text("Moved 1 memory to work")
    assert desktop.texts() == ["Order more clay"]

    press(page, "Share work with desktop")
    expect(dialog).to_contain_text("1 memory in billing")
    press(dialog, "Share")
    eventually(lambda: len(desktop.texts()) == 2)
    press(page, "Stop sharing work with desktop")
    press(dialog, "Stop sharing")
    expect(page.get_by_role("row", name="desktop").locator(".held")).to_have_count(1)

    page.get_by_role("link", name="Memories").click()
    expect(page.locator(".row .space")).to_have_text(["shared", "work"])
    press(page, "Edit")
    dialog.get_by_label("Project").fill("billing")
    press(page, "Save")
    expect(page.get_by_role("dialog", name="Move it to work")).to_contain_text("erase itdesktop")
    press(page.get_by_role("dialog", name="Move it to work"), "Cancel")
    press(page, "Cancel")
    press(page, "Discard")
    page.get_by_label("Space", exact=True).select_option("work")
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


def test_a_deleted_memory_is_restored_from_a_backup(machine, open_page, tmp_path):
    keys = [machine.save(f"Glaze <b>{name}</b>", tags=["glaze"]) for name in "abc"]
    page = open_page(machine, "Backups")
    expect(page.locator("main")).to_contain_text("ygg backup --to")
    machine.client.backup(tmp_path / "backups")
    for key in keys:
        machine.client.delete(key)
    expect(page.locator("main")).to_contain_text("Last backup: just now")
    expect(page.locator("main")).not_to_contain_text("Glaze")

    press(page, "Show what could come back")
    press(page.get_by_role("listitem").filter(has_text="Glaze <b>b</b>"), "Restore")
    expect(page.get_by_role("dialog")).to_contain_text("Restore 1 memory?")
    assert machine.texts() == []
    press(page.get_by_role("dialog"), "Restore")
    expect(page.locator(".toast")).to_contain_text("Restored 1 memory")
    [back] = machine.client.call("list")
    assert (back["content"], back["tags"]) == ("Glaze <b>b</b>", ["glaze"])
    press(page, "Restore all 2")
    press(page.get_by_role("dialog"), "Restore")
    expect(page.locator("main")).to_contain_text("Nothing is missing")
    assert len(machine.texts()) == 3
