"""What a person wrote is neither lost nor altered, and the list keeps their place."""

import re

from playwright.sync_api import expect

from tests.support.browser import (
    IS_FIREFOX,
    confirm,
    expect_rows,
    expect_toast,
    hold_calls,
    let_go,
    press,
    write,
)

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
    client.edit(key, "Fire at night")
    press(page.get_by_label("Recent decisions"), "Use the other text")
    expect_toast(page, "Nothing was undone: the text was edited since")


def test_typing_during_a_save_or_a_composition_is_kept(machine, open_page):
    machine.save("Old", tags=["auth"])
    page = open_page(machine)
    expect(page.get_by_label("Tag", exact=True)).to_contain_text("#auth")
    hold_calls(page, "remember|edit")
    press(page, "New")
    page.get_by_role("dialog").get_by_label("Type").fill("Follow up")
    page.get_by_label("Tags").fill("#auth #kiln, ")
    text = page.get_by_label("Text", exact=True)
    write(page, "A day is 24*60*60")

    def type_during_the_save(more):
        page.wait_for_function("() => held.length")
        text.focus()
        page.keyboard.press("End")
        page.keyboard.insert_text(more)

    type_during_the_save(" seconds in src/**/*.ts")
    let_go(page)
    expect(page.get_by_role("alert")).to_contain_text("not what you typed after")
    press(page, "Save")
    type_during_the_save(" and lib/**/*.ts")
    page.keyboard.press("Control+Enter")
    let_go(page), let_go(page)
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


def test_text_is_shown_as_written_with_its_matches_marked(machine, open_page):
    code = "```sh\nglaze --mix " + "feldspar " * 40 + "\n```"
    signs = 'find . -name "*cache*"\n>= 3.11\n- old\n+ new\na:\n    b: `c`\n# why\n404. is **fine**'
    text = f"{'Some words first. ' * 30}The kiln cracked: https://a.test/x.\n{signs}\n\n{code}"
    machine.save(text)
    page = open_page(machine)
    expect(page.locator(".prose a")).to_have_attribute("href", "https://a.test/x")
    assert page.locator(".prose").text_content() == text
    assert signs in page.locator(".prose").inner_text()  # As laid out, with its indentation.
    assert page.locator(".prose pre").evaluate("(pre) => pre.scrollWidth > pre.clientWidth")
    page.get_by_role("searchbox").fill("cracking kilns ")
    page.wait_for_function(f"() => ({MARKED})() === 'kiln,cracked,kiln,cracked'")
    assert page.locator(".preview").inner_text().index("kiln") < 40


def test_all_of_a_memory_is_edited_and_a_lost_answer_doubles_nothing(machine, open_page):
    client, question = machine.client, machine.save("Why does the glaze crack")
    key = machine.save("The gate code is 4711", tags=["API", "acme, inc"])
    page = open_page(machine)
    editor = page.get_by_role("dialog")
    press(page, "Edit")
    tags = editor.get_by_label("Tags")
    tags.fill(tags.input_value().replace("API", "api") + ", New")
    for label, value in (("Cue", "at the gate"), ("Subject", "gate"), ("Files", "a.py, *.md")):
        editor.get_by_label(re.compile(f"^{label}")).fill(value)
    write(page, "The gate code is in the safe")
    expect(page.locator(".memory .terms dd")).to_have_text(["gate", "at the gate", "*.md a.py"])
    assert client.get(key)["tags"] == ["New", "acme, inc", "api"]

    press(page.locator(".toast"), "Erase earlier texts…")
    confirm(page, "Erase the earlier texts", "Erase")
    expect_toast(page, "Erased 1 earlier text")
    expect(page.locator(".memory")).not_to_contain_text("4711")
    expect(page.locator(".prose")).to_have_text("The gate code is in the safe")
    key = client.list()[0]["id"]
    assert "4711" not in str(client.history(key))

    press(page, "Add a relation")
    editor.get_by_label("The other one").fill("glaze")
    editor.get_by_role("radio", name="Why does").check()
    press(editor, "Add")
    expect(page.locator(".related")).to_have_text("SolvesWhy does the glaze crack")
    press(page, "Remove this relation")
    expect(page.locator(".related")).to_have_count(0)
    assert client.relations(question)["incoming"] == []

    newer = machine.save("The gate is left open", subject="Gate")
    rivals = page.get_by_label("A newer rival")
    expect(rivals.locator(".diff")).to_have_text([re.compile("safe"), "The gate is left open"])
    rivals.get_by_role("button", name="Keep this").first.click()
    expect(rivals).to_have_count(0)
    assert client.get(newer)["archived"]

    for opening, call in (("Edit", "edit"), ("New", "remember")):
        page.route(f"**/call/{call}", lambda route: (route.fetch(), route.abort()), times=1)
        press(page, opening)
        write(page, f"{opening} one")
        expect(editor.get_by_role("alert")).to_contain_text("may or may not have been saved")
        write(page, f"{opening} two")
        expect(page.locator(".prose")).to_have_text(f"{opening} two")
    assert machine.texts() == ["Edit two", "New two", "Why does the glaze crack"]
    assert not any(each["conflict"] for each in client.list())
