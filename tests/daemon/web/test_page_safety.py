from playwright.sync_api import expect

from tests.support.browser import ticket_url

MARKUP = "<img src=/trap onerror=window.ran=1>"


def test_without_an_unused_ticket_the_page_shows_nothing(machine, profile, browser, open_page):
    machine.save("The kiln fires at noon")
    page = profile.new_page()
    page.goto(machine.url)
    expect(page.locator("body")).to_contain_text("This page is locked")

    url = ticket_url(machine.client)
    page.goto(url)
    expect(page.locator(".prose")).to_have_text("The kiln fires at noon")
    with page.expect_response("**/keep_filter"):
        page.get_by_role("searchbox").fill("kiln")
    assert "ticket" not in page.url
    assert "kiln" not in page.url + page.title()
    stored = profile.storage_state()
    assert stored["cookies"] == []
    assert [item["name"] for item in stored["origins"][0]["localStorage"]] == ["ygg-key"]

    page.route("**/ui/call/visitor", lambda route: route.abort())
    page.reload()
    expect(page.locator(".locked")).to_contain_text("does not answer")
    page.unroute("**/ui/call/visitor")
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.get_by_role("searchbox")).to_have_value("kiln")
    assert "kiln" not in page.evaluate("JSON.stringify([sessionStorage, history.state, name])")

    with browser.new_context() as another:
        latecomer = another.new_page()
        latecomer.goto(url)
        expect(latecomer.locator("body")).to_contain_text("used already")

    second_tab = profile.new_page()
    second_tab.goto(machine.url)
    expect(second_tab.locator(".row")).to_have_count(1)
    third_tab = open_page(machine)
    third_tab.get_by_role("button", name="Lock this page").click()
    for tab in (page, second_tab, third_tab):
        expect(tab.locator("body")).to_contain_text("This page is locked")
        assert "kiln" not in tab.content()


def test_hostile_text_stays_inert_in_every_view(new_machine, profile, open_page):
    machine = new_machine("laptop", env={"YGG_MACHINE_NAME": MARKUP})
    hostile = (
        f"{MARKUP} <script>window.ran=1</script> <iframe src=/trap></iframe>\n\n"
        f"[run](javascript:window.ran=1) [go](/trap) ![see]({machine.url}/trap)\n\n"
        f"<style>body{{display:none}}</style> <meta http-equiv=refresh content=0;url=/trap>"
    )
    labels = {"project": MARKUP, "type": MARKUP, "tags": [MARKUP], "source": MARKUP}
    first = machine.client.call("remember", content=hostile, **labels)
    key = machine.save(hostile + " again", solves=first["id"], pinned=True, **labels)
    for side in ("one", "other"):
        machine.client.call("edit", id=first["id"], content=hostile + side, base=first["change"])
    requested = []
    profile.on("request", lambda request: requested.append(request.url))
    page = open_page(machine, project=MARKUP)

    def expect_inert(selector):
        expect(page.locator(selector).first).to_contain_text("onerror=window.ran=1")
        assert page.locator("main :is(img, script, iframe, style, meta)").count() == 0
        assert page.evaluate("window.ran") is None

    for selector in (".prose", ".preview", ".related", ".labels", ".provenance", "nav footer"):
        expect_inert(selector)
    assert key in page.url
    [link] = page.locator(".prose a").all()
    assert link.inner_text() == link.get_attribute("href") == f"{machine.url}/trap"
    assert link.get_attribute("rel") == "noopener noreferrer"
    page.locator(".related").click()
    expect_inert(".side .diff")
    expect_inert(".history .diff")
    page.get_by_role("link", name="Activity").click()
    expect_inert(".event .where")
    page.get_by_role("link", name="Review").click()
    expect_inert(".finding .diff")
    page.get_by_role("link", name="Agent view").click()
    expect_inert(".context pre")
    expect_inert(".lines .text")
    machine.client.new_space(MARKUP)
    page.get_by_role("link", name="Spaces").click()
    for selector in (".holdings thead", ".holdings tbody", ".chips"):
        expect_inert(selector)

    assert all(url.startswith(f"{machine.url}/") and "trap" not in url for url in requested)
