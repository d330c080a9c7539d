import json

import pytest

from tests.bench import retrieval


def test_the_evaluation_counts_hits_misses_and_noise(tmp_path):
    files = {
        "memories": [{"id": 1, "content": "kiln thermocouple"}, {"id": 2, "content": "glaze"}],
        "queries": [{"query": "thermocouple", "relevant": [1]}, {"query": "kiln", "relevant": [2]}],
        "negatives": [{"query": query, "class": "chore"} for query in ("glaze", "ok", "go", "hi")],
    }
    for name, rows in files.items():
        (tmp_path / f"{name}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    figures = retrieval.evaluate(tmp_path, tmp_path / "home", "")
    assert figures["recall@1"] == pytest.approx((0.5, 0.0945, 0.9055), abs=0.001)
    assert (figures["hook recall"][0], figures["hook noise"][0]) == (0.5, 0.25)


def test_the_halves_part_the_queries_by_their_memory(tmp_path):
    rows = [{"query": f"{number}", "relevant": [number // 2]} for number in range(40)]
    (path := tmp_path / "queries.jsonl").write_text("\n".join(map(json.dumps, rows)))
    one, other = (
        {row["relevant"][0] for row in retrieval.prompts(path, half)}
        for half in ("tuning", "held-out")
    )
    assert 0 < len(one) < 20
    assert sorted([*one, *other]) == list(range(20))
