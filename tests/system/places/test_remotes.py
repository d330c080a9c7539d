"""A space's rule takes a checkout however its remote is spelled."""

import subprocess

import pytest

from tests.support.checkouts import git, repository
from tests.support.stores import files_holding
from ygg.domain.space_rules import Space
from ygg.system.home import Home
from ygg.system.places import checkouts
from ygg.system.places.projects import locate, plain_remote
from ygg.system.places.remotes import as_written, matches
from ygg_sync import programs

WORK = Space("1", "work", ["github.com/acme/*"])
SPELLINGS = {
    "dev.azure.com/acme/my shop/api": [
        "https://acme@dev.azure.com/acme/My%20Shop/_git/api",
        "https://dev.azure.com/acme/My%20Shop/_git/_optimized/api",
        "git@ssh.dev.azure.com:v3/acme/My%20Shop/api",
        "ssh://git@ssh.dev.azure.com:22/v3/acme/My%20Shop/api",
        "https://acme.visualstudio.com/My%20Shop/_git/api",
        "https://acme.visualstudio.com/DefaultCollection/My%20Shop/_git/api",
        "acme@vs-ssh.visualstudio.com:v3/acme/My%20Shop/api",
    ],
    "dev.azure.com/acme/api/api": [
        "https://dev.azure.com/acme/_git/api",
        "https://acme.visualstudio.com/_git/api",
        "git@ssh.dev.azure.com:v3/acme/api/api",
    ],
    "github.com/acme/api": [
        "ssh://git@ssh.github.com:443/acme/api.git",
        "https://www.github.com/acme/api?token=hidden",
        "gcrypt::git@github.com:acme/api",
    ],
    "gitlab.com/scm/tools/api": ["ssh://git@altssh.gitlab.com:443/scm/tools/api.git"],
    "bitbucket.org/acme/api": ["ssh://git@altssh.bitbucket.org:443/acme/api.git"],
    "code.example.org/pay/api": [
        "https://me@code.example.org:8443/scm/PAY/api.git",
        "https://code.example.org/bitbucket/scm/pay/api.git",
        "ssh://git@code.example.org:7999/pay/api.git",
    ],
    "git-codecommit.eu-west-1.amazonaws.com/v1/repos/api": [
        "ssh://KEYID@git-codecommit.eu-west-1.amazonaws.com/v1/repos/api",
        "https://git-codecommit-fips.eu-west-1.amazonaws.com/v1/repos/api",
        "codecommit::eu-west-1://work@api",
    ],
    "github.com/1234/api": ["git@github.com:1234/api"],
    "[::1]/acme/api": ["ssh://git@[::1]:2222/acme/api", "git@[::1]:acme/api"],
}


@pytest.fixture(autouse=True)
def home_for_the_answers(scratch_home):
    Home().create()


@pytest.mark.parametrize("plain", SPELLINGS)
def test_all_addresses_of_a_repository_have_one_spelling(plain):
    assert {plain_remote(url) for url in [plain, *SPELLINGS[plain]]} == {plain}


@pytest.mark.parametrize(
    ("pattern", "url", "expected"),
    [
        ("dev.azure.com/acme/*", "git@ssh.dev.azure.com:v3/acme/shop/api", True),
        ("dev.azure.com/acme/*", "git@ssh.dev.azure.com:v3/me/acme/api", False),
        ("git@ssh.dev.azure.com:v3/acme/*", "https://dev.azure.com/acme/shop/_git/api", True),
        ("acme.visualstudio.com", "https://dev.azure.com/acme/shop/_git/api", True),
        ("acme.visualstudio.com", "https://dev.azure.com/me/shop/_git/api", False),
        ("dev.azure.com/acme/shop/_git/*", "git@ssh.dev.azure.com:v3/acme/shop/api", True),
        ("code.example.org/scm/pay", "ssh://git@code.example.org:7999/pay/api", True),
        ("code.example.org/scm/*", "git@code.example.org:me/blog", False),
        ("github.com/scm", "git@github.com:me/blog", False),
        ("git-codecommit.eu-west-1.amazonaws.com", "codecommit://work@api", True),
        ("git-codecommit.eu-west-1.amazonaws.com", "codecommit::us-east-2://api", False),
    ],
)
def test_a_rule_holds_as_it_is_stored_now_and_as_release_02_stored_it(pattern, url, expected):
    stored = plain_remote(pattern), as_written(pattern)
    assert [matches(plain_remote(url), each) for each in stored] == [expected] * 2


def test_a_pattern_may_have_a_port_or_a_question_mark():
    assert plain_remote("code.example.org:2222/team?/*") == "code.example.org/team?/*"


def test_a_rule_on_the_written_form_holds_too(tmp_path):
    folder = repository(tmp_path / "api", "git@ssh.dev.azure.com:v3/acme/shop/api")
    assert Space("1", "work", ["*/v3/acme/*"]).takes(locate(folder))


@pytest.mark.parametrize("variable", ["insteadOf", "pushInsteadOf"])
def test_a_short_form_counts_from_the_moment_that_it_is_set(tmp_path, variable):
    folder = repository(tmp_path / "api", "work:api")
    assert not WORK.takes(locate(folder))
    git(folder, "config", "--global", f"url.https://example.org/.{variable}", "wo")
    git(folder, "config", "--global", f"url.https://t0ken@github.com/acme/.{variable}", "work:")
    assert locate(folder).origin == "github.com/acme/api"
    assert files_holding(Home().path, "t0ken") == []


def test_a_mirror_does_not_hide_the_origin(tmp_path):
    folder = repository(tmp_path / "api", "https://github.com/acme/api")
    git(folder, "config", "url.https://mirror.example.org/.insteadOf", "https://github.com/")
    assert locate(folder).remotes == ("github.com/acme/api", "mirror.example.org/acme/api")


def test_included_files_count_in_a_worktree_and_a_submodule(tmp_path, scratch_home):
    main = repository(tmp_path / "work" / "api", "gh:acme/api")
    git(main, "worktree", "add", tmp_path / "feature")
    git(main, "submodule", "add", repository(tmp_path / "lib"), "lib")
    git(main / "lib", "remote", "set-url", "origin", "gh:acme/lib")
    git(main, "config", "--global", "includeIf.gitdir:**/work/api/.path", "work.inc")
    folders = main, tmp_path / "feature", main / "lib", repository(tmp_path / "own", "gh:acme/x")
    assert not any(WORK.takes(locate(each)) for each in folders)
    (scratch_home / "work.inc").write_text('[url "git@github.com:"]\ninsteadOf = gh:\n')
    assert [WORK.takes(locate(each)) for each in folders] == [True, True, True, False]


def test_a_push_url_and_a_remote_in_an_included_file_count(tmp_path):
    pushing = repository(tmp_path / "one", "https://example.org/me/one")
    git(pushing, "config", "remote.origin.pushurl", "git@github.com:acme/one")
    including = repository(tmp_path / "two")
    git(including, "config", "include.path", "../remotes")
    (including / "remotes").write_text('[remote "up"]\nurl = git@github.com:acme/two\n')
    assert all(WORK.takes(locate(each)) for each in (pushing, including))


def test_an_ssh_alias_is_its_host_and_no_command_of_the_configuration_runs(tmp_path, scratch_home):
    (scratch_home / ".ssh" / "conf.d").mkdir(parents=True)
    (scratch_home / ".ssh" / "config").write_text(
        f'Include conf.d/*\nMatch exec "touch {tmp_path}/ran"\n  HostName example.org\n'
    )
    (scratch_home / ".ssh" / "conf.d" / "work").write_bytes(
        b'Host gh-* !gh-own # Work\r\n  Hostname = "ssh.github.com"\r\n'
    )
    urls = "git@gh-work:acme/api", "ssh://gh-work/acme/api", "gh-own:acme/api", "https://gh-work/a"
    places = [locate(repository(tmp_path / str(n), url)) for n, url in enumerate(urls)]
    assert [each.origin for each in places] == [
        *["github.com/acme/api"] * 2,
        *("gh-own/acme/api", "gh-work/a"),
    ]
    assert Space("1", "work", ["gh-work/acme/*"]).takes(places[0])
    assert not (tmp_path / "ran").exists()


def test_git_is_started_only_after_a_change(tmp_path, monkeypatch):
    folder = repository(tmp_path / "api", "gh:acme/api")
    git(folder, "config", "--global", "url.git@github.com:.insteadOf", "gh:")
    first = locate(folder)
    monkeypatch.setattr(programs, "run", lambda *_, **__: pytest.fail("git was started"))
    assert locate(folder) == first
    assert WORK.takes(first)


def test_while_git_fails_its_last_answer_stands(tmp_path, monkeypatch):
    folder = repository(tmp_path / "api", "gh:acme/api")
    git(folder, "config", "url.git@github.com:.insteadOf", "gh:")
    locate(folder)
    git(folder, "remote", "add", "fork", "git@github.com:me/api")
    monkeypatch.setenv("PATH", "")
    assert {"github.com/acme/api", "github.com/me/api"} <= set(locate(folder).remotes)


def test_no_program_that_a_repository_names_is_run(tmp_path):
    folder = repository(tmp_path / "api", "git@github.com:acme/api")
    for key in ("core.fsmonitor", "core.pager", "pager.config", "core.sshCommand"):
        git(folder, "config", key, f"touch {tmp_path}/ran;")
    assert WORK.takes(locate(folder))
    assert not (tmp_path / "ran").exists()


@pytest.mark.needs("jj")
@pytest.mark.parametrize("layout", ["--colocate", "--no-colocate"])
def test_every_workspace_of_jj_is_the_repository(tmp_path, layout):
    def jj(folder, *words):
        subprocess.run(["jj", *words], cwd=folder, check=True, capture_output=True)

    jj(tmp_path, "git", "init", layout, "first")
    jj(tmp_path / "first", "workspace", "add", "../second")
    (inside := tmp_path / "second" / "src").mkdir()
    assert locate(inside).project == "first"
    jj(inside, "git", "remote", "add", "origin", "gh:acme/api")
    git(tmp_path, "config", "--global", "url.git@github.com:.insteadOf", "gh:")
    for place in map(locate, (tmp_path / "first", inside)):
        assert (place.project, place.origin) == ("api", "github.com/acme/api")


@pytest.mark.needs("reftable")
def test_a_reftable_has_branches_too(tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_DEFAULT_REF_FORMAT", "reftable")
    main = repository(tmp_path / "api")
    git(main, "worktree", "add", "-b", "fix/cents", other := tmp_path / "other")
    assert [locate(each).branch for each in (main, other)] == ["main", "fix/cents"]
    git(main, "switch", "-c", "feature")
    git(other, "switch", "--detach")
    assert [locate(each).branch for each in (main, other)] == ["feature", ""]
    monkeypatch.setattr(programs, "run", lambda *_, **__: pytest.fail("git was started"))
    assert checkouts.find(main).branch() == "feature"
