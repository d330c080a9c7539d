"""Which space a memory gets, and what is seen from where."""

import json

import pytest

from tests.support.spaces import ACME, clone, lines_of, move, standing_in, sync
from tests.support.stores import files_holding
from ygg.errors import NotFound, Refusal
from ygg.operations.tools.catalog import operation_for
from ygg.store.log.replica import StoreHoldings
from ygg.store.placing import spaces
from ygg.system.places.projects import plain_remote
from ygg_sync.change import parse


@pytest.fixture
def work(local):
    return local.new_space(name="work", remotes=[ACME])["id"]


@pytest.mark.parametrize(
    "url",
    [
        "git@github.com:acme/billing.git",
        "https://github.com/acme/billing",
        "https://user:pass@GitHub.com/Acme/billing.git/",
        "ssh://git@github.com:2222/acme/billing.git",
        "git://github.com/acme/billing.git",
        "github.com:acme/billing",
        "github.com:/acme/billing",
    ],
)
def test_every_form_of_url_is_host_owner_name(url):
    assert plain_remote(url) == "github.com/acme/billing"


def test_a_rule_takes_a_new_clone_and_the_project_stays_claimed(local, work, tmp_path):
    billing = standing_in(local, clone(tmp_path / "billing", "git@github.com:acme/billing.git"))
    assert billing("remember", content="Cents, never floats", project="billing")["space"] == "work"
    assert local.remember(content="Saved from elsewhere", project="billing")["space"] == "work"
    assert billing("remember", content="I like tea", project="global")["space"] == "shared"
    other = standing_in(local, clone(tmp_path / "x", "git@github.com:acme-fans/site.git"))
    assert other("remember", content="A fan site", project="site")["space"] == "shared"
    assert b"billing" not in b"".join(lines_of(local, "shared"))


def test_a_folder_rule_takes_what_is_inside_it(local, scratch_home):
    local.new_space(name="client", folders=["~/client"])
    for folder, space in (("client/deep/app", "client"), ("clientele/site", "shared")):
        (scratch_home / folder).mkdir(parents=True)
        here = standing_in(local, scratch_home / folder)
        assert here("remember", content="x y", project=folder.split("/")[-1])["space"] == space


def test_two_spaces_that_claim_a_project_refuse_the_save(local, work, tmp_path):
    local.new_space(name="team", remotes=["*/billing"])
    billing = standing_in(local, clone(tmp_path / "billing", "https://github.com/acme/billing"))
    with pytest.raises(Refusal, match="team and work both claim"):
        billing("remember", content="Cents", project="billing")
    move(local, "billing", "team")
    assert billing("remember", content="Cents", project="billing")["space"] == "team"


def test_a_project_moved_to_shared_is_not_taken_back_by_a_rule(local, work, tmp_path):
    sdk = standing_in(local, clone(tmp_path / "sdk", "https://github.com/acme/sdk"))
    move(local, "sdk", "shared")
    assert sdk("remember", content="It is open source", project="sdk")["space"] == "shared"


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"name": "Shared"}, "already a space"),
        ({"name": "WORK"}, "already a space"),
        ({"name": " "}, "one line"),
        ({"name": "a\nb"}, "one line"),
        ({"name": "x", "remotes": ["acme/*"]}, r"Did you mean '\*/acme/\*'"),
        ({"name": "x", "folders": ["here"]}, "absolute"),
    ],
)
def test_a_bad_space_is_refused_by_name(local, work, given, cause):
    with pytest.raises(Refusal, match=cause):
        local.new_space(**given)
    assert [each["name"] for each in local.spaces()] == ["shared", "work", "local"]


def test_name_and_rules_change_on_every_member(local, work, new_local):
    local.set_space(space="work", name="acme", remotes=["git@git.acme.io:*"], drop_rules=[ACME])
    server = new_local("server")
    sync(local, server, work)
    assert [(each["name"], each["rules"]) for each in server.spaces()][1] == (
        "acme",
        ["git.acme.io/*"],
    )


@pytest.fixture
def filled(local, work):
    for project in ("billing", "payroll"):
        move(local, project, "work")
    return {
        project: local.save(f"Deploy {project} with the zeppelin script", project=project)
        for project in ("billing", "payroll", "blog", "global")
    }


def tool(local, name, here, **given):
    return local.engine.run(operation_for(name), {"tool": name, "given": given, "project": here})


def test_recall_sees_its_own_space_and_global(local, filled):
    def seen(**arguments):
        return sorted(hit["project"] for hit in local.search(query="zeppelin", **arguments))

    assert seen(current_project="billing") == ["billing", "global", "payroll"]
    assert seen(current_project="blog") == seen() == ["blog", "global"]
    assert seen(current_project="blog", space="work") == ["billing", "payroll"]
    assert len(seen(include_private=True)) == len(local.list()) == 4
    assert local.texts(space="shared") == sorted(
        local.texts(project="blog") + local.texts(project="global")
    )


def test_global_is_seen_from_everywhere_in_whichever_space_it_is(local, filled):
    local.new_space(name="personal")
    move(local, "global", "personal")
    for project in ("blog", "billing"):
        found = local.search(query="zeppelin global", current_project=project)
        assert found[0]["space"] == "personal"
        assert "Deploy global" in local.brief(project=project)["text"]


def test_a_fresh_clone_recalls_from_its_space_before_its_first_save(local, filled, tmp_path):
    new = standing_in(local, clone(tmp_path / "tax", "git@github.com:acme/tax.git"))
    hits = new("recall", query="zeppelin", current_project="tax")
    assert sorted(hit["project"] for hit in hits) == ["billing", "global", "payroll"]


def test_an_agent_outside_a_space_sees_nothing_of_it(local, filled):
    secret = filled["billing"]
    said = [
        local.answer_hook(project="blog", with_brief=True, prompt="deploy billing zeppelin")[
            "text"
        ],
        tool(local, "ygg_recall", "blog", query="billing zeppelin"),
        tool(local, "ygg_search", "blog", query="zeppelin", project="billing"),
        tool(local, "ygg_bootstrap", "blog", project="billing"),
        tool(local, "ygg_remember", "blog", content="Deploy with the zeppelin script"),
    ]
    assert "Deploy blog" in said[1]
    assert not [text for text in said if "Deploy billing" in text or secret[:12] in text]
    assert json.loads(tool(local, "ygg_health", "blog"))["memory_count"] == 3
    for reference in (secret, secret[:8], secret[4:]):
        with pytest.raises(NotFound, match="no memory has the id"):
            tool(local, "ygg_get", "blog", id=reference)
        with pytest.raises(NotFound):
            tool(local, "ygg_update", "blog", id=reference, archived=True)
        with pytest.raises(NotFound):
            tool(local, "ygg_remember", "blog", content="Newer", supersedes=reference)


@pytest.mark.parametrize(
    ("here", "there"), [("blog", "billing"), ("billing", "blog"), ("billing", "made-up")]
)
def test_an_agent_saves_only_in_its_own_space_or_global(local, filled, here, there):
    with pytest.raises(Refusal, match="not in this project's space"):
        tool(local, "ygg_remember", here, content="A detail", project=there)
    assert tool(local, "ygg_remember", here, content="A habit", project="global")


def test_nothing_in_one_space_can_name_another(local, filled):
    with pytest.raises(Refusal, match="cannot cross spaces"):
        local.relate(from_id=filled["global"], to_id=filled["billing"], rel_type="solves")
    with pytest.raises(Refusal, match="different spaces"):
        local.merge_projects(project="blog", into="billing")
    with pytest.raises(Refusal, match="another space"):
        local.edit(id=filled["billing"], project="blog")
    local.set_project(project="billing", private=True)
    local.merge_projects(project="payroll", into="billing")
    shared = b"".join(lines_of(local, "shared"))
    assert [
        word for word in (b"billing", b"payroll", b"work", b"acme", b"spm_") if word in shared
    ] == []


def test_an_edit_takes_a_misfiled_memory_to_its_space_and_back_only_when_told(local, filled):
    moved = local.edit(id=filled["blog"], project="billing", tag=["ops"])
    assert (moved["space"], moved["project"], moved["tags"]) == ("work", "billing", ["ops"])
    assert b"Deploy blog" not in b"".join(lines_of(local, "shared"))
    back = local.edit(id=moved["id"], project="blog", space="shared")
    assert (back["space"], back["project"]) == ("shared", "blog")
    assert b"billing" not in b"".join(lines_of(local, "shared"))


def test_local_projects_names_stay_here_through_flags_and_merges(local):
    for name in ("diary", "journal"):
        local.set_project(project=name, local=True, private=True)
        local.save(f"A note in {name}", project=name)
    local.merge_projects(project="diary", into="journal")
    assert len(local.texts(project="journal")) == 2
    assert lines_of(local, "shared") == []


def test_leaving_erases_it_here_only_and_for_good(new_local):
    laptop, server = new_local("laptop"), new_local("server")
    work = laptop.new_space(name="skunkworks", remotes=[ACME])["id"]
    move(laptop, "billing", "skunkworks")
    laptop.save("Cents, never floats", project="billing", tags=["ledger"])
    laptop.save("The blog stays", project="blog")
    sync(laptop, server, work)
    held = lines_of(server, work)

    assert laptop.erase_space(space="skunkworks", force=True)["memories"] == 1
    laptop.engine.upkeep()
    with laptop.store.write() as transaction:
        assert transaction.add(map(parse, held)) == []
    assert laptop.texts() == ["The blog stays"]
    assert lines_of(server, work) == held
    laptop.engine.close()
    for word in ("floats", "billing", "skunkworks", "acme", "ledger"):
        assert files_holding(laptop.home.path, word) == []


def test_an_interrupted_leave_is_finished_by_the_next_command(local, work, filled):
    with local.store.write() as transaction:
        spaces.note_left(transaction.db, work, 1)
    local.engine.upkeep()
    assert lines_of(local, work) == []
    assert [each["name"] for each in local.spaces()] == ["shared", "local"]


def test_reindex_rebuilds_every_space(local, work, filled):
    before = local.spaces(), StoreHoldings(local.store).roots(["shared", work])
    with local.store.write() as transaction:
        for table in ("digest", "spaces", "projects"):
            transaction.db.execute(f"DELETE FROM {table}")
    local.reindex()
    assert (local.spaces(), StoreHoldings(local.store).roots(["shared", work])) == before


def test_listing_spaces_holds_no_project_against_the_persons_own_rules(local, work, monkeypatch):
    local.save("Posts are in Markdown", project="blog")
    monkeypatch.setattr("ygg.domain.space_rules._matching", lambda *_: pytest.fail("ran"))
    assert [each["waiting"] for each in local.spaces()] == [{}, {}, {}]
