import os

import pytest
from playwright.sync_api import expect

from tests.support.browser import DESKTOP, IS_FIREFOX, chromium, find_chromium, firefox, ticket_url
from tests.support.machine import PATIENCE_S

expect.set_options(timeout=PATIENCE_S * 1000)


# Not for the session: Playwright holds an event loop, which the async tests cannot share.
@pytest.fixture(scope="module")
def browser():
    if not (IS_FIREFOX or find_chromium()):
        reason = "Chromium is not on PATH. On Debian: apt-get install chromium"
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)
    with firefox() if IS_FIREFOX else chromium() as launched:
        yield launched


@pytest.fixture
def profile(browser):
    """One browser profile. A script error or a breach of the page's policy fails the test."""
    motion = {} if IS_FIREFOX else {"reduced_motion": "reduce"}  # Firefox cannot emulate it.
    context = browser.new_context(viewport=DESKTOP, locale="en-US", **motion)
    context.set_default_timeout(PATIENCE_S * 1000)
    faults = []
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
    yield context
    context.close()
    # Firefox reports it as an error when a stopped daemon's socket cannot be opened.
    assert not [each for each in faults if "establish a connection" not in str(each)]


@pytest.fixture
def open_page(profile):
    def opened(machine, view="", **visitor):
        page = profile.new_page()
        page.goto(ticket_url(machine.client, **visitor))
        page.wait_for_selector(".shell")
        if view:
            page.get_by_role("link", name=view).click()
        return page

    return opened
