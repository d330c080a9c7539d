import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ygg.search import analysis, candidates, highlight, upkeep

_CASES = Path(__file__).parents[1] / "fixtures" / "search-cases.jsonl"
CASES = [json.loads(line) for line in _CASES.read_text("utf-8").splitlines()]
DAY_S = 86400


def fill(local, texts, **fields):
    with local.store.write() as transaction:
        start = local.summary()["memories"]
        transaction.add(
            local.context.change(
                f"ygg_{number:032x}", {"content": text, "project": "shop", **fields}
            )
            for number, text in enumerate(texts, start)
        )


def found(local, query, **arguments):
    return [hit["content"] for hit in local.search(query=query, **arguments)]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["query"])
def test_each_reported_kind_of_query_ranks_first_despite_pins_on_the_others(local, case):
    wanted = case["memories"][case["must_find_index"]]
    local.save(wanted)
    fill(local, [text for text in case["memories"] if text != wanted], pinned=True)
    assert found(local, case["query"])[0] == wanted


KINDS = {
    "thermocuople": "The thermocouple is type K",
    "thermacoupel": "The thermocouple is type K",
    "очередб": "Очередь писем очищается ночью",
    "очереди": "Очередь писем очищается ночью",
    "9f3ab": "Reverted in 9f3ab41c77d0e2",
    "c77d0": "Reverted in 9f3ab41c77d0e2",
    "bank": "Die Datenbank läuft",
    "parse_berth_code": "parseBerthCode rejects blanks",
    "PARSEBERTHCODE": "parseBerthCode rejects blanks",
    "dryrun": "Try a dry run first",
    "health check": "The healthcheck is slow",
    "utf-8": "Files are UTF8",
    "ｷｬｯｼｭ": "キャッシュを削除する",
    "ＫＩＬＮ": "Fire the kiln",
    "猫": "我的猫很胖",
    "ข้อมูล": "สำรองข้อมูลทุกวัน",
    "καφες": "Ο καφές τελείωσε",
    "lodz": "The office in Łódź",
    "كتاب": "هذا الْكِتَاب جديد",
    "भाषा": "कई भाषाओं में",
    "=>": "Write arrows as => here",
    "🚀": "Ship it🚀",
    "c#": "The panel is C#",
    "remove folder": "Delete the directory afterwards",
    "https://shop.example/api/v2/orders?id=7": "See shop.example/api/v2/orders for the list",
    "to be or not to be": "To be or not to be",
}


def test_other_kinds_of_query(local):
    fill(local, dict.fromkeys(KINDS.values()))
    assert {query: next(iter(found(local, query)), None) for query in KINDS} == KINDS
    assert found(local, "where is the walrus") == found(local, " ") == []


@settings(max_examples=60)
@given(st.text(min_size=1).filter(str.strip))
def test_any_text_is_a_query_and_its_terms_are_those_of_the_index(local, text):
    fill(local, [text])
    if analysis.terms(text):
        assert text in found(local, text, limit=100)
    local.relevant(prompt=text)
    with local.store.write() as transaction:
        run = transaction.db.execute
        run("CREATE VIRTUAL TABLE IF NOT EXISTS temp.held USING fts5vocab(main, search_index, row)")
        both = "SELECT * FROM search_terms UNION ALL SELECT * FROM search_recent_terms"
        counted = dict(run(f"SELECT term, sum(memories) FROM ({both}) GROUP BY term"))
        del counted["_total"]
        counted.pop("_length", None)
        assert counted == dict(run("SELECT term, doc FROM temp.held"))


def test_the_last_word_may_be_unfinished(local):
    fill(local, ["Each migration is one transaction", "The kiln is running"])
    for word in ("migration", "running"):
        for end in range(1, len(word) + 1):
            assert word in found(local, word[:end], as_you_type=True)[0]
    assert found(local, "mi") == []


def test_pins_use_and_age_break_ties_and_a_future_time_counts_as_now(local):
    now = 1000 * DAY_S
    keys = {}
    for name, at in {"old": 0, "now": now, "far": 2 * now, "pin": 0}.items():
        local.set_clock(at + 1)
        keys[name] = local.save(f"glaze {name}x", pinned=name == "pin")
    local.set_clock(now + 1)
    hits = {hit["id"]: hit for hit in local.search(query="glaze", explain=True, count_use=False)}
    score = {name: hits[key]["score"] for name, key in keys.items()}
    assert score["pin"] > score["far"] == score["now"] > score["old"]
    assert sum(hits[keys["pin"]]["explain"]["parts"].values()) == score["pin"]
    assert local.get(id=keys["pin"])["access_count"] == 0


@pytest.mark.parametrize("long_list", [150_000, 50])
def test_filters_apply_before_the_limit_when_the_budget_runs_out(local, monkeypatch, long_list):
    monkeypatch.setattr(candidates, "_MOST_BUDGET", 100)
    monkeypatch.setattr(candidates, "_LONG_LIST", long_list)
    wanted = {
        "project": local.save("a kiln in the yard", project="yard"),
        "type": local.save("a kiln to mend", type="fix"),
        "tag": local.save("a kiln that is hot", tags=["hot"]),
        "scope": local.save("a kiln for all", project="global"),
    }
    fill(local, [f"a kiln of the attic {number}" for number in range(60)], project="attic")
    fill(local, [f"kiln {number}" for number in range(400)])
    fill(local, ["kiln"] * 300, archived=True)
    fill(local, ["kiln"] * 300, namespace="work")
    for name, value in {"project": "yard", "type": "fix", "tag": "hot", "scope": "global"}.items():
        assert [hit["id"] for hit in local.search(query="kiln", **{name: value})] == [wanted[name]]
    assert len(found(local, "kiln", project="attic")) == 5
    assert len(found(local, "kiln", limit=2000)) == 464
    assert found(local, "kiln", archived=True)[0] == "kiln"


def test_an_old_phrase_of_common_words_is_found_among_thousands(local):
    fill(local, ["the column is not null here"])
    fill(local, [f"null is not {number} in this column" for number in range(3000)])
    assert found(local, "NOT NULL")[0] == "the column is not null here"


def test_a_long_text_with_the_exact_phrase_beats_its_scattered_words(local):
    long = "filler words go on " * 300 + "connection reset by peer"
    fill(local, [long, "peer review reset my connection", *map("note {}".format, range(50))])
    assert found(local, "connection reset by peer")[0] == long


def test_private_projects_are_searched_only_when_asked(local):
    local.save("the diary key is under the mat", project="diary")
    local.set_project(project="diary", private=True)
    assert not found(local, "diary key")
    assert not local.relevant(prompt="where is the diary key")
    assert found(local, "diary key", include_private=True)
    assert local.relevant(prompt="where is the diary key", current_project="diary")


def test_another_analysis_is_replaced_by_itself(local, monkeypatch):
    monkeypatch.setattr(upkeep, "_MEMORIES_PER_STEP", 2)
    with monkeypatch.context() as patch:
        patch.setattr(local.store, "analyse", lambda *_: " outdated | _v0")
        fill(local, map("kiln {}".format, range(5)))
    assert len(found(local, "kiln")) == 5
    assert not found(local, "outdated")


def test_the_terms_are_those_that_stored_indexes_hold():
    text = (
        "added universities organization evenings biologist skies paste generously "
        "развёртывания сборками δοκιμάζοντας εγκαταστάσεις الاختبارات بالمكتبة परीक्षणों लड़कियाँ"
    )
    stored = (
        "add universiti organiz evening biolog sky paste generous "
        "развертыван сборк δοκιμαζ εγκαταστασ اختبار مكتبه परीक्षण लड़क"
    )
    assert (analysis.VERSION, analysis.terms(text)) == ("1x3x1x0", stored.split())


def test_a_similar_memory_is_hinted(local):
    fill(local, [f"kiln shelf {number}" for number in range(300)])
    first = local.save("Fire the kiln slowly when the shelf is wet")
    saved = local.remember(content="Fire the kiln slowly if a shelf is still wet", project="shop")
    assert [hint["id"] for hint in saved["similar"]] == [first]


def test_highlights_cover_the_matched_words():
    text = "Migrations of 数据库备份 in parseBerthCode"
    spans = highlight.spans(text, [*analysis.terms("migration of 备份 berth")])
    assert [text[start:end] for start, end in spans] == ["Migrations", "备份", "parseBerthCode"]


def test_the_terminal_shows_the_match_and_its_parts(ygg, monkeypatch):
    ygg.remember("filler " * 200 + "the thermocouple broke")
    assert "matched thermocoupl" in ygg("recall", "thermocuople", "--explain").out
    monkeypatch.setattr("ygg.cli.output.is_terminal", lambda *_: True)
    monkeypatch.setattr("click.style", lambda text, **_: f"<{text}>")
    assert "the <thermocouple> broke" in ygg("search", "thermocuople").out


def test_a_word_that_every_memory_has_scores_like_any_other(local):
    fill(local, [f"note {number} about the kiln" for number in range(300)])
    assert local.search(query="kiln")[0]["score"] < 2


PAGINATE = "Paginate with ORDER BY id rather than OFFSET, which rescans rows"


@pytest.mark.parametrize("others", [1, 400])
@pytest.mark.parametrize("query", ["ORDER BY OR", "or order by", "order by"])
def test_a_stop_word_counts_beside_the_word_that_it_stands_with(local, query, others):
    late = [f"The order was late {'!' * number}" for number in range(others)]
    fill(local, [PAGINATE, "Pay by card or cheque", *late, *map(str, range(2 * others))])
    assert found(local, query)[0] == PAGINATE


@pytest.mark.parametrize(
    ("query", "wanted", "rival"),
    [
        ("remove all the *.log files", "Remove old .log files", "Remove the log files"),
        ("what is under (src/cut/) now", "Keep src/cut very small", "Cut src small"),
        ('what does "testing" mean here', "The word testing is a channel", "Tests are a channel"),
        ("when to call close() on it", "Call close() after the loop", "Call close after a loop"),
    ],
)
def test_a_path_or_a_quoted_word_counts_as_it_was_typed(local, query, wanted, rival):
    fill(local, [wanted, rival])
    assert found(local, query)[0] == wanted


def test_a_name_outweighs_an_everyday_word_that_is_as_rare_in_the_store(local):
    fill(local, [named := "Webhooks are retried five times", "Outages happen rarely here"])
    assert found(local, "what happens to webhooks")[0] == named


def test_the_memory_that_opens_with_a_word_comes_first(local):
    fill(local, [about := "Redis holds nothing but caches now", "Carts left the old Redis"])
    assert found(local, "redis")[0] == about


def test_a_plain_word_that_no_memory_has_is_not_taken_for_a_slip(local):
    fill(local, ["The house style is terse"])
    assert found(local, "horse") == []
