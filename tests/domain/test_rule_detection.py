"""The rules against the model-labelled prompts that they were tuned on."""

import json

from tests.support.samples import FIXTURES
from ygg.domain.rule_detection import lasting_sentence


def share_noticed(*, lasting):
    lines = (FIXTURES / "capture" / "prompts.jsonl").read_text("utf-8").splitlines()
    rows = [row for row in map(json.loads, lines) if row["part"] == "tuning"]
    noticed = [bool(lasting_sentence(row["prompt"])) for row in rows if row["lasting"] is lasting]
    return sum(noticed) / len(noticed)


def test_rules_are_noticed_and_reports_of_faults_are_not():
    assert share_noticed(lasting=True) >= 0.9
    assert share_noticed(lasting=False) <= 0.05
    assert lasting_sentence("the test never finishes") == ""


def test_only_the_persons_own_sentence_counts():
    assert lasting_sentence("Thanks. We never mock it.\nGo on") == "We never mock it."
    assert lasting_sentence("Fix this:\n```\n# Never call it twice\n```\n> Always use tabs") == ""
