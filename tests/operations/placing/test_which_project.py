import json
import shutil
import subprocess

import pytest

from tests.released.make import FIXTURES
from tests.support.checkouts import git, repository
from tests.support.spaces import ACME, lines_of, move
from tests.support.stores import exchange, files_holding
from ygg import Client
from ygg.errors import Refusal
from ygg.importers import pipeline
from ygg.importers.drafts import ImportJob
from ygg.importers.record import SourceRecord
from ygg.importers.report import Report
from ygg.system.places import checkouts, projects
from ygg_sync import programs


class Visitor:
    """Calls as a client in a folder does: by the name that the folder gives."""

    def __init__(self, local, folder):
        self.local, self.folder = local, folder

    def __call__(self, name, /, **given):
        place = projects.locate(self.folder, home=self.local.home)
        if name in ("remember", "brief", "injection", "read_tool", "write_tool"):
            given = {"project": place.project, **given}
        return self.local.engine.run(name, given, place=place)

    def save(self, content, **fields):
        return self("remember", content=content, **{"type": "convention", **fields})

    def brief(self):
        return self("brief")["text"]

    def name(self):
        return self("project_here")["name"]


@pytest.fixture
def at(local, tmp_path):
    def visit(path, copy_of=None, host="github.com"):
        folder = tmp_path / path
        if copy_of:
            shutil.copytree(copy_of.folder, folder)
            git(folder, "remote", "set-url", "origin", f"https://{host}/{path}")
        else:
            repository(folder, f"git@{host}:{path}.git")
        return Visitor(local, folder)

    return visit


def test_namesakes_are_two_projects_on_every_machine(at, local, new_local):
    work, own = at("acme/api"), at("me/api")
    assert work.save("Deploy with make")["project"] == "api"
    before = lines_of(local)
    assert "make" not in own.brief()
    assert "another repository" in own("project_here")["why"]
    assert lines_of(local) == before
    saved = own.save("Deploy with fly")
    assert (saved["project"], saved.get("near_project")) == ("me/api", None)

    exchange(local, desktop := new_local("desktop"))
    assert "fly" not in Visitor(desktop, work.folder).brief()
    assert "fly" in Visitor(desktop, own.folder).brief()
    assert own("search", query="deploy", project="acme/api")[0]["content"] == "Deploy with make"
    own("reset", project="api")
    assert local.texts() == ["Deploy with fly"]


def test_a_rename_a_transfer_and_a_fork_are_one_project(at):
    first = at("acme/api")
    first.save("Deploy with make")
    for path in ("acme/gateway", "other/api", "me/my-api"):
        assert at(path, copy_of=first).save(f"From {path}")["project"] == "api"


def test_a_shallow_clone_under_a_host_alias_is_the_same_project(at, local, tmp_path):
    first = at("acme/api")
    first.save("Deploy with make")
    git(first.folder, "commit", "--allow-empty", "-m", "Second")
    git(tmp_path, "clone", "--depth=1", first.folder.as_uri(), "shallow")
    git(tmp_path / "shallow", "remote", "set-url", "origin", "work-alias:acme/api")
    assert Visitor(local, tmp_path / "shallow").name() == "api"


@pytest.mark.parametrize("url", ["gh:me/api", "git@ssh.dev.azure.com:v3/me/shop/api"])
def test_a_remote_that_release_02_recorded_still_names_its_project(at, local, tmp_path, url):
    at("acme/api").save("Deploy with make")
    git(tmp_path, "config", "--global", "url.git@github.com:.insteadOf", "gh:")
    own = Visitor(local, repository(tmp_path / "own", url))
    place = projects.locate(own.folder, home=local.home)
    then = place._replace(remotes=(place.written_origin,), written_origin="", root_commit="")
    saved = local.engine.run("remember", {"content": "Use fly", "project": "api"}, place=then)
    assert own.name() == saved["project"] != "api"
    assert own("part_project", name="blog")["project"] == own.name() == "blog"


def test_a_save_in_a_clone_with_a_short_form_goes_to_its_space(local, tmp_path):
    local.new_space(name="work", remotes=[ACME])
    git(tmp_path, "config", "--global", "url.git@github.com:acme/.insteadOf", "work:")
    work = Visitor(local, repository(tmp_path / "api", "work:api"))
    assert work.save("Okta signs the tokens")["space"] == "work"


def test_projects_from_before_keep_their_memories_although_they_share_a_root(at, local):
    one = at("me/one")
    two = at("me/two", copy_of=one)
    local.save("An old rule", project="two")
    one.save("A new rule")
    assert "An old rule" in two.brief()
    assert two.save("Another")["project"] == "two"


def test_two_from_one_template_can_be_parted_and_joined_again(at, local):
    template = at("me/starter")
    template.save("Keep it generic")
    local.set_project(project="starter", private=True)
    blog = at("me/blog", copy_of=template)
    assert blog.save("Posts are MDX")["project"] == "starter"

    assert blog("part_project") == {"project": "blog", "parted_from": "starter", "stayed": 2}

    assert (blog.name(), template.name()) == ("blog", "starter")
    assert "generic" not in blog.brief()
    assert all(each["private"] for each in local.projects())
    local.merge_projects(project="blog", into="starter")
    assert blog.name() == "starter"
    with pytest.raises(Refusal, match="other than"):
        blog("part_project", name="Starter")
    assert blog("part_project")["project"] == blog.name() == "blog"


def test_parting_gives_the_name_to_the_other_namesake(at):
    own, work = at("me/api"), at("acme/api")
    own.save("Saved here first")
    assert own("part_project")["project"] == "me/api"
    assert (own.name(), work.name()) == ("me/api", "api")


@pytest.mark.parametrize("work_first", [True, False])
def test_a_namesake_stays_out_of_a_space_and_learns_nothing(at, local, work_first):
    local.new_space(name="work", remotes=[ACME])
    work, own = at("acme/api"), at("me/api")
    order = [(work, "Okta signs the tokens"), (own, "Deploy with fly")][:: 1 if work_first else -1]
    saved = {who: who.save(text) for who, text in order}

    assert (saved[work]["space"], saved[own]["space"]) == ("work", "shared")
    assert "Okta" not in own.brief()
    assert "fly" not in work.brief()
    assert b"acme" not in b"".join(lines_of(local, "shared"))
    assert own("near_projects", project=saved[work]["project"] + "s") in ([], [own.name()])
    root = projects.locate(work.folder, home=local.home).root_commit
    assert root.encode() not in b"".join(lines_of(local, "shared"))
    local.erase_space(space="work", force=True)
    local.engine.upkeep()
    local.engine.close()
    assert files_holding(local.home.path, "acme") == files_holding(local.home.path, root) == []


def test_a_path_or_a_remote_as_the_project_never_leads_out_of_a_space(at, local):
    local.new_space(name="work", remotes=[ACME])
    work, blog, unsaved = at("acme/billing"), at("me/blog"), at("acme/ledger")
    work.save("Okta signs the tokens")
    names = [str(work.folder), "acme/billing", "github.com/acme/billing"]
    for who, name in [(work, "."), *((who, name) for who in (work, blog) for name in names)]:
        saved = who.save(f"Okta, as {name}", project=name)
        assert (saved["project"], saved["space"]) == ("billing", "work")

    for who, name in ((work, "billings"), (blog, "acme/ledger"), (blog, str(unsaved.folder))):
        with pytest.raises(Refusal, match="nothing was saved"):
            who.save("Okta again", project=name)
    for name in [*names, "acme/ledger", str(unsaved.folder)]:
        arguments = {"content": "Okta by a tool", "project": name}
        with pytest.raises(Refusal, match="nothing was saved"):
            blog("write_tool", tool="ygg_remember", given=arguments)
    assert b"Okta" not in b"".join(lines_of(local, "shared"))
    assert work.save("A new one", project="garden")["space"] == "shared"


def test_a_move_and_a_flag_take_a_project_by_its_remote(at, local):
    at("acme/billing").save("Okta signs the tokens")
    at("me/diary").save("Slept well")
    local.new_space(name="work")
    move(local, "acme/billing", "work")
    assert b"Okta" not in b"".join(lines_of(local, "shared"))
    assert local.set_project(project="me/diary", local=True)["name"] == "diary"


def test_a_save_names_a_file_that_is_not_there(at):
    shop = at("me/shop")
    (shop.folder / "money.ts").write_text("cents")
    saved = shop.save("Keep cents", files=["money.ts", "mony.ts", "src/**/*.ts"])
    assert saved["missing_files"] == ["mony.ts"]


def test_a_reset_says_which_spaces_it_would_empty(at, local):
    local.new_space(name="team", remotes=[ACME])
    at("acme/billing").save("Okta signs the tokens")
    at("me/blog").save("Posts are MDX")
    assert local.plan_reset(all=True)["spaces"] == ["team"]


def test_an_outsider_s_namesake_does_not_join_the_space_on_a_member(at, local, new_local):
    local.new_space(name="work", remotes=[ACME])
    work, own = at("acme/api"), at("me/api")
    work.save("Okta signs the tokens")
    Visitor(desktop := new_local("desktop"), own.folder).save("Deploy with fly")
    local.take(desktop.shared_lines())
    assert own.save("No staging")["space"] == "shared"
    assert "Okta" not in own.brief()


def test_a_template_does_not_carry_notes_across_spaces_but_a_fork_does(at, local):
    local.new_space(name="work", remotes=[ACME])
    work = at("acme/api")
    work.save("Okta signs the tokens")
    assert at("me/blog", copy_of=work).save("Posts are MDX")["space"] == "shared"
    assert at("me/api", copy_of=work).save("Rebase first")["space"] == "work"


def test_a_clone_stays_in_its_space_when_its_remote_is_transferred_and_renamed(at, local):
    local.new_space(name="work", remotes=[ACME])
    work = at("acme/api")
    work.save("Okta signs the tokens")
    git(work.folder, "remote", "set-url", "origin", "https://github.com/newco/gateway")
    saved = work.save("The owner has changed")
    assert (saved["project"], saved["space"]) == ("api", "work")
    assert b"newco" not in b"".join(lines_of(local, "shared"))


def test_the_traces_move_with_the_project_and_a_local_one_s_stay_here(at, local):
    work, diary = at("acme/api"), at("me/diary")
    work.save("Okta signs the tokens")
    local.new_space(name="work")
    move(local, "api", "work")
    local.set_project(project="diary", local=True)
    diary.save("Dear diary")

    shared = b"".join(lines_of(local, "shared"))
    assert b"acme" not in shared
    assert b"diary" not in shared
    assert at("acme/gateway", copy_of=work).save("Renamed")["space"] == "work"


def test_git_is_asked_once_and_again_only_for_a_first_commit(local, tmp_path, monkeypatch):
    asked, ask = [], checkouts._ask_git_for_root
    monkeypatch.setattr(
        checkouts, "_ask_git_for_root", lambda *given: asked.append(given) or ask(*given)
    )
    git(tmp_path / "shop", "init")
    assert [projects.locate(home=local.home).root_commit for _ in range(2)] == ["", ""]
    git(tmp_path / "shop", "commit", "--allow-empty", "-m", "First")
    assert all(projects.locate(home=local.home).root_commit for _ in range(2))
    assert len(asked) == 2


def test_a_hook_asks_a_slow_git_once_and_a_command_asks_again(local, tmp_path, monkeypatch):
    repository(tmp_path / "shop")
    waits, run = [], programs.run

    def slowly(command, given, timeout, **options):
        if "rev-list" not in command:
            return run(command, given, None, **options)
        waits.append(timeout)
        if timeout < checkouts.GIT_WAIT_S:
            raise subprocess.TimeoutExpired(command, timeout)
        return run(command, given, None, **options)

    monkeypatch.setattr(programs, "run", slowly)
    hook, command = checkouts.HOOK_GIT_WAIT_S, checkouts.GIT_WAIT_S
    found = [
        projects.locate(home=local.home, git_wait_s=wait).root_commit
        for wait in (hook, hook, command, hook)
    ]
    assert ([*map(bool, found)], waits) == ([False, False, True, True], [hook, command])


def test_plain_folders_under_a_dotfiles_home_are_their_own(scratch_home):
    repository(scratch_home, "https://example.org/me/dotfiles", ["notes/a", ".config/fish/a"])
    names = [projects.of_folder(scratch_home / each) for each in (".", ".config/fish", "notes")]
    assert names == ["dotfiles", "dotfiles", "notes"]
    assert projects.locate(scratch_home / "notes").remotes == ()


def test_without_git_the_host_s_root_decides(tmp_path, monkeypatch, scratch_home):
    (inner := tmp_path / "shop" / "src").mkdir()
    assert projects.locate(inner, host_root=str(inner.parent)).project == "shop"
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(inner.parent))
    assert (projects.of_folder(inner), projects.of_folder(scratch_home)) == ("shop", "user")


def test_a_submodule_has_the_rules_of_the_repository_around_it(at, local):
    outer, library = at("me/app"), at("them/lib")
    git(outer.folder, "submodule", "add", library.folder, "vendor/lib")
    outer.save("Sign every commit")
    local.set_project(project="app", private=True)
    inner = Visitor(local, outer.folder / "vendor" / "lib")

    assert inner.save("Keep C89")["project"] == "lib"
    assert "Sign every commit" in inner.brief()
    assert "Sign" in inner("read_tool", tool="ygg_search", given={"query": "commit"})
    assert "Sign" not in library.brief()
    local.new_space(name="work")
    move(local, "app", "work")
    assert "Sign" not in inner.brief()


def test_an_agent_s_other_name_for_a_project_finds_it(at):
    app, blog = at("me/my-app"), at("me/blog")
    app.save("Use tabs")

    def lands_in(name):
        given = {"content": f"Saved as {len(name)}", "project": name}
        first, *hints = blog("write_tool", tool="ygg_remember", given=given).splitlines()
        return json.loads(first)["project"], hints[-1:]

    for name in ("My_App", "me/my-app", "https://github.com/me/my-app.git", str(app.folder)):
        assert lands_in(name)[0] == "my-app"
    assert [lands_in(name)[0] for name in (".", "me/blog", "/no/such/My_App")] == [
        *["blog"] * 2,
        "my-app",
    ]
    found = blog("read_tool", tool="ygg_search", given={"query": "tabs", "project": "my-apps"})
    assert "There is a project 'my-app'" in found
    assert lands_in("them/my-app") == (
        "them/my-app",
        ["This started a new project. There is also 'my-app'."],
    )


def test_the_command_line_says_why_parts_and_hints(ygg, tmp_path, monkeypatch):
    repository(tmp_path / "shop", "https://example.org/me/my-app")
    ygg.remember("Use tabs")
    shown = ygg("project")
    assert shown.out == "my-app\n"
    assert "the git origin is example.org/me/my-app" in shown.err
    assert "project merge My_App my-app" in ygg("remember", "Hm", "--project", "My_App").err
    assert "is now other" in ygg("project", "part", "other").out
    monkeypatch.chdir(tmp_path)
    assert ".ygg-project" in ygg("project", "part", code=2).err


def test_seeding_a_namesake_fills_its_own_project(ygg, tmp_path):
    repository(tmp_path / "shop", "https://example.org/acme/api")
    ygg.remember("Deploy with make")
    own = repository(tmp_path / "own", "https://example.org/me/api")
    (own / "CLAUDE.md").write_text("# Deploying\n\nDeploy with fly, since there is no staging.\n")
    ygg("distill", "--source", own)
    assert {each["project"] for each in ygg.json("list")} == {"api", "me/api"}


def load(local, *sources):
    records = [
        SourceRecord(text=text, folder=str(who.folder) if who else "") for text, who in sources
    ]
    job = ImportJob(family="notes", source="notes", project="api")
    pipeline.load(local.context, job, records, Report())


@pytest.mark.parametrize("order", [1, -1])
def test_one_import_tells_namesakes_apart_as_hooks_then_do(at, local, order):
    local.new_space(name="work", remotes=[ACME])
    work, own = at("acme/api"), at("me/api")
    load(local, *[("Okta signs the tokens", work), ("Deploy with fly", own)][::order])

    assert ["Okta" in each.brief() for each in (work, own)] == [True, False]
    assert ["fly" in each.brief() for each in (work, own)] == [False, True]
    shared = b"".join(lines_of(local, "shared"))
    assert (b"acme" in shared, b"Okta" in shared, b"fly" in shared) == (False, False, True)


def test_importing_again_moves_nothing_to_a_namesake_s_new_project(at, local):
    load(local, ("Deploy with fly", None))
    at("acme/api").save("Deploy with make")
    load(local, ("Deploy with fly", at("me/api")))
    assert [(each["name"], each["memories"]) for each in local.projects()] == [("api", 2)]


def test_no_memory_of_a_release_changes_project(ygg, tmp_path, monkeypatch):
    shutil.unpack_archive(FIXTURES / "0.1" / "database.zip", ygg.home)
    before = json.loads((FIXTURES / "0.1" / "expected.json").read_text())["memories"]
    for owner, project in (("acme", "kiln"), ("me", "me/kiln")):
        monkeypatch.chdir(repository(tmp_path / owner, f"https://example.org/{owner}/kiln"))
        assert ygg.json("remember", f"Saved by {owner}")["project"] == project
    now = {each["id"]: each["project"] for each in Client().list(archived=True)}
    assert {key: now[key] for key in before} == {key: was["project"] for key, was in before.items()}
