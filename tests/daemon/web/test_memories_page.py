from playwright.sync_api import expect

from tests.support.browser import (
    PHONE,
    confirm,
    expect_rows,
    expect_toast,
    hold_calls,
    let_go,
    press,
    write,
)


def test_a_memory_from_first_save_to_delete(machine, open_page):
    page = open_page(machine)
    expect(page.locator(".empty")).to_contain_text("ygg install")
    press(page, "New")
    write(page, " ")
    expect(page.get_by_role("alert")).to_be_visible()
    page.get_by_label("Tags").fill("ops, kiln")
    write(page, "Fire the **kiln** at noon")
    expect(page.locator(".prose")).to_have_text("Fire the **kiln** at noon")
    [saved] = machine.client.call("list")
    assert (saved["project"], saved["tags"]) == ("shop", ["kiln", "ops"])

    press(page, "Edit")
    write(page, "Fire the **kiln** at dawn")
    expect(page.locator(".history del")).to_have_text("noon")
    expect(page.locator(".history ins")).to_have_text("dawn")
    expect(page.locator(".history header").first).to_contain_text("on laptop")
    press(page, "Revert to this")
    expect_rows(page, "Fire the **kiln** at noon")

    press(page, "Pin")
    expect(page.locator(".row").get_by_label("Pinned")).to_be_visible()
    press(page, "Archive")
    expect_rows(page)
    press(page, "Undo")
    expect_rows(page, "Fire the **kiln** at noon")

    press(page, "Delete")
    expect(page.get_by_role("dialog")).to_contain_text(f"at noonshop · {saved['id'][:12]}")
    press(page, "Cancel")
    assert machine.texts() == ["Fire the **kiln** at noon"]
    press(page, "Delete")
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.locator("body")).not_to_contain_text("kiln")
    assert machine.client.call("list", archived=True) == []


def test_search_filters_relations_and_the_keyboard(machine, open_page):
    problem = machine.save("The glaze cracks", tags=["glaze"], type="follow_up")
    fix = machine.save("Cool the kiln slowly", type="fix", solves=problem)
    machine.save("Kilns need a permit", project="studio")
    machine.client.call("set_project", project="studio", private=True)
    machine.client.call("edit", id=machine.save("The old kiln leaks"), archived=True)
    page = open_page(machine)
    everything = ("Kilns need a permit", "Cool the kiln slowly", "The glaze cracks")
    expect_rows(page, *everything)

    page.keyboard.press("j")
    expect(page.locator(".related")).to_have_text("SolvesThe glaze cracks")
    page.locator(".related").click()
    expect(page.locator(".related")).to_have_text("Solved byCool the kiln slowly")
    page.keyboard.press("p")
    expect(page.get_by_role("button", name="Unpin")).to_be_visible()
    assert machine.client.call("get", id=problem)["pinned"]

    page.keyboard.press("/")
    page.keyboard.type("perm")
    expect_rows(page, "Kilns need a permit")
    page.get_by_role("searchbox").fill("leaks")
    press(page, "Include archived")
    expect_rows(page, "The old kiln leaks")
    page.get_by_role("searchbox").fill(fix[4:12].upper())
    expect_rows(page, "Cool the kiln slowly")
    page.keyboard.press("Escape")
    page.get_by_label("State").select_option("")
    expect_rows(page, *everything)
    assert not any(each["access_count"] for each in machine.client.call("list"))

    for facet, value, text in zip(
        ("Project", "Type", "Tag"), ("studio", "fix", "glaze"), everything, strict=True
    ):
        page.get_by_label(facet, exact=True).select_option(value)
        expect_rows(page, text)
        page.get_by_label(facet, exact=True).select_option("")

    page.set_viewport_size(PHONE)
    page.goto(f"{machine.url}/#/memories")
    page.get_by_role("option", name="Cool the kiln").click()
    expect(page.locator(".prose")).to_have_text("Cool the kiln slowly")
    expect(page.get_by_role("searchbox")).to_be_hidden()
    page.go_back()
    expect(page.get_by_role("searchbox")).to_be_visible()


def test_combining_keeps_a_text_that_arrives_meanwhile(machine, open_page):
    key = machine.save("Fire at noon")
    base = machine.client.show(key)["change"]
    for text in ("Fire at dusk", "Fire at dawn"):
        machine.client.edit(key, text, base=base)
    page = open_page(machine)
    press(page, "Combine them")
    machine.client.edit(key, "Fire at midnight", base=base)
    write(page, "Fire twice")
    expect(page.locator(".side .diff")).to_have_text(["Fire at midnight", "Fire twice"])
    expect(page.locator(".toast")).to_contain_text("both texts are kept")


def test_what_was_typed_survives_whatever_happens_meanwhile(machine, open_page):
    key = machine.save("Fire at noon")
    page = open_page(machine)
    press(page, "Edit")
    machine.client.call("edit", id=key, content="Fire at dusk", type="fix", tag=["ops"])
    write(page, "Fire at dawn")
    expect(page.locator(".side .diff")).to_have_text(["Fire at dusk", "Fire at dawn"])
    expect(page.locator(".side", has_text="yours, from this page")).to_contain_text("dawn")
    assert machine.client.call("get", id=key).items() >= {"type": "fix", "tags": ["ops"]}.items()
    press(page, "Combine them")
    write(page, "Fire at dawn and dusk")
    expect(page.locator(".prose")).to_have_text("Fire at dawn and dusk")

    press(page, "Edit")
    risky = "Fire with password = " + "k9Xq2LmZ7vTb41"
    page.get_by_label("Text", exact=True).fill(risky)
    page.keyboard.press("Escape")
    page.get_by_role("dialog", name="Discard").get_by_role("button", name="Cancel").click()
    machine.client.delete(key)
    machine.stop()
    press(page, "Save")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("does not answer")
    machine.env["YGG_PORT"] = page.url.split("/")[2].split(":")[1]
    open_page(machine.start())
    page.wait_for_selector(".empty:has-text('No memories yet')")
    press(page, "Save")
    press(page, "Save as a new memory")
    expect(page.get_by_role("alert")).to_contain_text("Save where the secret is kept instead.")
    assert "--" not in page.get_by_role("alert").inner_text()
    press(page, "Save anyway")
    expect_rows(page, risky)


def test_a_long_list_draws_only_what_is_near_and_keeps_its_place(machine, open_page):
    machine.fill(3000)
    page = open_page(machine)
    expect(page.locator(".summary")).to_have_text("3,000 memories")
    page.get_by_role("listbox").press("End")
    oldest = machine.client.call("list", limit=1, oldest_first=True)[0]["content"]
    expect(page.locator(".prose")).to_have_text(oldest)
    assert page.locator(".row").count() < 30

    for _ in range(3):
        page.keyboard.press("PageUp")
    selected = page.get_by_role("option", selected=True).filter(has_text="kiln")
    place = selected.bounding_box()
    machine.save("Something new")
    expect(page.locator(".summary")).to_have_text("3,001 memories")
    assert selected.bounding_box() == place

    hold_calls(page, "memories")  # The key is for the new list, and has to wait for it.
    page.get_by_label("Project", exact=True).select_option("shop")
    page.get_by_role("listbox").press("Shift+End")
    let_go(page, for_good=True)
    expect(page.get_by_role("toolbar")).to_contain_text("3,001 selected")
    page.keyboard.press("Escape")
    place = selected.bounding_box()
    page.reload()
    expect(selected).to_contain_text(oldest)
    assert selected.bounding_box() == place
    expect(page.locator(".chip.chosen > span")).to_have_text("shop")


def test_many_are_changed_in_one_step_and_no_key_is_dropped(machine, open_page):
    client = machine.client
    client.new_space("work"), client.move_project("billing", "work")
    machine.save("Other", project="blog", tags=["misc"])
    keys = {text: machine.save(f"Kiln {text}", tags=["API"]) for text in "edcba"}
    page = open_page(machine)
    bar, boxes, dialog = (page.get_by_role(name) for name in ("toolbar", "checkbox", "dialog"))

    def having(flag):
        return "".join(text for text in "abcde" if client.get(keys[text])[flag])

    boxes.nth(1).click()
    boxes.nth(3).click(modifiers=["Shift"])
    expect(bar).to_contain_text("3 selected")
    press(bar, "Archive")
    expect_rows(page, "Kiln a", "Kiln e", "Other")
    client.unarchive(keys["c"])
    page.keyboard.press("z")
    expect_toast(page, "Undone, but not for 1 memory: it was changed since.")
    assert having("archived") == ""

    hold_calls(page, "memories")  # Escape leaves the menu at once, or the menu would take the `*`.
    page.get_by_label("Project", exact=True).select_option("shop")
    tag_menu = page.get_by_label("Tag", exact=True)
    expect(tag_menu.locator("option")).to_have_text(["Any tag", "#API (5)"])
    tag_menu.press("Escape")
    page.keyboard.press("*")
    let_go(page, for_good=True)
    expect(bar).to_contain_text("5 selected")
    late = machine.save("Late", tags=["API"])
    page.keyboard.press("t")
    dialog.get_by_label("What to do").select_option(label="Rename a tag")
    dialog.get_by_role("combobox", name="Tag", exact=True).fill("API")
    dialog.get_by_label("New name").fill("acme, inc")
    press(dialog, "Apply")
    expect_toast(page, "Retagged 5 memories")
    assert (len(client.list(tag="acme, inc")), client.get(late)["tags"]) == (5, ["API"])

    # Search finds both holders of a text, and both can be acted on.
    client.edit(late, "Kiln a")
    page.get_by_role("searchbox").fill("kiln a")
    expect(page.get_by_role("option", name="Kiln a")).to_have_count(2)
    page.get_by_role("searchbox").press("Escape")
    expect_rows(page, *(f"Kiln {text}" for text in "aabcde"))
    page.get_by_role("listbox").press("Shift+ArrowDown")
    page.keyboard.press("m")
    dialog.get_by_label("To the project").fill("billing")
    press(dialog, "Move")
    expect(page.get_by_role("dialog", name="Move 2 memories to work")).to_contain_text("no Undo")
    assert client.list("billing") == []
    confirm(page, "to work", "Move")
    expect_toast(page, "Moved 2 memories to billing, in work")
    page.keyboard.press("z")
    expect_toast(page, "Nothing to undo")

    page.set_viewport_size(PHONE)
    page.goto(f"{machine.url}/#/memories")
    expect_rows(page, *(f"Kiln {text}" for text in "bcde"))
    page.get_by_role("listbox").press("Home")
    hold_calls(page, "change_many")
    page.keyboard.type("aapjpz")
    let_go(page, for_good=True)
    expect_toast(page, "Undone: pinned 1 memory")
    assert (having("archived"), having("pinned")) == ("bc", "d")

    page.get_by_label("Select all").click()
    page.keyboard.press("Delete")
    expect(page.get_by_role("dialog", name="Delete 2 memories")).to_contain_text("There is no Undo")
    machine.save("Later")
    press(dialog, "Delete")
    expect_rows(page, "Later")
    page.keyboard.press("Escape")
    expect_rows(page, "Later", "Kiln a", "Kiln a", "Other")
