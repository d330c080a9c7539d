"""The manual's links lead somewhere, and the paths and modules that it names exist."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Not after a slash or a dot, where it would be a REST route or a path on a user's machine.
PATH = re.compile(r"(?<![\w/.~-])(?:ygg|sync|certs|migrations|tests|\.ci)/[\w/.-]*(?<!\.)")
MODULE = re.compile(r"(?:-m |`)((?:tests|ygg)(?:\.[a-z_]+)+)(?![\w.])")
FILE_NAMES = {"ygg.service", "ygg.sqlite", "ygg.lock"}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text("utf-8"))


def links(page):
    targets = re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))
    return [target.partition("#")[::2] for target in targets]


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.+)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_to_a_file_and_a_heading(page):
    for name, anchor in links(page):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


@each_page
def test_named_paths_and_modules_exist(page):
    text = page.read_text("utf-8")
    assert [path for path in PATH.findall(text) if not (ROOT / path).exists()] == []
    for module in set(MODULE.findall(text)) - FILE_NAMES:
        path = ROOT.joinpath(*module.split("."))
        assert path.is_dir() or path.with_suffix(".py").exists()


def test_the_readme_lists_every_page():
    assert set(PAGES[1:]) <= {ROOT / name for name, _ in links(PAGES[0])}
