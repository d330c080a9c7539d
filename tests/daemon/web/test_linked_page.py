import re
import shlex
import sys

import pytest
from playwright.sync_api import expect

from tests.support.browser import expect_toast, press
from tests.support.machine import eventually


def test_a_linked_machines_changes_arrive_by_push_and_a_conflict_is_resolved(linked, open_page):
    laptop, desktop = linked
    page = open_page(laptop)
    expect(page.locator(".standing")).to_have_text("In sync with desktop as of just now")
    page.evaluate("window.isSameLoad = true")

    saved = desktop.client.remember("Fire the kiln at noon", project="shop")
    expect(page.locator(".prose")).to_have_text("Fire the kiln at noon")
    for machine, hour in ((laptop, "dawn"), (desktop, "dusk")):
        machine.client.edit(saved["id"], f"Fire the kiln at {hour}", base=saved["change"])
    page.get_by_role("link", name="Review 1").click()
    expect(page.locator(".side")).to_have_count(2)
    expect(page.locator(".finding > header")).to_contain_text(f"shopmemory{saved['id'][:12]}")
    press(page.locator(".side", has_text="laptopyours, on this machine"), "Keep this")
    expect(page.locator("main")).to_contain_text("Nothing to review")
    eventually(lambda: desktop.texts() == ["Fire the kiln at dawn"])
    assert not desktop.client.call("get", id=saved["id"])["conflict"]

    page.get_by_role("link", name="Memories").click()
    expect(page.locator(".prose")).to_have_text("Fire the kiln at dawn")
    desktop.client.delete(saved["id"])
    expect(page.locator(".memory")).to_contain_text("was deleted")
    expect(page.locator("body")).not_to_contain_text("kiln")
    assert page.evaluate("window.isSameLoad")


def test_an_idle_page_asks_for_nothing(machine, profile, open_page):
    profile.clock.install()
    machine.save("Fire the kiln at noon")
    page = open_page(machine)
    expect(page.locator(".row time")).to_have_text("just now")
    page.evaluate("""() => {
        const fetch = window.fetch;
        window.asked = 0;
        window.fetch = (...given) => (window.asked++, fetch(...given));
    }""")

    def is_quiet_for_an_hour():
        before = page.evaluate("window.asked")
        profile.clock.run_for("01:00:00")
        return page.evaluate("window.asked") == before

    eventually(is_quiet_for_an_hour)  # What opening the page asked for may still be under way.
    expect(page.locator(".row time")).to_contain_text("h ago")


def test_two_homes_pair_sync_and_unlink_from_one_browser(new_machine, profile, open_page):
    laptop, desktop = new_machine("laptop"), new_machine("desktop")
    laptop.save("Fire the kiln at noon")
    profile.clock.install()
    here, there = open_page(laptop, "Machines"), open_page(desktop, "Machines")
    expect(here.locator("main")).to_contain_text("No machine is linked")
    here.get_by_role("button", name="Show a code").click()
    expect(here.get_by_role("timer")).to_contain_text(re.compile(r"4:\d\d"))
    profile.clock.fast_forward("05:00")
    press(here, "Show a new code")
    press(here, "Cancel")
    expect(here.locator(".pairing")).to_contain_text("The code was cancelled")
    press(here, "Show a new code")
    locked_away = here.locator(".code").inner_text()
    here.reload()
    expect(here.locator(".code")).to_have_text(locked_away)
    press(here, "Lock this page")
    expect(here.locator(".locked")).to_be_visible()
    assert laptop.client.cancel_code() == {"cancelled": False}  # None is left to link with.
    here = open_page(laptop, "Machines")
    press(here, "Show a code")

    entry = there.get_by_label("The code that the other machine shows")
    entry.fill("ygg://nonsense")
    entry.press("Enter")
    expect(there.get_by_role("alert")).to_contain_text("not a pairing code")
    entry.fill(here.locator(".code").inner_text())
    entry.press("Enter")
    expect(here.locator(".pairing")).to_contain_text("desktop is now linked")
    expect(there.locator(".peer .badge")).to_have_text("in sync")
    assert desktop.texts() == ["Fire the kiln at noon"]
    here.get_by_role("button", name="Sync now").click()
    expect(here.locator(".toast")).to_contain_text("In sync")

    desktop.stop()
    expect(there.locator(".banner")).to_contain_text("does not answer")
    expect(there.locator(".peer .badge")).to_have_text("unknown")
    laptop.save("Order more clay")
    expect(here.locator(".peer .badge")).to_contain_text(re.compile(r"not reachable, \d change"))
    here.get_by_role("button", name="Sync now").click()
    expect(here.locator(".toast")).to_contain_text("desktop is not in sync")

    here.get_by_role("button", name="Unlink").click()
    here.get_by_role("dialog").get_by_role("button", name="Unlink").click()
    expect(here.locator("main")).to_contain_text("No machine is linked")
    assert laptop.client.peers() == []


@pytest.mark.skipif(sys.platform == "win32", reason="a process cannot be suspended by a signal")
def test_a_machine_that_went_silent_is_not_called_in_sync(linked, open_page):
    laptop, desktop = linked
    page = open_page(laptop)
    expect(page.locator(".standing")).to_have_text("In sync with desktop as of just now")
    desktop.freeze()
    page.get_by_role("link", name="Machines").click()
    verdict = page.locator(".peer .badge", has_not_text="checking")
    assert verdict.inner_text().startswith("not reachable")
    assert page.locator(".standing").inner_text() == "Not in sync with desktop"
    desktop.thaw()
    page.get_by_role("button", name="Sync now").click()
    expect(page.locator(".peer .badge")).to_have_text("in sync")


def test_a_stick_is_synced_and_missed(machine, open_page, tmp_path):
    stick = tmp_path / "stick.git"
    page = open_page(machine, "Machines")
    expect(page.get_by_label("Repositories")).to_contain_text("ygg sync --repo")
    machine.run("sync", "--repo", stick, "--init")
    expect(page.locator(".peer .badge")).to_have_text("in sync")
    machine.save("Fire the kiln at noon")
    expect(page.locator(".peer .badge")).to_have_text("needs a sync")
    page.get_by_role("button", name="Sync now").click()
    expect(page.locator(".toast")).to_contain_text("In sync: received 0, sent 1")
    expect(page.locator(".peer .badge")).to_have_text("in sync")

    bundle = tmp_path / "carried.bundle"
    machine.client.sync_repositories(bundle=bundle)
    machine.save("Order more clay")
    press(page, "Sync now")
    expect_toast(page, "carried.bundle is not in sync")
    press(page, "Sync this")
    expect(page.locator(".peer .badge")).to_have_text(["in sync", "in sync"])
    machine.client.forget_repository(str(bundle))
    expect(page.locator(".peer")).to_have_count(1)

    stick.rename(tmp_path / "pulled")
    expect(page.locator(".peer .badge")).to_have_text("not reachable")
    page.get_by_role("button", name="Sync now").click()
    expect(page.locator(".toast")).to_contain_text("stick.git is not in sync")
    expect(page.locator(".peer .badge")).to_have_text("not reachable")
    (tmp_path / "pulled").rename(stick)
    press(page, "Automatic sync…")
    machine.run(*shlex.split(page.locator("dialog .command").inner_text())[1:])
    expect(page.locator(".peer")).to_contain_text("syncs by itself")
    expect(page.locator(".toast.error")).to_have_count(0)
    machine.stop()
    expect(page.locator(".peer .badge")).to_have_text("unknown")


def test_a_link_that_ends_between_two_pushes_is_not_left_on_show(new_machine, profile, open_page):
    def without_news_of_desktop(socket):
        daemon = socket.connect_to_server()
        daemon.on_message(lambda news: "desktop" in news or socket.send(news))

    laptop, desktop = new_machine("laptop"), new_machine("desktop")
    profile.route_web_socket("**/ui/live", without_news_of_desktop)
    page = open_page(laptop, "Machines")
    press(page, "Show a code")
    desktop.client.link(page.locator("code.code").inner_text())
    expect(page.locator(".pairing")).to_contain_text("desktop is now linked")
    laptop.client.unlink("desktop")
    expect(page.locator(".pairing")).not_to_contain_text("now linked")


def test_words_pair_after_asking_and_an_unlink_is_told_to_the_other_side(new_machine, open_page):
    laptop, desktop = new_machine("laptop"), new_machine("desktop")
    desktop.save("Order more clay")
    here, there = open_page(laptop, "Machines"), open_page(desktop, "Machines")
    press(here, "Show a code")
    expect(here.locator(".short-code")).to_be_visible()
    address = laptop.client.invite()["address"]
    expect(here.locator(".pairing")).to_contain_text("A newer code has replaced this one")
    press(here, "Show a new code")

    entry = there.get_by_label("The code that the other machine shows")
    entry.fill("nonsense")
    press(there, "Link")
    expect(there.get_by_role("alert")).to_be_visible()
    entry.fill(here.locator(".short-code").inner_text())
    expect(there.get_by_role("alert")).to_have_count(0)
    there.get_by_label("Its address").fill(address)
    press(there, "Link")
    expect(there.get_by_role("dialog")).to_contain_text("1 memory in shop")
    assert laptop.client.peers() == []
    press(there.get_by_role("dialog"), "Link")
    expect(there.locator(".toast")).to_contain_text("Linked with laptop")
    expect(here.locator(".pairing")).to_contain_text("desktop is now linked")
    assert laptop.texts() == ["Order more clay"]

    laptop.client.unlink("desktop")
    expect(here.locator(".pairing")).not_to_contain_text("now linked")
    expect(there.get_by_role("alert")).to_contain_text("laptop has unlinked this machine")
    expect(there.get_by_role("alert")).to_contain_text("To link again")
    assert "has unlinked" in desktop.client.peers()[0]["error"]

    doomed = [desktop.save(f"Glaze number {number}") for number in range(11)]
    press(here, "Show a code")
    desktop.client.link(here.locator(".code").inner_text())
    expect(there.get_by_role("alert")).to_have_count(0)
    laptop.client.unlink("desktop")
    for key in doomed:
        laptop.client.delete(key)
    entry.fill(laptop.client.invite()["code"])
    press(there, "Link")
    press(there.get_by_role("dialog"), "Link")
    expect(there.get_by_role("dialog", name="deletes 11")).to_contain_text("Glaze number 3")
    press(there, "Cancel")
    expect(there.locator(".toast")).to_contain_text("Nothing was linked")
    assert len(desktop.texts()) == 12


def test_a_lost_machine_is_revoked_after_asking(linked, open_page):
    laptop, _ = linked
    page = open_page(laptop, "Machines")
    press(page, "Revoke")
    expect(page.get_by_role("dialog")).to_contain_text("cannot be undone")
    assert not laptop.client.machine("desktop")["revoked"]
    press(page.get_by_role("dialog"), "Revoke")
    expect(page.get_by_role("dialog", name="Revoked desktop")).to_contain_text("ssh key")
    expect(page.get_by_label("Other machines").locator(".badge")).to_have_text("revoked")
    assert laptop.client.peers() == []
