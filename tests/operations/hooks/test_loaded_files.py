import os

import pytest

from tests.importers.test_following import TABS, key_of, rules, seed
from tests.importers.test_pipeline import bring
from tests.support.checkouts import repository
from tests.support.samples import write
from ygg.agents.hosts import BY_KEY
from ygg.operations.hooks.loaded_files import already_loaded
from ygg.store.projections import memories
from ygg.system.places import claude_folders, projects


@pytest.fixture
def shop(tmp_path):
    return repository(tmp_path / "shop")


def hosts_that_have_it(local, folder):
    with local.store.read() as db:
        (memory,) = memories.by_age(db, memories.Filter(), None)
        place = projects.locate(folder)
        return " ".join(
            sorted(host for host in BY_KEY if already_loaded(db, host, place, [memory]))
        )


@pytest.mark.parametrize(
    ("name", "hosts"),
    [
        ("CLAUDE.md", "claude opencode pi"),
        ("CLAUDE.local.md", "claude"),
        (".claude/rules/deep/style.md", "claude"),
        ("AGENTS.md", "codex copilot cursor opencode pi"),
        ("GEMINI.md", "gemini"),
        ("../user/.claude/CLAUDE.md", "claude opencode"),
        ("../user/.codex/AGENTS.md", "codex"),
        ("../user/.gemini/GEMINI.md", "gemini"),
    ],
)
def test_each_host_has_its_own_files(local, shop, name, hosts):
    file = rules(shop, "Shop", "Style\n\n@notes.md\nUse tabs.", name=name)
    seed(local, shop)
    (shop / "src").mkdir()
    assert hosts_that_have_it(local, shop) == hosts_that_have_it(local, shop / "src") == hosts
    file.write_text("## Style\n\nNever Use tabs.")
    assert hosts_that_have_it(local, shop) == ""
    file.unlink()
    assert hosts_that_have_it(local, shop) == ""


@pytest.mark.parametrize(
    ("text", "is_loaded"),
    [
        ("See @AGENTS.md and @CLAUDE.md", True),
        ("`@AGENTS.md`", False),
        ("```\n@AGENTS.md\n```", False),
        ("<!--\n@AGENTS.md\n-->", False),
    ],
)
def test_imports(local, shop, text, is_loaded):
    rules(shop, TABS, name="AGENTS.md")
    seed(local, shop)
    write(shop / "CLAUDE.md", text)
    assert ("claude" in hosts_that_have_it(local, shop)) is is_loaded


@pytest.mark.needs("symlinks")
def test_a_link(local, shop):
    (shop / "CLAUDE.md").symlink_to(rules(shop, TABS, name="AGENTS.md"))
    seed(local, shop)
    assert hosts_that_have_it(local, shop).startswith("claude codex")


@pytest.mark.parametrize(
    ("name", "other", "text", "host"),
    [
        ("AGENTS.md", "AGENTS.override.md", "Other rules", "codex"),
        ("AGENTS.md", "AGENTS.md", f"{'x' * 33_000}\n## {TABS}", "codex"),
        ("CLAUDE.md", "AGENTS.md", "Other rules", "opencode"),
        ("CLAUDE.md", ".claude/settings.json", '{"claudeMdExcludes": ["**"]}', "claude"),
        (".claude/rules/a.md", ".claude/rules/a.md", f"---\npaths: a\n---\n## {TABS}", "claude"),
    ],
    ids=["override", "cut", "preferred", "excluded", "for some files"],
)
def test_what_sets_a_file_aside(local, shop, name, other, text, host):
    rules(shop, TABS, name=name)
    seed(local, shop)
    assert host in hosts_that_have_it(local, shop)
    write(shop / other, text)
    assert host not in hosts_that_have_it(local, shop)


def test_a_package_s_file_and_an_edited_memory_are_repeated(local, shop):
    rules(shop / "api", TABS)
    seed(local, shop / "api")
    assert hosts_that_have_it(local, shop) == ""
    local.edit(id=key_of(local, TABS), content=f"{TABS}\nBut not in YAML.")
    assert hosts_that_have_it(local, shop / "api") == ""


def test_claude_s_index(local, shop, scratch_home):
    folder = scratch_home / ".claude/projects" / claude_folders.slug_of(str(shop)) / "memory"
    file = rules(folder, TABS, name="MEMORY.md")
    seed(local, shop)
    assert hosts_that_have_it(local, shop) == "claude"
    file.write_text("\n" * 200 + file.read_text())
    assert hosts_that_have_it(local, shop) == ""


@pytest.mark.parametrize(("always", "hosts"), [("true", "cursor"), ("false", "")])
def test_a_cursor_rule(local, shop, always, hosts):
    bring(local, write(shop / ".cursor/rules/a.mdc", f"---\nalwaysApply: {always}\n---\nTabs."))
    assert hosts_that_have_it(local, shop) == hosts


def test_the_brief_repeats_a_loaded_rule_only_to_say_that_it_was_overturned(local, shop):
    def told(host):
        arguments = {"project": "shop", "host": host}
        return local.engine.run("brief", arguments, place=projects.locate(shop))["text"]

    rules(shop, "Shop", "Style\n\nIndent with tabs, at most 80 characters a line.")
    seed(local, shop)
    assert ("80 characters" in told("claude"), "80 characters" in told("codex")) == (False, True)
    local.save("Indent with tabs, at most 120 characters a line.", type="convention")
    assert "· earlier ·" in told("claude")


def test_a_section_that_was_taken_out_is_marked_before_the_next_seed(local, shop):
    file = rules(shop, "Shop", "Style\n\nUse tabs.", "Deploy\n\nOnly on Mondays.")
    seed(local, shop)
    file.write_text("## Style\n\nUse tabs.")
    os.utime(file, (later := file.stat().st_mtime + 86400, later))
    text = local.engine.run("brief", {"project": "shop"}, place=projects.locate(shop))["text"]
    marked = [line for line in text.splitlines() if "CLAUDE.md no longer says this" in line]
    assert [("Mondays" in line) for line in marked] == [True]
