import pytest

REPLACED = [
    ("Use npm for this repo: run `npm ci`. The lockfile is package-lock.json.", "Use pnpm here."),
    ("Use npm to install dependencies", "Use pnpm to install dependencies, not npm"),
    ("Tests run under Jest.", "We moved from Jest to Vitest because of ESM."),
    ("Use Redis for the job queue", "Use Postgres for the job queue"),
    ("We use Moment for all date handling", "Dates go through Luxon instead of Moment"),
    ("Deploy to Heroku from main", "Deploy to Render from main"),
    ("The line length is 100", "The line length is 120"),
    ("Squash commits when merging", "Do not squash commits when merging"),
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
]


@pytest.mark.parametrize(("old", "new"), REPLACED)
def test_the_save_names_the_old_one_and_review_keeps_the_new(local, old, new):
    key = local.save(old, type="convention")
    saved = local.remember(content=new, project="shop", type="decision")
    assert [(hint["id"], "replaced" in hint) for hint in saved["similar"]] == [(key, True)]
    (issue,) = local.review()["issues"]
    assert issue["ids"] == [key, saved["id"]]
    assert issue["kind"] == "contradiction" or issue["keep"] == saved["id"]


def test_rules_that_can_both_hold_are_left_alone(local):
    for number, (old, new) in enumerate(BOTH_HOLD):
        local.save(old, type="convention", project=str(number))
        saved = local.remember(content=new, project=str(number), type="convention")
        assert not any("replaced" in hint for hint in saved["similar"]), new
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
