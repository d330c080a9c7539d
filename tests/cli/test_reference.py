import re
import subprocess
import sys

from tests.cli import reference
from ygg.cli.verbs import MODULE_OF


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
    assert 10 <= len(explained(page)) <= 24
    assert {"remember", "recall", "install", "link", "doctor"} <= set(explained(page))
    assert "--help-all" in page


def test_help_all_explains_every_verb_once_and_runs_none(ygg):
    page = ygg("--help-all").out
    assert explained(page) == list(MODULE_OF)
    assert ygg("--help-all", "version").out == page


def test_the_overview_loads_no_verb():
    code = "import sys, ygg.cli.main as main; main.run(['--help']); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "ygg.cli.verbs" in loaded
    assert not set(loaded) & set(MODULE_OF.values())
