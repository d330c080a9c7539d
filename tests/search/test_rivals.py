"""Changes of mind: what is marked, and that the newer form is never missing."""

import json
import re
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest

from tests.bench import changes, holding
from ygg.domain.framing import short_id
from ygg.search import rivals

REPLACED = [
    ("Use npm for this repo: run `npm ci`. The lockfile is package-lock.json.", "Use pnpm here."),
    ("Use npm to install dependencies", "Use pnpm to install dependencies, not npm"),
    ("Tests run under Jest.", "We moved from Jest to Vitest because of ESM."),
    ("Use Redis for the job queue", "Use Postgres for the job queue"),
    ("We use Moment for all date handling", "Dates go through Luxon instead of Moment"),
    ("Deploy to Heroku from main", "Deploy to Render from main"),
    ("The line length is 100", "The line length is 120"),
    ("Squash commits when merging", "Do not squash commits when merging"),
    ("Use uv for dependencies", "Use poetry for dependency management"),
    ("always start function names with 'a'", "From now on, always start function names with 'b_'"),
    ("always use all UPPERCASE for class names", "always use snake_case for class names"),
    ("Install with poetry", "Install with uv"),
    ("Tests run with jest", "Tests run with vitest"),
    ("Use tabs for indentation", "Use spaces for indentation"),
    ("Zeilen haben höchstens 80 Zeichen", "Zeilen haben höchstens 120 Zeichen"),
]
BOTH_HOLD = [
    ("Use Redis for caching", "Use Redis for sessions"),
    ("Use npm for this repo", "Run `npm run lint` before a commit"),
    ("Use pnpm, never npm or yarn", "Add dependencies with pnpm add -E"),
    ("Use ruff for linting", "Use mypy for type checks"),
    ("Use Postgres for orders", "Use S3 for uploaded images"),
    ("Never edit a merged migration", "Never edit tokens.css by hand"),
    ("Use npm for this repo", "Delete any yarn.lock that appears"),
    ("The API listens on port 80", "The admin page listens on port 81"),
    ("always start function names with 'a_'", "From now on, always start method names with 'b_'"),
    ("always start function names with 'a_'", "always end function names with '_a'"),
    ("always start function names with 'a_'", "always start function argument names with 'b_'"),
    ("always use annotations for functions", "always use docstrings for functions"),
    ("always import the 'gzip' module", "always import the 'secrets' module"),
    ("Do not edit files under 'generated/'", "Do not edit files under 'vendor/'"),
    ("Use Python 3.11", "Use Node 20"),
    ("Use pnpm", "Use ruff"),
    ("Set DEBUG=0 in production", "Set WORKERS=4 in production"),
    ("Add type hints to functions", "Add type hints to methods"),
    ("Use single quotes in TypeScript", "Never use `any` in TypeScript"),
    ("Calls to the toll service time out after 2 s", "Calls to the map service time out after 8 s"),
]


@pytest.fixture(autouse=True)
def _each_save_is_later(local):
    seconds = count(1_800_000_000)
    local.engine.context = replace(local.context, clock=lambda: next(seconds))


def marked(text):
    """Each entry's text, and whether it is marked. Every one must have a date."""
    entries = re.findall(r"^- \[(.*?)] (.*)", text, re.M)
    assert all(re.search(r"\d{4}-\d\d-\d\d", labels) for labels, _ in entries)
    return [(said, " earlier " in labels) for labels, said in entries]


def rule(local, text, **fields):
    return local.save(text, **{"type": "convention", **fields})


def tool(local, name, **given):
    run = local.write_tool if name in ("ygg_remember", "ygg_update") else local.read_tool
    return run(tool=name, given=given, project="shop")


@pytest.mark.parametrize(("old", "new"), REPLACED)
def test_the_save_names_the_old_one_and_review_keeps_the_new(local, old, new):
    key = local.save(old, type="convention")
    saved = local.remember(content=new, project="shop", type="decision")
    assert [(hint["id"], "replaced" in hint) for hint in saved["similar"]] == [(key, True)]
    (issue,) = local.review()["issues"]
    assert issue["ids"] == [key, saved["id"]]
    assert issue["kind"] == "contradiction" or issue["keep"] == saved["id"]
    assert marked(local.brief(project="shop")["text"]) == [(new, False), (old, True)]


def test_rules_that_can_both_hold_are_left_alone(local):
    for number, (old, new) in enumerate(BOTH_HOLD):
        local.save(old, type="convention", project=str(number))
        saved = local.remember(content=new, project=str(number), type="convention")
        assert not any("replaced" in hint for hint in saved["similar"]), new
        assert marked(local.brief(project=str(number))["text"]) == [(new, False), (old, False)]
    assert local.review(kind="replaced")["issues"] == []


def test_an_agent_supersedes_it_by_saving_again(local):
    old = local.save("Use npm", type="convention")
    given = {"content": "Use pnpm", "type": "convention"}
    reply = local.write_tool(tool="ygg_remember", given=given, project="shop")
    assert f"Seems to replace: {old}" in reply
    local.write_tool(tool="ygg_remember", given=given | {"supersedes": old}, project="shop")
    assert local.texts() == ["Use pnpm"]


def test_a_merge_of_follow_ups_keeps_the_current_text(local):
    text = "Add a retry with backoff to the VIES client in the billing worker"
    first = local.save(text, type="follow_up")
    later = local.save(f"{text}, with jitter", type="follow_up")
    assert [issue["keep"] for issue in local.review()["issues"]] == [later]
    local.set_clock(local.context.clock() + 60)
    local.edit(id=first, content=f"{text}, capped")
    assert [issue["keep"] for issue in local.review()["issues"]] == [first]


def test_the_written_set_meets_its_targets(local):
    cases = json.loads(Path(changes.__file__).with_name("changes.json").read_text("utf-8"))
    counts = changes.measure(cases, holding.later_texts(None)[:40], local)
    assert counts["not named by the save"] <= len(cases["replaced"]) / 10
    assert counts["misleading"] == counts["compatible hidden"] == counts["compatible marked"] == 0


def test_the_latest_form_of_every_rule_has_its_place_however_often_others_changed(local):
    things = ["function", "method", "variable", "attribute", "class"]
    latest = {"module": "always start module names with 'm_'"}
    rule(local, latest["module"])
    for version in range(40):
        for thing in things:
            latest[thing] = f"always start {thing} names with 'p{version}{thing[0]}_'"
            rule(local, latest[thing], hint_similar=False)
    brief = local.brief(project="shop", tokens=500)
    shown = marked(brief["text"])
    assert {text for text, is_earlier in shown if not is_earlier} == set(latest.values())
    assert (brief["rules_left_out"], brief["tokens"] <= 500) == (0, True)
    assert shown[1] == ("always start class names with 'p38c_'", True)


@pytest.mark.parametrize("tokens", range(90, 260, 15))
def test_no_budget_shows_an_earlier_form_alone(local, tokens):
    rule(local, old := "Lines may be up to 80 characters", pinned=True)
    new = "Lines may be up to 120 characters, because " + "screens are wide and " * 8
    local.save(new.strip(), type="decision")
    shown = dict(marked(local.brief(project="shop", tokens=tokens)["text"]))
    assert shown in ({}, {new.strip(): False}, {new.strip(): False, old: True})
    assert tokens < 255 or old in shown


def test_every_way_to_the_earlier_one_brings_the_newer(local):
    old = local.save("Scheduled tasks run on Celery and RabbitMQ", type="decision")
    new = local.save("We moved from Celery to Dramatiq", type="decision")
    beside = local.injection(prompt="why is RabbitMQ holding scheduled tasks?", project="shop")
    assert (beside["ids"], [mark for _, mark in marked(beside["text"])]) == ([new, old], [0, 1])
    assert local.injection(prompt="RabbitMQ scheduled tasks", project="shop", limit=1)["ids"] == [
        new
    ]
    again = local.injection(prompt="RabbitMQ scheduled tasks", project="shop", exclude=[old])
    assert again["ids"] == [new]
    found = tool(local, "ygg_recall", query="RabbitMQ")
    assert found.startswith(new)
    assert f"earlier than {new}" in found
    assert not re.search("conf=|used=|score=|🌳", found + beside["text"])
    assert json.loads(tool(local, "ygg_get", id=old))["newer"]["id"] == new
    [hit] = local.recall(query="RabbitMQ")
    assert (hit["id"], hit["earlier_than"]) == (old, new)


def test_one_that_only_shares_its_subject_comes_along_unmarked(local):
    local.save(old := "Session data lives in Redis with a one hour expiry", type="decision")
    local.save(new := "Sessions are signed cookies now", type="decision")
    told = local.injection(prompt="what is the expiry of data in Redis?", project="shop")["text"]
    assert marked(told) == [(new, False), (old, False)]


@pytest.mark.parametrize("subject", ["", "width"])
def test_saying_the_first_again_makes_it_current(local, subject):
    texts = [f"Lines may be up to {width} characters" for width in (80, 120, 80)]
    keys = [rule(local, text, subject=subject) for text in texts]
    shown = marked(local.brief(project="shop")["text"])
    assert (keys[0], shown) == (keys[2], [(texts[0], False), (texts[1], True)][: 2 - bool(subject)])
    rule(local, texts[0], subject=subject)
    assert len(local.history(id=keys[0])) == 2


def test_other_projects_packages_and_kinds_of_file_have_their_own_rules(local):
    rule(local, "Indent with 2 spaces", files=["*.ts"])
    rule(local, "Indent with 4 spaces", files=["*.py"])
    rule(local, "Indent with 3 spaces", package="docs")
    rule(local, "Indent with 8 spaces", project="global")
    assert [mark for _, mark in marked(local.brief(project="shop")["text"])] == [False] * 4


@pytest.mark.parametrize("verdict", ["supersedes", "coexists"])
def test_the_brief_asks_about_one_pair_until_the_agent_has_settled_it(local, verdict):
    old, new = rule(local, "Deploy to Heroku"), rule(local, "Deploy to Render")
    asked = f"ygg_update {short_id(new)} with `supersedes` or `coexists` {short_id(old)}"
    assert asked in local.brief(project="shop")["text"]
    assert len(tool(local, "ygg_update", id=new, **{verdict: short_id(old)})) < 300
    text = local.brief(project="shop")["text"]
    assert ("earlier" in text, "Heroku" in text) == (False, verdict == "coexists")
    assert local.review()["issues"] == []


def test_memories_that_were_declared_to_disagree_are_rivals(local):
    old = rule(local, "Ship on green")
    rule(local, "A person signs each release", contradicts=old)
    assert marked(local.brief(project="shop")["text"])[1] == ("Ship on green", True)


def test_one_overturned_item_does_not_mark_its_whole_list(local):
    rule(local, "- Use npm to install\n- Keep handlers short\n- Write the changelog by hand")
    rule(local, "Use pnpm to install, not npm")
    assert [mark for _, mark in marked(local.brief(project="shop")["text"])] == [False, False]


def test_mending_a_slip_in_the_earlier_form_does_not_make_it_current(local):
    old = rule(local, "Lines of code may be up to 80 characters")
    rule(local, new := "Lines of code may be up to 120 characters")
    for slip in (".", "!"):
        local.edit(id=old, content=f"Lines of code may be up to 80 characters{slip}")
        assert marked(local.brief(project="shop")["text"])[0] == (new, False)
    local.edit(id=old, content="Lines of code may be up to 100 characters")
    assert marked(local.brief(project="shop")["text"])[1] == (new, True)


def test_superseding_the_other_way_round_brings_the_first_back(local):
    first = rule(local, "Deploy to Heroku")
    second = rule(local, "Deploy to Render", supersedes=first)
    tool(local, "ygg_update", id=first, supersedes=second)
    assert local.texts() == ["Deploy to Heroku"]


def test_archived_forms_do_not_crowd_out_the_live_one(local):
    old = rule(local, "The line length is 100")
    for length in range(101, 111):
        local.edit(id=rule(local, f"The line length is {length}"), archived=True)
    saved = local.remember(content="The line length is 120", type="convention", project="shop")
    assert [hint["id"] for hint in saved["similar"]] == [old]


def test_a_brief_judges_about_as_many_rules_as_could_fit(local, monkeypatch):
    with local.store.write() as transaction:
        transaction.add(
            local.context.change(
                f"ygg_{number:032x}",
                {
                    "content": f"Keep a{number}b beside c{number}d",
                    "project": "shop",
                    "type": "convention",
                },
            )
            for number in range(200)
        )
    judge, judged = rivals.judge, set()
    monkeypatch.setattr(
        rivals, "judge", lambda old, *rest, **how: judged.add(old.key) or judge(old, *rest, **how)
    )
    brief = local.brief(project="shop", tokens=500, list_left_out=False)
    assert 0 < len(judged) <= 4 * len(brief["ids"])
    assert brief["rules_left_out"] >= len(brief["ids"])
