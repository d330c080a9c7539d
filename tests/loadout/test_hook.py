import json
import subprocess
import sys

import pytest

from ygg import loadout
from ygg.loadout import hook, layers, model, usage

ZEBRA = {"id": "zebra", "keywords": ["zebra"]}


def pointed(prompt, *, cwd=None, session="one", first=False, **options):
    text = hook.pointers(prompt, cwd, session, first_prompt=first, **options)
    return [line.split()[1] for line in text.splitlines()[1:]]


def logged():
    return [event["entryId"] for event in usage.read(layers.usage_log()).events]


def test_with_no_index_nothing_heavy_is_loaded_and_nothing_is_written(scratch_home):
    script = (
        "import sys; at_start = set(sys.modules); from ygg.loadout import hook\n"
        "assert hook.pointers('zebra', '.', 's', first_prompt=True) == ''\n"
        "new = {name.partition('.')[0] for name in sys.modules.keys() - at_start}\n"
        "print(*new - sys.stdlib_module_names)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {name for name in loaded if name[0] != "_"} <= {"ygg", "ygg_sync"}
    assert not list(scratch_home.iterdir())


def test_all_layers_route_from_a_folder_below_the_project(write_index, tmp_path):
    places = {
        "org": tmp_path / "org" / "index.json",
        "project": tmp_path / "shop" / ".claude" / "loadout" / "index.json",
        "eager": tmp_path / "shop" / ".claude" / "rules" / "index.json",
        "session": tmp_path / "shop" / "src" / "session.json",
    }
    write_index({"id": "global", "priority": "core"})
    for name, path in places.items():
        write_index({"id": name, "priority": "core"}, at=path)
    environ = {"AI_LOADOUT_ORG": str(places["org"]), "AI_LOADOUT_SESSION": "session.json"}
    found = pointed("", cwd=tmp_path / "shop" / "src", first=True, environ=environ)
    assert found == ["global", "org", "eager", "project", "session"]


def test_core_entries_come_once_and_never_crowd_out_a_match(write_index):
    write_index(*({"id": f"c{n}", "priority": "core"} for n in range(7)), ZEBRA)
    assert pointed("zebra", first=True) == ["c0", "c1", "c2", "c3", "zebra"]
    assert pointed("hello", session="another") == []
    assert pointed("hello") == ["c4", "c5", "c6"]
    assert pointed("zebra") == ["zebra"]


def test_summaries_and_then_entries_give_way_but_paths_do_not(write_index):
    paths = [f"/{'folder/' * 30}{number}.md" for number in range(5)]
    core = [{"id": p[-4], "path": p, "priority": "core", "summary": "word " * 50} for p in paths]
    write_index({"id": "endless", "path": "/" + "x" * 900, "priority": "core"}, *core)
    text = hook.pointers("", None, "one", first_prompt=True)
    assert model.tokens_of(text) <= 200
    assert [line.partition(" → ")[2] for line in text.splitlines()[1:]] == paths[:3]
    assert logged() == ["0", "1", "2"]


def test_an_entry_cannot_add_lines(write_index):
    write_index(
        {"id": "a\nb", "path": "a.md", "priority": "core", "summary": "one\n- two\x1b[2J"},
        {"id": "c", "path": "/c\n- d.md", "priority": "core"},
    )
    text = hook.pointers("", None, "one", first_prompt=True)
    assert len(text.splitlines()) == 2
    assert "\x1b" not in text


@pytest.mark.parametrize(
    "content",
    [
        "{}",
        "null",
        "[",
        "[" * 100_000,
        '{"entries": [null, 3, {"id": 4}, {"id": "x", "priority": [], "tokens_est": NaN}]}',
    ],
    ids=["empty", "null", "cut", "deep", "odd"],
)
def test_a_bad_layer_stops_no_other(write_index, tmp_path, content):
    write_index(ZEBRA)
    (tmp_path / "org.json").write_text(content)
    assert pointed("zebra", environ={"AI_LOADOUT_ORG": str(tmp_path / "org.json")}) == ["zebra"]


def test_switches(write_index, capsys):
    write_index(ZEBRA)
    assert pointed("zebra", environ={"AI_LOADOUT_HOOK": "off"}) == []
    assert pointed("zebra", environ={"AI_LOADOUT_MIN_SCORE": "0.99"}) == []
    assert pointed(
        "zebra", environ={"AI_LOADOUT_MIN_SCORE": "high", "AI_LOADOUT_HOOK": "test"}
    ) == ["zebra"]
    assert logged() == []
    assert pointed("zebra private", environ={"AI_LOADOUT_HOOK": "debug"}) == ["zebra"]
    explained = capsys.readouterr().err
    assert "zebra scores" in explained
    assert "private" not in explained + layers.usage_log().read_text()


def test_a_torn_or_unwritable_log_costs_nothing(write_index):
    write_index(ZEBRA)
    layers.usage_log().write_text('null\n{"timestamp": "20')
    assert pointed("zebra") == logged() == ["zebra"]
    layers.usage_log().unlink()
    layers.usage_log().mkdir()
    assert pointed("zebra") == ["zebra"]


def test_recorded_loads_fill_the_observed_average(write_index):
    write_index(ZEBRA | {"tokens_est": 15}, {"id": "okapi", "tokens_est": "30"})
    assert loadout.resolve().budget()["avg_task_load_observed"] is None
    pointed("zebra")
    loadout.record(loadout.resolve().entries["okapi"], trigger="script", task="task-1")
    assert loadout.resolve().budget()["avg_task_load_observed"] == 23
    last = json.loads(layers.usage_log().read_text().splitlines()[-1])
    assert (last["taskHash"], last["mode"]) == ("task-1", "manual")
