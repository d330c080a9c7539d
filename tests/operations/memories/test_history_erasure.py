import pytest

from tests.support.households import save
from ygg.errors import Refusal


def test_earlier_texts_leave_every_machine_and_the_rest_stays(house, tmp_path):
    laptop, hub, desk = machines = house.chain("laptop", "hub", "desk")
    client = laptop.client
    question, answer = (save(laptop, text)["id"] for text in ("How to log in", "Ask the desk"))
    first = save(
        laptop, "The pin is zq001qz", tags=["zq002qz", "ops"], solves=question, pinned=True
    )
    client.relate(answer, "contradicts", key := first["id"])
    house.settle()
    desk.client.edit(
        key, "The pin is in the safe", untag=["zq002qz"], when="at login", subject="pin"
    )
    house.settle()
    client.backup(tmp_path / "disk")
    before = client.show(key)

    with pytest.raises(Refusal, match="edited meanwhile"):
        client.erase_history(key, base=first["change"])
    assert client.erase_history(key, dry_run=True)["texts"] == 1
    assert "zq001qz" in hub.traces()
    new = client.erase_history(key, base=before["change"])["id"]
    house.settle()
    for machine in machines:
        assert machine.traces() == set()
        after = machine.client.show(new)
        differing = {name for name in before if before[name] != after[name]}
        assert differing <= {"id", "change", "updated_at", "relations"}
        others = [edge["other_id"] for way in after["relations"].values() for edge in way]
        assert others == [question, answer]
    assert client.restore()["memories"] == []


def test_the_verb_asks_first(ygg):
    key = ygg.remember("The pin is 4711")
    assert "--erase" in ygg("edit", key, "The pin is in the safe").err
    assert "1 earlier text" in ygg("history", key, "--erase", code=2).err
    new = ygg.json("history", key, "--erase", "--yes")["id"]
    assert "4711" not in ygg("history", new).out


def test_importing_the_same_file_again_brings_no_erased_text_back(ygg, tmp_path):
    (path := tmp_path / "one.jsonl").write_text('{"content": "The pin is 4711"}')
    ygg("import", path)
    ygg("edit", key := ygg.json("list")[0]["id"], "The pin is in the safe")
    new = ygg.json("history", key, "--erase", "--yes")["id"]
    ygg("import", path)
    assert "4711" not in ygg("history", new).out + ygg("list").out
