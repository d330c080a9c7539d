import json
from pathlib import Path

from playwright.sync_api import expect

from tests.support.browser import press
from tests.support.checkouts import repository


def test_duplicates_are_merged_or_left_in_one_click(machine, open_page):
    texts = ["Order more clay.", "order more clay"]
    for text in texts:
        machine.save(text)
    page = open_page(machine, "Review")
    expect(page.locator(".side .diff")).to_have_text(texts)
    page.get_by_role("button", name="Keep this").last.click()
    expect(page.locator("main")).to_contain_text("Nothing to review")
    assert machine.texts() == ["order more clay"]

    page.locator(".toast").get_by_role("button", name="Undo").click()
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


def test_a_memory_outside_its_projects_space_is_moved_after_asking(machine, open_page, tmp_path):
    key = machine.save("Order more clay")
    machine.client.new_space("work", folders=[str(tmp_path / "shop")])
    machine.save("The kiln takes a day to cool")
    page = open_page(machine, "Review")
    page.get_by_role("button", name="Move to the space").click()
    expect(page.get_by_role("dialog")).to_contain_text("Move it to work?")
    assert machine.client.show(key)["space"] == "shared"
    press(page, "Move")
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


def test_a_double_click_decides_once_and_each_decision_keeps_its_undo(machine, open_page):
    for text in ("Sweep up", "sweep up", "Oil the wheel", "oil the wheel"):
        machine.save(text)
    page = open_page(machine, "Review")
    box = page.get_by_role("button", name="Keep both").first.bounding_box()
    page.mouse.click(box["x"] + 9, box["y"] + 9)
    expect(page.locator(".finding")).to_have_count(1)
    # The second half of a double click, now that the next issue is under the pointer.
    page.get_by_role("button", name="Keep both").dispatch_event("click", {"detail": 2})
    page.get_by_role("button", name="Keep this").first.click()
    expect(page.locator("main")).to_contain_text("Nothing to review")

    page.reload()
    recent = page.get_by_label("Recent decisions").get_by_role("listitem")
    expect(recent.locator("strong")).to_have_text(["Archived 1 memory", "Left as it is"])
    press(recent.last, "Undo")
    expect(page.locator(".finding")).to_have_count(1)
    expect(recent).to_have_count(1)
    machine.client.reset(all=True)
    expect(recent).to_have_count(0)


def test_a_pair_that_was_decided_does_not_come_back(machine, open_page):
    text = "Cool the kiln slowly overnight before opening the heavy front door"
    keys = [machine.save(f"{text} {end}") for end in ("again", "today", "please")]
    page = open_page(machine, "Review")
    press(page, "Keep them all")
    expect(page.locator("main")).to_contain_text("Nothing to review")
    machine.client.call("edit", id=keys[0], archived=True)
    assert machine.client.call("review")["total"] == 0

    # A copy is settled first, or the pair would be asked about once for each copy.
    text = "Wedge the stoneware clay well before throwing large bowls on the wheel"
    for each in (text, text.lower(), f"{text} today"):
        machine.save(each)
    expect(page.locator("main")).to_contain_text("1 more will follow")
    page.get_by_role("button", name="Keep this").last.click()
    expect(page.locator(".finding")).to_contain_text("much the same")
    press(page, "Keep both")
    expect(page.locator("main")).to_contain_text("Nothing to review")


def test_the_agents_view_has_the_folders_loadout_marks_and_hand_overs(machine, profile):
    entry = {"id": "kiln", "path": "kiln.md", "keywords": ["kiln", "thermostat"], "summary": "Care"}
    folder = repository(".", files=["fire.py", "cool.py", ".claude/loadout/kiln.md"])
    index = {"entries": [entry | {"priority": "domain"}]}
    (folder / ".claude/loadout/index.json").write_text(json.dumps(index))
    key = machine.save(
        "Fire at noon", pinned=True, files=["fire.py", "cool.py"], when="lighting the burner"
    )
    machine.save("Sweep the floor " * 600, type="convention")
    work = {"task": "Fix the <b>burner</b>", "todos": ["Order a valve"]}
    machine.client.call("save_handover", current_project="shop", host="x", session="s", work=work)
    (folder / "fire.py").write_text("other\n")
    (folder / "cool.py").unlink()

    page = profile.new_page()
    page.goto(machine.run("ui", "--json").json["url"])
    page.get_by_role("link", name="Agent view").click()
    prompt = "why is the kiln thermostat off?"
    page.get_by_label("Trial prompt").fill(prompt)
    added = page.get_by_label("Added to the prompt", exact=True)
    expect(added).to_contain_text("[ygg loadout]")
    assert not (Path.home() / ".ai-loadout").exists()
    expect(page.get_by_label("Why each line is there")).to_contain_text("PinnedFire at noon")
    expect(page.get_by_label("What did not fit")).to_contain_text("No roomSweep the floor")
    expect(page.get_by_label("Hand-overs")).to_contain_text("Fix the <b>burner</b>")
    figures = page.locator(".figures dd")
    expect(figures).to_have_text(["0", "0", "0", "0", "0", "2"])

    for kind, panel in (("session-start", "Brief"), ("prompt", "Added to the prompt")):
        payload = json.dumps({"session_id": "real", "prompt": prompt})
        sent = machine.run("hook", kind, stdin=payload).json["hookSpecificOutput"]
        shown = page.get_by_label(panel, exact=True).locator("pre").text_content()
        assert shown == sent["additionalContext"]
    page.reload()
    expect(figures.first).to_have_text("1")

    page.get_by_role("link", name="Fire at noon").click()
    applies = ["lighting the burner", "cool.py gonefire.py changed"]
    expect(page.locator(".memory .terms dd")).to_have_text(applies)
    assert key in page.url
