"""The rules against the model-labelled prompts that they were tuned on."""

import json

import pytest

from tests.support.samples import FIXTURES
from ygg.domain.rule_detection import is_change_of_mind, lasting_sentence


def share_noticed(name="prompts", *, lasting):
    lines = (FIXTURES / "capture" / f"{name}.jsonl").read_text("utf-8").splitlines()
    rows = [row for row in map(json.loads, lines) if row["part"] == "tuning"]
    noticed = [bool(lasting_sentence(row["prompt"])) for row in rows if row["lasting"] is lasting]
    return sum(noticed) / len(noticed)


def test_rules_are_noticed_and_reports_of_faults_are_not():
    assert share_noticed(lasting=True) >= 0.9
    assert share_noticed(lasting=False) <= 0.05
    assert lasting_sentence("the test never finishes") == ""


def test_decisions_and_duties_are_noticed_and_steps_of_the_task_are_not():
    assert share_noticed("decisions", lasting=True) == 1
    assert share_noticed("decisions", lasting=False) == 0


def test_only_the_persons_own_sentence_counts():
    assert lasting_sentence("Thanks. We never mock it.\nGo on") == "We never mock it."
    assert lasting_sentence("Fix this:\n```\n# Never call it twice\n```\n> Always use tabs") == ""


@pytest.mark.parametrize(
    ("prompt", "takes_back"),
    [
        ("I changed my mind, use tabs.", True),
        ("I changed my mind. Use tabs.", True),
        ("We're switching from Jest to Vitest.", True),
        ("We are no longer using Jenkins.", True),
        ("Let's go with Postgres for the queue.", False),
        ("We must support Python 3.9.", False),
    ],
)
def test_a_change_of_mind_is_told_from_a_first_decision(prompt, takes_back):
    assert lasting_sentence(prompt) == prompt
    assert is_change_of_mind(prompt) is takes_back


def test_a_retraction_alone_is_no_rule_and_hides_none():
    assert lasting_sentence("I changed my mind.") == ""
    assert lasting_sentence("I changed my mind. Undo that.") == ""
    assert "Never run this one." in lasting_sentence("Scratch that. Never run this one.")
