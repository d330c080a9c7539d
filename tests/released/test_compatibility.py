"""What users of yggdrasil-memory 0.16 type, send and parse. docs/migrating.md has the rest."""

import json
import re

import pytest

from tests.support import platforms
from ygg.cli.main import root
from ygg.operations.tools.catalog import TOOLS
from ygg.system.home import Home
from ygg.system.settings import Settings

OWNER = "--namespace --user-id"
MODEL = "--model --ollama-url --timeout --reasoning"
FLAGS = {
    "remember": f"{OWNER} --project --scope --type --content --file --json-file --tag --source "
    "--confidence --extract --solves --supersedes --contradicts",
    "search": f"{OWNER} --query --project --scope --type --tag --limit --json --rerank --explain",
    "recall": f"{OWNER} --query --type --limit --json --rerank",
    "bootstrap": f"{OWNER} --project --query --limit --scope",
    "pin unpin unarchive delete relations": f"{OWNER} --id",
    "supersede": f"{OWNER} --id --by",
    "relate": f"{OWNER} --from --to --rel",
    "reset": f"{OWNER} --project --source --type --all --yes",
    "review": f"{OWNER} --project --apply --yes --threshold --limit",
    "quality": f"{OWNER} --threshold --json",
    "materialize": f"{OWNER} --id --project --output-dir --limit",
    "export-native": f"{OWNER} --project --out --type --limit",
    "import": f"{OWNER} --from --path --project --dry-run",
    "seed": f"{MODEL} --dry-run --yes --force -v --verbose --schedule",
    "distill": f"{MODEL} --source --project",
    "sync": "--repo",
    "config": "-v",
    "link": "--name --list --sync --tailscale --host",
    "serve": "--host --port --db --token --token-file --reset --embed-model --embed-url "
    "--embed-backend --embed-api-key --embed-api-key-file --embed-ttl",
    "install": "--embed-model --bg-model",
    "migrate": "--dry-run",
    "providers": "--json",
    "stats health unlink mcp mcp-http doctor status start stop restart ensure logs token register "
    "reindex redeploy update uninstall setup wizard recommend hw hooks unhooks stophooks "
    "unstophooks consolidate unconsolidate help version": "",
}
RECORD = set(
    "id memory content user_id namespace scope project type memory_type source confidence "
    "importance created_at access_count last_accessed_at pinned archived metadata".split()
)
METADATA = set("project scope type source content_hash skip_extraction".split())
QUALITY = set(
    "total archived embedded by_type by_project exact_duplicate_pairs exact_duplicates "
    "near_duplicate_pairs near_duplicates cross_project_leakage_pairs cross_project_leakage "
    "truncated_count truncated_ids near_dup_threshold".split()
)
HEALTH = set("status memory_count graph_nodes storage dense reranker backend".split())
OLLAMA = "http://127.0.0.1:11434"
DEFAULTS = {
    "user_id": "local",
    "namespace": "personal",
    "embed_model": "",
    "embed_backend": "ollama",
    "embed_url": OLLAMA,
    "embed_ttl": "0",
    "embed_api_key": "",
    "bg_model": "qwen2.5:1.5b",
    "distill_url": OLLAMA,
    "distill_timeout": "120",
    "distill_num_ctx": "8192",
    "distill_ttl": "0",
    "distill_reasoning": "auto",
    "distill_api_key": "",
    "sync_repo": "",
    "sync_host": "",
    "sync_port": "42070",
    "port": "42069",
    "recall_limit": "3",
}


@pytest.mark.parametrize("verbs", FLAGS, ids=lambda verbs: verbs.split()[0])
def test_every_verb_takes_its_flags(verbs):
    for verb in verbs.split():
        taken = {flag for option in root.get_command(None, verb).params for flag in option.opts}
        assert set(FLAGS[verbs].split()) <= taken, verb


def test_records_and_hits(ygg):
    saved = ygg("remember", "--project", "kiln", "--content", "fire slowly", "--extract").json
    assert re.fullmatch("ygg_[0-9a-f]{32}", saved["id"])
    assert saved.keys() >= RECORD
    assert saved["metadata"].keys() == METADATA
    defaults = {"scope": "project", "type": "memory", "confidence": None, "importance": 0.5}
    assert saved.items() >= defaults.items()
    assert isinstance(saved["created_at"], float)

    again = ygg("remember", "--project", "kiln", "--content", "fire slowly").json
    assert (again["event"], again["id"]) == ("YGG_DUPLICATE_SKIP", saved["id"])
    assert again["content_hash"] == saved["metadata"]["content_hash"]

    (hit,) = ygg.json("search", "--project", "kiln", "--query", "fire", "--rerank", "--explain")
    assert hit.keys() >= RECORD | {"score", "lexical_score"}
    assert ygg.json("recall", "--query", "fire", "--rerank")[0]["access_count"] == 1
    brief = ygg("bootstrap", "--project", "kiln", "--query", "", "--scope", "project")
    assert brief.out.startswith(f"{saved['id']}  project=")


def test_links_given_with_a_save(ygg):
    solved, old, other = (ygg.remember(text) for text in ("door sticks", "cone 6", "cone 9"))
    links = ["--solves", solved, "--supersedes", old, "--contradicts", other]
    assert ygg("remember", "--content", "oil the hinge", *links).json["relations"] == [
        {"rel_type": "SOLVES", "to_id": solved},
        {"rel_type": "SUPERSEDES", "to_id": old},
        {"rel_type": "CONTRADICTS", "to_id": other},
    ]
    assert ygg.json("show", old)["metadata"]["status"] == "archived"
    edge = ["--from", solved, "--to", other, "--rel", "solves"]
    assert ygg("relate", *edge).out == ygg("relate", *edge).out
    assert len(ygg.json("show", solved)["relations"]["outgoing"]) == 1
    ygg("relate", "--from", other, "--to", other, "--rel", "solves", code=2)
    assert ygg("unpin", "--id", other).out == f"unpinned {other}\n"


def test_reports_and_aliases(ygg):
    assert ygg.json("quality").keys() >= QUALITY
    assert ygg("health").json.keys() == HEALTH
    assert ygg("version").out == ygg("--version").out == ygg("-V").out
    assert ygg("config").out == ygg("config", "ls").out == ygg("config", "list").out
    assert ygg("help").out == ygg("--help").out
    assert "ygg import" in ygg("migrate", "--dry-run").out
    assert ygg("token").out.strip() == (ygg.home / "token").read_text().strip()
    assert re.fullmatch("[0-9a-f]{48}\n", ygg("token").out)
    assert platforms.is_private(ygg.home / "token")
    ygg("sync", code=2)
    ygg("status", code=1)


def test_a_mistyped_project_does_not_replace_a_block(ygg, tmp_path):
    ygg.remember("fire slowly")
    ygg.remember("answer briefly", "--scope", "global")
    assert ygg("export-native", "--project", "shop").out == "created: AGENTS.md\n"
    ygg("export-native", "--project", "shpo", code=2)
    assert "fire slowly" in (tmp_path / "shop" / "AGENTS.md").read_text()


def test_a_dash_reads_standard_input(new_machine):
    machine = new_machine("laptop", start=False)
    assert machine.run("remember", "-", stdin="größe\n").json["content"] == "größe"


def test_ctrl_c_exits_130(ygg, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("ygg.client.Client.health", interrupt)
    assert ygg("health", code=130).out == ""


def test_settings_keep_their_defaults(tmp_path, monkeypatch):
    for name in ("YGG_PORT", "YGG_SYNC_PORT", "YGG_SYNC_HOST"):
        monkeypatch.delenv(name)
    settings = Settings(Home(tmp_path))
    assert {key: settings[key] for key in DEFAULTS} == DEFAULTS


def test_a_flag_beats_the_environment_which_beats_the_file(ygg, monkeypatch):
    (ygg.home / "config.json").write_text(json.dumps({"namespace": "file"}))
    assert ygg("remember", "a").json["namespace"] == "file"
    monkeypatch.setenv("YGG_NAMESPACE", "environment")
    assert ygg("remember", "b").json["namespace"] == "environment"
    assert ygg("remember", "c", "--namespace", "flag").json["namespace"] == "flag"


@pytest.mark.parametrize(
    ("variable", "key"),
    [("YGG_EMBED_URL", "distill_url"), ("OPENROUTER_API_KEY", "distill_api_key")],
)
def test_second_names_of_settings(ygg, monkeypatch, variable, key):
    monkeypatch.setenv(variable, "http://127.0.0.1:1")
    assert ygg("config", "get", key).out == "http://127.0.0.1:1\n"


@pytest.mark.parametrize(
    ("tool", "arguments", "read_only"),
    [
        ("ygg_health", "", True),
        ("ygg_recall", "query type limit json", True),
        ("ygg_search", "project query type limit json", True),
        ("ygg_bootstrap", "project query limit", True),
        (
            "ygg_remember",
            "project type content source confidence solves supersedes contradicts",
            False,
        ),
        ("ygg_materialize", "id project output_dir", False),
    ],
)
def test_every_tool_takes_its_arguments(tool, arguments, read_only):
    assert TOOLS[tool]["inputSchema"]["properties"].keys() >= set(arguments.split())
    assert TOOLS[tool]["annotations"]["readOnlyHint"] is read_only


def test_rest_keeps_owners_apart_and_its_shapes(machine):
    def data(method, path, body=None):
        status, reply = machine.rest(method, path, body)
        assert status == 200, reply
        return reply["data"]

    def add(content, **more):
        return data("POST", "/add", {"content": content, "dedupe_threshold": 0.9, **more})["id"]

    def found(**more):
        return {hit["id"] for hit in data("POST", "/search", {"query": "kiln", **more})}

    mine, work = add("kiln door"), add("kiln shelf", namespace="work")
    theirs = add("kiln vent", user_id="guest")
    assert found(namespaces=["personal", "work"]) == {mine, work}
    assert (found(namespaces=["work"]), found(user_id="guest")) == ({work}, {theirs})
    assert "parts" in data("POST", "/search", {"query": "door", "explain": True})[0]["explain"]
    assert [each["id"] for each in data("GET", "/get_all?namespace=work")] == [work]
    assert data("GET", f"/get?id={work}").keys() >= RECORD

    data("POST", "/relate", {"from_id": mine, "to_id": work, "rel_type": "SOLVES", "source": "x"})
    (edge,) = data("POST", "/relations", {"memory_id": mine})["outgoing"]
    assert edge.keys() >= {"rel_type", "other_id", "other_content", "other_archived", "created_at"}
    patch = {"memory_id": mine, "metadata_patch": {"status": "archived"}}
    assert data("PUT", "/update", patch)["archived"]

    assert data("POST", "/reindex", {}).keys() >= {"healed", "total", "missing"}
    assert data("GET", "/reindex/status").keys() >= {"running", "done", "total", "remaining"}
    assert data("GET", "/sync/peers") == []
    assert data("POST", "/purge", {"namespace": "work"})["deleted"] == 1
    assert data("POST", "/purge", {"all": True, "user_id": "guest"})["deleted"] == 1
    assert machine.texts() == []
    assert [each["id"] for each in data("GET", "/get_all")] == [mine]

    remote = {"YGG_HOME": str(machine.home.with_name("other")), "YGG_ENGINE_URL": machine.url}
    asked = machine.run("health", env=remote | {"YGG_TOKEN": machine.client.home.token()})
    assert asked.json["memory_count"] == 1
