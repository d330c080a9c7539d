"""What a person wrote is neither lost nor altered, and the list keeps their place."""

import re

from playwright.sync_api import expect

from tests.support.browser import IS_FIREFOX, expect_rows, press, write

HOLD_SAVES = """() => {
    const fetch = window.fetch;
    window.held = [];
    window.fetch = async (path, options) => {
        if (/remember|edit/.test(path)) await new Promise((go) => window.held.push(go));
        return fetch(path, options);
    };
}"""
MARKED = """() => [...CSS.highlights.get("match")].map((range) =>
    range.startContainer.data.slice(range.startOffset, range.endOffset)).join()"""


def test_going_back_to_a_text_changes_nothing_else(machine, open_page):
    client, key = machine.client, machine.save("Fire at noon", tags=["old"])
    base = client.show(key)["change"]
    client.set_project("diary", private=True)
    client.edit(key, "Fire at dusk", base=base, type="fix")
    client.edit(key, "Fire at dawn", base=base)
    labels = {"project": "diary", "tags": ["new"], "pinned": True, "type": "lesson"}
    client.call("edit", id=key, **labels)
    page = open_page(machine)

    press(page.locator(".side", has_text="dusk"), "Keep this")
    expect(page.locator(".prose")).to_have_text("Fire at dusk")
    assert client.show(key).items() >= labels.items()
    page.get_by_role("button", name="Revert to this").last.click()
    expect(page.locator(".prose")).to_have_text("Fire at noon")
    assert client.show(key).items() >= labels.items()

    page.get_by_role("link", name="Review").click()
    press(page.get_by_label("Recent decisions"), "Undo")
    expect(page.locator(".toast")).to_contain_text("Undone")
    assert machine.texts() == ["Fire at dusk"]


def test_typing_during_a_save_or_a_composition_is_kept(machine, open_page):
    machine.save("Old", tags=["auth"])
    page = open_page(machine)
    expect(page.get_by_label("Tag", exact=True)).to_contain_text("#auth")
    page.evaluate(HOLD_SAVES)
    press(page, "New")
    page.get_by_role("dialog").get_by_label("Type").fill("Follow up")
    page.get_by_label("Tags").fill("#Auth #kiln, ")
    text = page.get_by_label("Text", exact=True)
    write(page, "A day is 24*60*60")
    for more in (" seconds in src/**/*.ts", " and lib/**/*.ts"):
        page.wait_for_function("() => held.length")
        text.focus()
        page.keyboard.press("End")
        page.keyboard.insert_text(more)
        page.evaluate("held.pop()()")
        expect(page.get_by_role("alert")).to_contain_text("not what you typed after")
        press(page, "Save")
    page.wait_for_function("() => held.length")
    page.evaluate("held.pop()()")
    expect(page.get_by_role("dialog")).to_have_count(0)
    whole = "A day is 24*60*60 seconds in src/**/*.ts and lib/**/*.ts"
    expect(page.locator(".prose")).to_have_text(whole)
    expect_rows(page, whole, "Old")
    saved = machine.client.call("list")[0]
    assert (saved["type"], saved["tags"], saved["conflict"]) == (
        "follow_up",
        ["auth", "kiln"],
        False,
    )

    press(page, "Edit")
    for field, key in ((page.get_by_label("Tags"), "Enter"), (text, "Control+Enter")):
        field.focus()
        if IS_FIREFOX:  # It has no way to start a real composition.
            event = {"key": "Enter", "ctrlKey": field is text, "isComposing": True}
            field.dispatch_event("keydown", event)
        else:
            composed = {"text": "かま", "selectionStart": 2, "selectionEnd": 2}
            page.context.new_cdp_session(page).send("Input.imeSetComposition", composed)
            page.keyboard.press(key)
    assert page.evaluate("held.length") == 0


def test_archiving_keeps_the_place_and_the_filters_find_it(machine, open_page):
    keys = {text: machine.save(f"Kiln {text}") for text in "edcba"}
    machine.client.call("edit", id=keys["e"], pinned=True)
    page = open_page(machine)

    def after(key, shown):
        page.keyboard.press(key)
        expect(page.locator(".prose")).to_have_text(f"Kiln {shown}")

    expect(page.locator(".prose")).to_have_text("Kiln a")
    after("j", "b")
    after("a", "c")
    expect(page.get_by_role("option", name="Kiln", selected=True)).to_contain_text("Kiln c")
    after("j", "d")
    machine.client.call("edit", id=keys["d"], archived=True)
    expect_rows(page, "Kiln a", "Kiln c", "Kiln e")
    after("k", "c")

    for query in ("", "kiln"):
        page.get_by_role("searchbox").fill(query)
        page.get_by_label("State").select_option(label="Only archived")
        expect_rows(page, *[re.compile("Kiln [bd]")] * 2)
        page.get_by_label("State").select_option(label="Only pinned")
        expect_rows(page, "Kiln e")


def test_matches_are_marked_addresses_are_links_and_code_scrolls(machine, open_page):
    code = "glaze --mix " + "feldspar " * 40
    machine.save(
        f"{'Some words first. ' * 30}The kiln cracked: https://a.test/x.\n\n```\n{code}\n```"
    )
    page = open_page(machine)
    expect(page.locator(".prose a")).to_have_attribute("href", "https://a.test/x")
    assert page.locator(".prose pre").evaluate("(pre) => pre.scrollWidth > pre.clientWidth")
    page.get_by_role("searchbox").fill("cracking kilns ")
    page.wait_for_function(f"() => ({MARKED})() === 'kiln,cracked,kiln,cracked'")
    assert page.locator(".preview").inner_text().index("kiln") < 40
