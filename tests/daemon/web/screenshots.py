"""Pictures of every view, with invented memories: python -m tests.daemon.web.screenshots FOLDER

Add `light` or `dark` for one theme. `memories-desktop-light.png` is the one in the README.
"""

import os
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from tests.support.browser import DESKTOP, PHONE, chromium, press, ticket_url
from tests.support.chats import as_agent, read, talk
from tests.support.machine import Machine
from tests.support.transcripts import claude_tool
from ygg.operations.memories.edit import edit
from ygg.operations.memories.relate import relate
from ygg.operations.memories.remember import remember
from ygg.system.settings import Settings

HOUR = 3600
RETRIES = """Payment webhooks must be idempotent. The provider resends an event for up to {}.
Store `event_id` in the same transaction as the order:

```sql
INSERT INTO seen_events (id) VALUES ($1) ON CONFLICT DO NOTHING;
```"""
# Hours ago, project, type, tags, text.
MEMORIES = [
    (900, "global", "convention", "", "Prefer small commits with an imperative subject line."),
    (700, "shop", "reference", "ops", "Staging is rebuilt from `main` every night at 02:00 UTC."),
    (400, "blog", "decision", "images", "Images are resized at build time, never on request."),
    (300, "shop", "convention", "", "Run `make seed` before the browser tests."),
    (
        200,
        "shop",
        "follow_up",
        "payments",
        "Some customers get two confirmation emails. Find out why.",
    ),
    (120, "shop", "decision", "payments", "Answer payment webhooks first, then process them."),
    (75, "shop", "convention", "", "run `make seed` before the browser tests"),
    (
        52,
        "global",
        "convention",
        "python",
        "Use `uv` for Python projects, and keep `ruff` as the only formatter.",
    ),
    (
        30,
        "blog",
        "fix",
        "rss",
        "The feed failed to validate because dates lacked a time zone. Write them as RFC 822.",
    ),
    (
        26,
        "shop",
        "project_status",
        "",
        "Checkout redesign is merged behind the `new_checkout` flag. Next: address autocomplete.",
    ),
    (
        9,
        "shop",
        "decision",
        "database money",
        "Prices are stored as integer cents. Floats lost a cent on about one invoice in 400.",
    ),
    (5, "shop", "lesson", "payments", RETRIES.format("a day")),
    (
        2,
        "recipes",
        "fix",
        "docker",
        "On Arm, build the Docker image with `--platform linux/amd64`. One wheel is missing.",
    ),
    (
        0.2,
        "shop",
        "follow_up",
        "search",
        "Product search ignores accents: “creme” should find “crème brûlée”.",
    ),
]


def populate(machine):
    """Returns the id of the memory that has a history and relations."""
    with machine.client.in_process() as context:

        def on(name, hours_ago):
            settings = Settings(context.home, {"machine_name": name})
            return replace(context, settings=settings, clock=lambda: time.time() - hours_ago * HOUR)

        saved = {}
        for hours, project, type, tags, text in MEMORIES:
            saved[hours] = remember(
                on("laptop", hours), text, project, type, tags=tags.split(), source="claude-code"
            )
        shown = saved[5]["id"]
        relate(on("laptop", 4.9), shown, "solves", saved[200]["id"])
        relate(on("laptop", 4.8), shown, "supersedes", saved[120]["id"])
        edit(on("desktop", 3), shown, RETRIES.format("three days"), when="handling a webhook")
        edit(on("laptop", 1), saved[52]["id"], pinned=True)
        for name, hours, hour in (
            ("laptop", 4, "03:30 UTC"),
            ("desktop", 3, "02:00 UTC, on weekdays"),
        ):
            text = f"Staging is rebuilt from `main` every night at {hour}."
            edit(on(name, hours), saved[700]["id"], text, base=saved[700]["change"])
    return shown, saved[700]["id"]


def surround(laptop, scratch):
    """A space with a repository, a backup with something to restore, and a hand-over."""
    client = laptop.client
    client.new_space("work", remotes=["github.com/acme/*"])
    client.move_project("blog", "work")
    laptop.run("sync", "--repo", Path(scratch, "work.git"), "--space", "work", "--init")
    lost = [laptop.save(text) for text in ("Refunds go through the ledger.", "VAT is per line.")]
    client.backup(Path(scratch, "backups"))
    for key in lost:
        client.delete(key)
    client.review_archive(ids=[laptop.save("[outdated] Deploys need a ticket.")])
    work = {"task": "Make search ignore accents", "todos": ["Reindex staging"], "files": ["a.py"]}
    client.call("save_handover", current_project="shop", host="codex", session="1", work=work)


def converse(laptop, scratch):
    """A chat that saved two memories, a rival, and a space in each state."""
    work = [
        *claude_tool(
            "Bash", "Exit code 1\nAssertionError: no hit", is_error=True, command="pytest -k accent"
        ),
        *claude_tool("Edit", "ok", file_path="search/index.py"),
        *claude_tool("Bash", "3 passed", command="pytest -k accent"),
    ]
    folder = Path(scratch, "shop")
    folder.mkdir()
    asked = "Product search ignores accents. Can you make “creme” find “crème brûlée”?"
    said = "The index keeps accents. I will fold them on both sides:\n```sql\nunaccent(name)\n```"
    talk(laptop, folder, "accents", asked, said, rows=work, since=time.time() - HOUR / 2)
    laptop.client.settings.set("machine_name", "laptop")
    read(laptop)
    for text in ("Fold accents with unaccent(), in the index and the query.", "Reindex staging."):
        as_agent(laptop, "accents", text)
    earlier = laptop.save("Use npm to install packages.", type="convention")
    laptop.save("Use pnpm instead of npm to install packages.", type="convention")
    laptop.client.new_space("club", like="shared"), laptop.client.sync_peers()
    laptop.client.unshare_space("club", "desktop")
    laptop.run("sync", "--folder", Path(scratch, "Dropbox"), "--init")
    laptop.client.new_token("ci", space="work", read_only=True)
    return earlier


def tour(page, laptop, shown, in_conflict, earlier):
    """Yields the name of each state once the page is in it."""
    page.goto(laptop.url)
    yield "locked"
    page.goto(ticket_url(laptop.client))
    page.wait_for_selector(".row")
    yield "list"
    page.goto(f"{laptop.url}/#/memories/{shown}")
    page.wait_for_selector(".graph")
    yield "memories"
    page.locator(".history li").last.scroll_into_view_if_needed()
    yield "history"
    page.keyboard.press("e")
    yield "editor"
    page.keyboard.press("Escape")
    page.goto(f"{laptop.url}/#/memories/{in_conflict}")
    yield "conflict"
    page.goto(f"{laptop.url}/#/memories/{earlier}")
    yield "rivals"
    press(page, "Add a relation")
    yield "relating"
    press(page, "Cancel")
    page.goto(f"{laptop.url}/#/memories")
    page.locator(".row input").nth(1).click()
    page.locator(".row input").nth(4).click(modifiers=["Shift"])
    yield "selection"
    for key, name in (("t", "tagging"), ("Delete", "deleting")):
        page.keyboard.press(key)
        yield name
        press(page, "Cancel")
    press(page, "Move…")
    page.get_by_label("To the project").fill("blog")
    press(page, "Move")
    yield "joining"
    page.keyboard.press("Escape")
    page.keyboard.press("Escape")
    page.get_by_role("link", name="Activity").click()
    yield "activity"
    page.locator(".of-chat").click()
    yield "chat"
    page.get_by_role("button", name="Remember").nth(1).click()
    yield "passage"
    press(page, "Cancel")
    page.get_by_role("link", name="Memories").click()
    page.keyboard.press("/")
    page.keyboard.type("payment webh")
    yield "search"
    page.get_by_role("searchbox").fill("zeppelin")
    yield "nothing"
    page.get_by_role("link", name="Review").click()
    yield "review"
    page.get_by_label("Recent decisions").scroll_into_view_if_needed()
    yield "decisions"
    page.get_by_role("link", name="Spaces").click()
    page.wait_for_selector(".holdings")
    yield "spaces"
    press(page, "recipes")
    press(page, "work")
    page.wait_for_selector("dialog .terms")
    yield "move"
    press(page, "Cancel")
    page.get_by_role("link", name="Backups").click()
    press(page, "Show what could come back")
    page.wait_for_selector(".lines")
    yield "backups"
    page.get_by_role("link", name="Machines").click()
    page.wait_for_selector(".peer")
    yield "pairing"
    page.get_by_role("button", name="Show a code").click()
    page.wait_for_selector(".short-code")
    yield "machines"
    page.get_by_label("Repositories").scroll_into_view_if_needed()
    yield "repositories"
    press(page, "Cancel")
    page.get_by_role("link", name="Agent view").click()
    page.get_by_label("Trial prompt").fill("why does the docker image fail to build on Arm?")
    yield "agent"
    page.get_by_label("Hand-overs").scroll_into_view_if_needed()
    yield "reasons"


def main(folder, *themes):
    os.environ.update(YGG_PORT="0", YGG_SYNC_PORT="0", YGG_SYNC_HOST="127.0.0.1")
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        laptop, desktop = (Machine(Path(scratch, name)) for name in ("laptop", "desktop"))
        try:
            desktop.start().link(laptop.start())
            ids = populate(laptop)
            surround(laptop, scratch)
            ids += (converse(laptop, scratch),)
            for size, viewport in (("desktop", DESKTOP), ("phone", PHONE)):
                for theme in themes or ("light", "dark"):
                    page = browser.new_page(viewport=viewport, color_scheme=theme, locale="en-GB")
                    page.on("pageerror", print)
                    for name in tour(page, laptop, *ids):
                        page.wait_for_timeout(600)
                        page.screenshot(path=Path(folder, f"{name}-{size}-{theme}.png"))
                    page.close()
        finally:
            laptop.close()
            desktop.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
