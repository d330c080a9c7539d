from playwright.sync_api import expect


def test_duplicates_are_merged_or_left_in_one_click(machine, open_page):
    texts = ["Order more clay.", "order more clay"]
    for text in texts:
        machine.save(text)
    page = open_page(machine, "Review")
    expect(page.locator(".side .diff")).to_have_text(texts)
    page.get_by_role("button", name="Keep this").last.click()
    expect(page.locator("main")).to_contain_text("Nothing to review")
    assert machine.texts() == ["order more clay"]

    page.get_by_role("button", name="Undo").click()
    page.get_by_role("button", name="Keep both").click()
    expect(page.locator("main")).to_contain_text("Nothing to review")
    assert machine.texts() == texts

    for text in ("Sweep up", "sweep up", "Oil the wheel", "oil the wheel", "[outdated] Buy gas"):
        machine.save(text)
    expect(page.locator(".finding")).to_have_count(3)
    page.get_by_role("button", name="Merge 2 duplicates").click()
    expect(page.locator(".finding")).to_have_count(1)
    page.get_by_role("button", name="Archive").click()
    expect(page.locator("main")).to_contain_text("Nothing to review")
    assert machine.texts() == sorted([*texts, "Oil the wheel", "Sweep up"])


def test_a_memory_outside_its_projects_space_is_moved_in_one_click(machine, open_page, tmp_path):
    key = machine.save("Order more clay")
    machine.client.new_space("work", folders=[str(tmp_path / "shop")])
    machine.save("The kiln takes a day to cool")
    page = open_page(machine, "Review")
    page.get_by_role("button", name="Move to the space").click()
    expect(page.locator("main")).to_contain_text("Nothing to review")
    assert machine.client.show(key)["space"] == "work"


def test_the_agents_view_is_exactly_what_the_hook_sends(machine, open_page):
    machine.save("Fire the kiln at noon", pinned=True)
    glaze = machine.save("The celadon glaze cracks when cooled quickly", project="studio")
    prompt = "why does the celadon glaze crack when cooled quickly?"
    page = open_page(machine, "Agent view")
    page.get_by_label("Trial prompt").fill(prompt)
    added, brief = (
        page.get_by_label(name, exact=True) for name in ("Added to the prompt", "Brief")
    )
    expect(added).to_contain_text("celadon")
    assert machine.client.call("get", id=glaze)["access_count"] == 0

    sent = machine.client.call("answer_hook", project="shop", with_brief=True, prompt=prompt)
    assert "\n".join(each.locator("pre").text_content() for each in (brief, added)) == sent["text"]
    tokens = machine.client.call("brief", project="shop")["tokens"]
    expect(brief.locator(".cost")).to_have_text(f"≈ {tokens} tokens")
    page.get_by_label("Trial prompt").fill("thanks")
    expect(added).to_contain_text("Nothing is added")
