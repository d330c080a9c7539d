import re
import subprocess
import sys

from tests.bench import steps
from tests.cli import reference
from ygg.cli.verbs import MODULE_OF
from ygg.operations.tools.catalog import TOOLS


def test_the_command_reference_is_current():
    assert reference.PAGE.read_text("utf-8") == reference.render(), (
        "run python -m tests.cli.reference"
    )


def test_the_overview_fits_a_screen_and_every_verb_has_help(ygg):
    lines = ygg("--help").out.splitlines()
    assert len(lines) <= 40
    assert max(map(len, lines)) <= 80
    for verb in MODULE_OF.keys() - {"hook"}:
        assert f"ygg {verb}" in ygg("help", verb).out


def explained(page):
    return re.findall(r"^  ([a-z-]+)  +[A-Z]\S* \S+", page, re.MULTILINE)


def test_the_overview_explains_the_common_verbs_and_names_the_way_to_the_rest(ygg):
    page = ygg("--help").out
    assert 10 <= len(explained(page)) <= 22
    assert explained(page)[:3] == ["install", "status", "doctor"]
    assert {"remember", "recall", "chats", "link"} <= set(explained(page))
    assert "Run `ygg install`" in page
    assert "--help-all" in page


def test_words_of_the_replaced_tools_are_not_shown_but_still_work(ygg):
    by_flag = ygg.remember("Answer briefly", "--scope", "global")
    by_name = ygg.remember("Answer in English", "--project", "global")
    for way in (("--scope", "global"), ("--project", "global")):
        assert {hit["id"] for hit in ygg.json("search", "answer", *way)} == {by_flag, by_name}
    ygg("edit", by_flag, "--project", "shop")
    verbs = (["stats"], ["config", "-v"], ["history", by_flag], ["show", by_name], ["--help-all"])
    for text in (reference.render(), *(ygg(*verb).out for verb in verbs)):
        assert not re.search("scope|namespace|user.id", text)
    assert "by_scope" in ygg.json("stats")
    assert ygg.json("config")["namespace"] == "personal"
    ygg("config", "set", "namespace", "lab")
    assert "namespace\tlab" in ygg("config").out


def test_help_all_explains_every_verb_once_and_runs_none(ygg):
    page = ygg("--help-all").out
    assert explained(page) == list(MODULE_OF)
    assert ygg("--help-all", "version").out == page


def test_the_overview_loads_no_verb():
    code = "import sys, ygg.cli.main as main; main.run(['--help']); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "ygg.cli.verbs" in loaded
    assert not set(loaded) & set(MODULE_OF.values())


def test_the_benchmark_leaves_out_no_verb_tool_or_hook_unnamed():
    paths = re.findall(r"^### ygg (.*)", reference.render(), re.MULTILINE)
    verbs = [path for path in paths if not any(each.startswith(f"{path} ") for each in paths)]
    untimed = [each for each in verbs if not re.search(rf"\] {each}( |$)", steps.VERBS, re.M)]
    assert sorted(untimed) == sorted(steps.LEFT_OUT)
    assert {tool for tool, _ in steps.TOOLS} == TOOLS.keys()
    assert "|".join(dict.fromkeys(hook for hook, *_ in steps.HOOKS)) + "}" in reference.render()
