import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ygg import NotFound, Refusal

TOKEN = "ghp_" + "q7Zk2LmX9vRt4BnW8cYp3HsD6fGj1KaE5uTz"


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"content": " \n"}, "blank"),
        ({"content": "é" * 131073}, "256 KiB"),
        ({"content": "bad \udcff"}, "Unicode"),
        ({"confidence": 7}, "from 0 to 1"),
        ({"confidence": float("nan")}, "from 0 to 1"),
        ({"supersedes": "ygg_" + "0" * 32}, "no memory has the id"),
        ({"tags": [str(number) for number in range(65)]}, "64 tags"),
        ({"project": " "}, "project is empty"),
        ({"scope": "team"}, "scope"),
        ({"content": f"a\nuse {TOKEN}"}, "line 2 of the text"),
        ({"tags": [TOKEN]}, "secret"),
        ({"metadata": {"password": "hunter2"}}, "secret"),
        ({"colour": "red"}, "unknown field"),
    ],
)
def test_a_refused_write_saves_nothing(local, fields, message):
    with pytest.raises(Refusal, match=message) as refusal:
        local.remember(**{"content": "text", **fields})
    assert TOKEN[4:] not in str(refusal.value)
    assert local.shared_lines() == []


def test_edits_pass_the_guard_too(local):
    key = local.save("clean")
    with pytest.raises(Refusal, match="secret"):
        local.edit(id=key, content=TOKEN)
    assert local.edit(id=key, content=TOKEN, allow_secret=True)["content"] == TOKEN
    assert local.edit(id=key, pinned=True)["pinned"]


def test_a_repeat_returns_the_same_id_and_a_near_one_is_only_hinted(local):
    key = local.save("use port 80 for the kiosk")
    again = local.remember(content="use port 80 for the kiosk", project="SHOP", tags=["net"])
    assert (again["event"], again["id"], again["tags"]) == ("YGG_DUPLICATE_SKIP", key, ["net"])
    near = local.remember(content="do not use port 80 for the kiosk", project="shop")
    assert (near["event"], [hint["id"] for hint in near["similar"]]) == ("ADD", [key])
    assert local.save("use port 80 for the kiosk", project="shed") != key


def test_an_editor_that_was_open_hides_nobody_elses_edit(local):
    key = local.save("start")
    base = local.get(id=key)["change"]
    local.edit(id=key, content="an agent's edit")
    assert local.edit(id=key, content="start", base=base)["content"] == "an agent's edit"
    assert local.edit(id=key, content="the person's edit", base=base)["conflict"]
    assert not local.edit(id=key, content="both", resolve=True)["conflict"]


def test_revert_restores_the_text_and_what_that_change_set(local):
    key = local.save("one", type="lesson")
    local.edit(id=key, content="two", type="fix", pinned=True)
    reverted = local.revert(id=key, change=local.history(id=key)[0]["change"][:6])
    assert [reverted[name] for name in ("content", "type", "pinned", "conflict")] == [
        "one",
        "lesson",
        True,
        False,
    ]
    with pytest.raises(NotFound):
        local.revert(id=key, change="zz")


def test_superseding_archives_and_can_be_undone(local):
    old = local.save("deploy on friday")
    new = local.save("never deploy on friday", supersedes=old)
    assert [hit["id"] for hit in local.search(query="friday")] == [new]
    assert local.get(id=old)["metadata"]["superseded_by"] == new
    assert local.relate(from_id=new, to_id=old, rel_type="SUPERSEDES")["created"] is False
    assert "superseded" not in local.edit(id=old, archived=False)["metadata"]
    with pytest.raises(Refusal, match="itself"):
        local.relate(from_id=new, to_id=new, rel_type="solves")


def test_any_unique_prefix_works_in_any_namespace(local):
    keys = [
        local.engine.run("remember", {"content": f"n{n}"}, namespace="work")["id"]
        for n in range(17)
    ]
    assert local.get(id=keys[0][4:16])["id"] == local.get(id=keys[0][:16].upper())["id"] == keys[0]
    assert local.list() == []
    with pytest.raises(Refusal, match="ambiguous"):
        local.get(id="ygg_")


def test_project_names_ignore_case_and_form(local):
    local.save("one", project="Café")
    local.save("two", project=unicodedata.normalize("NFD", "CAFÉ"))
    assert local.texts(project="café") == ["one", "two"]
    assert [entry["memories"] for entry in local.projects()] == [2]


def test_a_private_project_is_recalled_only_from_inside(local):
    local.save("salary bands", project="hr")
    local.set_project(project="HR", private=True)
    assert local.search(query="salary", current_project="shop") == []
    assert local.search(query="salary", current_project="hr")
    local.set_project(project="hr", private=False)
    assert local.search(query="salary", current_project="shop")


def test_a_merged_name_keeps_leading_to_the_project(local):
    local.save("one", project="My.App")
    local.save("two", project="my-app")
    assert local.near_projects(project="my-app") == ["My.App"]
    assert local.merge_projects(project="My.App", into="my-app")["moved"] == 1
    assert local.remember(content="three", project="My.App")["project"] == "my-app"
    assert local.texts(project="My.App") == ["one", "three", "two"]


def test_bootstrap_leads_with_pins_the_latest_status_and_open_follow_ups(local):
    saved = {}
    for second, (text, type) in enumerate(
        [
            ("pin", "fix"),
            ("old", "project_status"),
            ("new", "project_status"),
            ("open", "follow_up"),
            ("done", "follow_up"),
        ]
    ):
        local.set_clock(second)
        saved[text] = local.save(text, type=type, pinned=text == "pin")
    local.save("fix", solves=saved["done"])
    assert [hit["content"] for hit in local.bootstrap(project="shop")] == [
        "pin",
        "new",
        "open",
        "fix",
    ]


def test_use_counts_are_saved_and_stay_local(local):
    key = local.save("kiln")
    root = local.root()
    local.search(query="kiln")
    local.engine.upkeep()
    local.search(query="kiln")
    assert (local.get(id=key)["access_count"], local.root()) == (2, root)


@settings(max_examples=150)
@given(st.text() | st.text('"*():^-+ ANDORNEAR{}\x00'))
def test_any_text_is_a_valid_query(local, query):
    key = local.save("the kiln is hot")
    assert key in [hit["id"] for hit in local.search(query=f"kiln {query}")]
