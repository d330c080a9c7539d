import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

# The first has no window around the page, and so costs far less to start.
_NAMES = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
_OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
_FIREFOX_OFFLINE = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
}
IS_FIREFOX = os.environ.get("TEST_BROWSER") == "firefox"
DESKTOP = {"width": 1280, "height": 800}
PHONE = {"width": 390, "height": 800}


def find_chromium():
    return next(filter(None, map(shutil.which, _NAMES)), None)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=_OFFLINE)
        yield browser
        browser.close()


@contextmanager
def firefox():
    """An ordinary Firefox, driven by WebDriver BiDi."""
    path = shutil.which("firefox") or shutil.which("firefox-esr")
    assert path, "Firefox is not on PATH. On Debian: apt-get install firefox-esr"
    with sync_playwright() as playwright:
        browser = playwright.firefox.launch(
            channel="moz-firefox", executable_path=path, firefox_user_prefs=_FIREFOX_OFFLINE
        )
        yield browser
        browser.close()


def ticket_url(client, **visitor):
    return client.post("/ui/ticket", {"project": "shop", **visitor})["url"]


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def expect_rows(page, *texts):
    expect(page.locator(".row .preview")).to_have_text(list(texts))


def confirm(page, title, verb):
    """Presses `verb` in the dialog of that title."""
    press(page.get_by_role("dialog", name=title), verb)


def expect_toast(page, text):
    expect(page.locator(".toast")).to_contain_text(text)


def hold_calls(page, names):
    """From now on each such call waits in `held`, until the test lets it go."""
    page.evaluate(
        """(names) => {
        const fetch = window.fetch;
        window.held = [];
        window.fetch = async (path, options) => {
            if (held && path.match(names)) await new Promise((go) => held.push(go));
            return fetch(path, options);
        };
    }""",
        names,
    )


def let_go(page, *, for_good=False):
    page.wait_for_function("() => held.length")
    page.evaluate("held.pop()()" + "; held = null" * for_good)


def write(page, text):
    page.get_by_label("Text", exact=True).fill(text)
    press(page, "Save")
