from pathlib import Path

import pytest

from ygg import Client, NotFound, Refusal


def test_the_typed_methods(new_home, tmp_path):
    ygg = Client(new_home("home"))
    saved = ygg.remember(
        "Refresh the token before opening the socket", type="lesson", tags=["auth"]
    )
    key, other = saved["id"], ygg.remember("Sockets drop after an hour")["id"]
    assert saved["project"] == "shop"
    assert ygg.recall("token")[0]["id"] == ygg.search("token", tag="auth")[0]["id"] == key
    assert ygg.edit(key, "Refresh it early", base=saved["change"])["content"] == "Refresh it early"
    assert ygg.revert(key, ygg.history(key)[0]["change"])["content"] == saved["content"]
    assert (ygg.pin(key)["pinned"], ygg.bootstrap()[0]["id"], ygg.brief()["ids"][0]) == (
        True,
        key,
        key,
    )
    assert ygg.relate(key, "solves", other)["created"]
    assert ygg.unrelate(key, "solves", other) == {"removed": 1}
    assert (ygg.archive(other)["archived"], ygg.unarchive(other)["archived"]) == (True, False)
    assert (ygg.review()["issues"], ygg.quality()["total"], ygg.repositories()) == ([], 2, [])
    note = Path(ygg.materialize(key, "notes")["path"])
    assert saved["content"] in note.read_text()
    assert ygg.reset(all=True)["deleted"] == 2
    assert not note.exists()
    with pytest.raises(NotFound):
        ygg.show(key)


def test_a_method_takes_what_its_operation_takes(new_home):
    ygg = Client(new_home("home"))
    assert ygg.remember("Sockets drop after an hour", "web")["project"] == "web"
    assert ygg.remember("Prefer tabs", scope="global")["project"] == "global"
    with pytest.raises(Refusal, match="given twice"):
        ygg.remember("one", content="two")
    with pytest.raises(Refusal, match="too many"):
        ygg.show("ygg_1", "ygg_2")
