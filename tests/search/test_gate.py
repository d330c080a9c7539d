import pytest

from tests.search.test_keywords import fill

BACKUP = "The nightly backup fails when the external disk is asleep; wake it first"
NOTES = [BACKUP, "Run the tests with the fake clock", "Invoices are numbered per customer"]
LOG = "\n".join(f"12:{n % 60} INFO worker{n} handled request {n * 7919} okay" for n in range(900))


@pytest.fixture(params=[0, 2000], ids=["3 memories", "thousands"])
def stocked(local, request):
    fill(local, NOTES + [f"ticket {n} concerns shelf {n % 97}" for n in range(request.param)])
    return local


def shown(local, prompt, **arguments):
    return [hit["content"] for hit in local.relevant(prompt=prompt, **arguments)]


def test_it_speaks_on_the_subject_even_after_a_long_paste(stocked):
    for prompt in (
        "why did the nightly backup fail again?",
        "the backup is broken, is the disk asleep or something",
        f"{LOG}\nwhy does the nightly backup to the external disk fail?",
    ):
        assert shown(stocked, prompt) == [BACKUP]


def test_it_is_silent_on_chores_and_other_tasks(stocked):
    for prompt in (
        "run the tests again please",
        "ok, do the first one",
        "draw a spinning disk with a gradient in a canvas shader",
        "",
        LOG,
    ):
        assert shown(stocked, prompt) == []


def test_the_current_project_wins_a_tie_and_shown_memories_stay_out(local):
    keys = {name: local.save(BACKUP, project=name) for name in ("shop", "yard")}
    for name, key in keys.items():
        assert local.relevant(prompt="nightly backup", current_project=name)[0]["id"] == key
    again = local.relevant(prompt="nightly backup", exclude=[keys["shop"]])
    assert [hit["id"] for hit in again] == [keys["yard"]]


def test_one_name_with_a_verb_is_enough(stocked):
    fill(stocked, [kiln := "The thermocouple reads low above 900 degrees"])
    assert shown(stocked, "fix the thermocouple") == [kiln]


def test_ordinary_words_that_are_rare_only_in_this_store_are_not_enough(stocked):
    fill(stocked, ["The weather page is blank, as it was a couple of months ago"])
    assert shown(stocked, "count the log files accessed more than a month ago") == []


def test_words_count_more_together_than_scattered_over_a_long_memory(local):
    filler = " and then nothing much happened for quite a long quiet grey wet while "
    together = f"Monday{filler * 2} the kafka zookeeper pair restarted"
    fill(local, [f"Monday{filler * 2} kafka{filler} zookeeper"])
    assert shown(local, "kafka zookeeper grafana dashboards") == []
    fill(local, [together])
    assert shown(local, "kafka zookeeper grafana dashboards")[0] == together


def test_a_memory_that_ranks_with_a_worthy_one_comes_with_it(local):
    fill(local, [late := "One two three four five six seven eight nine ten: grafana needs a login"])
    assert shown(local, "fix grafana") == []
    fill(local, [early := "Grafana: one two three four five six seven eight nine ten need a login"])
    assert set(shown(local, "fix grafana")) == {early, late}


def test_a_cue_counts_like_the_opening_words(local):
    text = "One two three four five six seven eight nine ten: it needs a login"
    fill(local, [f"{text} to grafana"])
    assert shown(local, "fix grafana") == []
    local.save(text, when="opening grafana")
    assert text in shown(local, "fix grafana")


def test_a_short_question_needs_only_the_name_that_a_memory_opens_with(local):
    note = "Celery tasks must be idempotent, because the broker redelivers them"
    fill(local, [note, *NOTES])
    assert shown(local, "why did the celery job run twice?") == [note]


def test_a_word_two_slips_away_is_no_evidence(local):
    fill(local, ["Docker images are built for amd64"])
    assert shown(local, "add a docstring") == []
