"""Real models, downloaded by name into the Hugging Face cache of whoever runs the tests."""

import os
import subprocess
import sys

import pytest

from tests.search.test_keywords import CASES, KINDS, fill, found
from ygg.models import catalog
from ygg.models.builtin import Builtin
from ygg.models.vectors import normalised

pytestmark = pytest.mark.needs("semantic")

# Read before the tests replace HOME.
_CACHE = os.environ.get("HF_HOME") or os.path.expanduser("~/.cache/huggingface")
_FETCH = "import sys; from ygg.models import files; print(files.fetch(sys.argv[1]))"


@pytest.fixture
def downloaded(monkeypatch):
    monkeypatch.setenv("HF_HOME", _CACHE)

    def download(offer):
        command = [sys.executable, "-c", _FETCH, offer.name]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if "could not be downloaded" in done.stderr or "could be downloaded" in done.stderr:
            pytest.skip(f"{offer.name} cannot be downloaded here")
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return download


def test_minilm_finds_a_paraphrase_through_the_daemon(downloaded, new_machine):
    downloaded(catalog.MINILM)
    machine = new_machine("laptop")
    wanted = machine.save("The automobile will not start in freezing weather")
    machine.save("Invoices are numbered per customer")
    assert machine.run("setup", "--model", "minilm", "--json").json["embedded"] == 2
    hits = machine.client.recall("car trouble during winter")
    assert [hit["id"] for hit in hits] == [wanted]


def test_a_model_does_not_bury_what_keywords_find(downloaded, local):
    local.context.settings.set("embed_backend", "builtin")
    local.context.settings.set("embed_model", downloaded(catalog.MINILM))
    wanted = KINDS | {case["query"]: case["memories"][case["must_find_index"]] for case in CASES}
    for number, case in enumerate(CASES):
        fill(local, case["memories"], project=f"case{number}")
    fill(local, dict.fromkeys(KINDS.values()))
    assert local.embed_missing()["missing"] == 0
    projects = {case["query"]: f"case{number}" for number, case in enumerate(CASES)}
    first = {query: found(local, query, project=projects.get(query, "shop"))[0] for query in wanted}
    assert first == wanted


def test_a_damaged_folder_is_named(ygg, tmp_path):
    for name in ("config.json", "tokenizer.json", "model.onnx"):
        (tmp_path / name).write_text("{")
    assert "cannot be loaded" in ygg("setup", "--model", tmp_path, code=1).err


def test_granite_gives_the_cosines_of_its_model_card(downloaded):
    model = Builtin(catalog.ModelChoice("builtin", downloaded(catalog.GRANITE)))
    passage, *queries = normalised(
        model.embed(
            [
                "富士山は、静岡県と山梨県にまたがる活火山で、"
                "標高3776.12 mで日本最高峰の独立峰である。",
                "What is the tallest mountain in Japan?",
                "Wer hat das Lied Achy Breaky Heart geschrieben?",
            ]
        )
    )
    assert [query @ passage for query in queries] == pytest.approx([0.8869, 0.6792], abs=0.001)
