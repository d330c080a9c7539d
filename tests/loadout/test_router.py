import os

import pytest

from tests.support import routing
from ygg import loadout
from ygg.loadout import postings


def routed(prompt, **options):
    return [found.entry.id for found in loadout.plan(prompt, **options).on_demand]


@pytest.mark.parametrize("store", routing.STORES)
def test_precision_and_recall(store, tmp_path):
    precision, recall = routing.precision_and_recall(routing.outcomes(store, tmp_path))
    assert precision >= 0.85
    assert recall >= 0.75


@pytest.mark.parametrize(
    ("keyword", "prompt"),
    [
        ("WCAG", "is this wcag compliant"),
        ("node.js", "upgrade Node.js"),
        ("C++", "port it to c++"),
        ('"helm"', "helm install fails"),
        ("déploiement", "le deploiement a échoué"),
        ("развёртывание", "ошибка при развертывании"),
        ("备份", "怎么备份数据库"),
        ("배포", "배포를 시작해줘"),
        ("テスト", "テストを書いてください"),
        ("rollback", "roll back now"),
        ("rate-limit", "we hit the rate limits"),
        ("kubernetes", "k8s is down"),
    ],
)
def test_any_keyword_can_match(write_index, keyword, prompt):
    write_index({"id": "one", "keywords": [keyword]}, {"id": "other", "keywords": ["zebra"]})
    assert routed(prompt) == ["one"]


def test_tiers(write_index):
    write_index(*({"id": t, "keywords": ["zebra"], "priority": t} for t in loadout.model.TIERS))
    plan = loadout.plan("zebra")
    assert [found.entry.id for found in plan.preload + plan.on_demand] == ["core", "domain"]
    assert [entry.id for entry in plan.manual] == ["manual"]
    assert (plan.preload_tokens, plan.on_demand_tokens) == (10, 10)


def test_equal_scores_put_the_smaller_file_first(write_index):
    write_index(*({"id": f"t{n}", "keywords": ["zebra"], "tokens_est": n} for n in (30, 20)))
    assert routed("zebra") == ["t20", "t30"]


def test_a_replaced_entry_does_not_route(write_index, tmp_path):
    write_index({"id": "one", "keywords": ["zebra"]})
    write_index({"id": "one", "keywords": ["okapi"]}, at=tmp_path / ".claude/loadout/index.json")
    assert (routed("zebra"), routed("okapi")) == ([], ["one"])


def test_a_request_after_a_long_paste_is_seen(write_index):
    write_index({"id": "one", "keywords": ["alembic", "schema", "backfill"]})
    pasted = " ".join(f"line{number} of output" for number in range(5000))
    assert routed(f"{pasted}\nIs this alembic's backfill?") == ["one"]


def test_a_word_that_many_entries_mention_finds_the_one_about_it(write_index):
    others = [{"id": f"t{n}", "keywords": [f"k{n}x"], "text": "A zebra."} for n in range(60)]
    write_index(*others, {"id": "zebra", "keywords": ["zebra"], "text": "A zebra."})
    assert routed("zebra") == ["zebra"]


def test_a_large_layer_is_saved_without_text_and_follows_edits(
    write_index, scratch_home, monkeypatch
):
    entries = [{"id": f"t{n}", "keywords": [f"k{n}x"], "text": "Plain."} for n in range(40)]
    index = write_index(*entries, {"id": "one", "keywords": ["k"], "text": "Okapi and tapir."})
    assert routed("okapi tapir") == ["one"]
    (saved,) = (scratch_home / ".yggdrasil" / "cache" / "loadout").iterdir()
    assert b"okapi" not in saved.read_bytes().lower()

    analysed, weights_of = [], postings.weights_of
    monkeypatch.setattr(postings, "weights_of", lambda e: analysed.append(e.id) or weights_of(e))
    (index.parent / "one.md").write_text("Quokka and wombat.")
    assert (routed("okapi tapir"), routed("quokka wombat")) == ([], ["one"])
    postings._table.cache_clear()
    assert (routed("quokka wombat"), routed("k7x")) == (["one"], ["t7"])
    assert analysed == ["one"]

    saved.write_bytes(saved.read_bytes()[:99])
    postings._table.cache_clear()
    assert routed("quokka wombat") == ["one"]


@pytest.mark.skipif(os.name == "nt", reason="no named pipes")
def test_a_pipe_is_never_opened(write_index):
    os.mkfifo(write_index({"id": "one", "keywords": ["zebra"]}).with_name("one.md"))
    assert routed("zebra") == ["one"]


def test_one_word_of_a_longer_name_is_not_its_subject(write_index):
    write_index({"id": "lab-results", "keywords": ["lab", "results"], "text": "# Lab Results"})
    assert routed("Set up a Jupyter lab kernel") == []
    assert routed("Import the lab results") == ["lab-results"]


def test_a_particle_does_not_count_its_word_twice(write_index):
    write_index({"id": "one", "keywords": ["zebra", "okapi", "material"]})
    (plain,), (with_particle,) = (
        loadout.match(f"material {word} monads", min_score=0) for word in ("for", "on")
    )
    assert with_particle.score == plain.score


def test_a_topic_is_read_as_markdown(write_index):
    def weights(text):
        path = write_index({"id": "one", "keywords": ["k"], "text": text}).with_name("one.md")
        return postings.weights_of(loadout.Entry.read({"id": "one", "path": str(path)}))

    assert weights("Zebra\n=====\nOkapi.") == weights("# Zebra\nOkapi.")
    assert weights("````\n```\n# Zebra\n````")["zebra"] < postings.HEADING
    assert weights('---\n"description": Zebra\n---\n')["zebra"] == postings.SUMMARY
