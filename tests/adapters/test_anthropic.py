import asyncio
import random
import re
import sys

import pytest

TEXTS = ["", " ", "\n", "one", "one\n", "one\r\ntwo \r\n", "two\n\n\n", "\0", '(blank) ""']
TEXTS += ["1\n2\n3\none\n5\n6\n7", "\ufeff灌溉 🌱\t", "two two", "x" * 1500]


def random_call(chance, held):
    def path():
        if held and chance.random() < 0.6:
            return chance.choice(held)
        names = ["a", "A", "a b", "a  b", "a.md", ".hid", "a", "b", ".", "..", ""]
        return "/".join(["/memories", *chance.choices(names, k=chance.randint(0, 3))])

    def text():
        return chance.choice(TEXTS)

    span = chance.choice([None, [chance.randint(0, 3), chance.randint(-1, 4)]])
    line, old = chance.randint(-1, 3), chance.choice(["one", "two", "\n", "", "5"])
    return chance.choice(
        [
            *[{"command": "create", "path": path(), "file_text": text()}] * 5,
            *[{"command": "view", "path": path(), "view_range": span}] * 2,
            *[{"command": "str_replace", "path": path(), "old_str": old, "new_str": text()}] * 2,
            {"command": "insert", "path": path(), "insert_line": line, "insert_text": text()},
            {"command": "delete", "path": path()},
            *[{"command": "rename", "old_path": path(), "new_path": path()}] * 2,
        ]
    )


def outcome(run, call):
    """Without the sizes of folders, which a file system makes up."""
    try:
        reply = run(call)
    except Exception as error:
        return type(error).__name__
    if not reply.startswith("Here're"):
        return reply
    heading, own, *lines = reply.split("\n")
    return [heading, own.partition("\t")[2], *(re.sub(r"^\S+(?=\t.*/$)", "", x) for x in lines)]


@pytest.mark.skipif(sys.platform != "linux", reason="other file systems take `A` and `a` for one")
@pytest.mark.parametrize("seed", range(2))
def test_random_calls_give_what_the_sdks_file_version_gives(client, tmp_path, seed):
    from anthropic.tools.memory import BetaLocalFilesystemMemoryTool

    from ygg.adapters.anthropic import YggAsyncMemoryTool, YggMemoryTool

    ours, theirs = YggMemoryTool(client=client), BetaLocalFilesystemMemoryTool(str(tmp_path))
    waiting = YggAsyncMemoryTool(client=client)
    chance, root, held, done = random.Random(seed), tmp_path / "memories", [], set()
    for step in range(400):
        call = random_call(chance, held)
        own = (lambda call: asyncio.run(waiting.call(call))) if step % 3 == 0 else ours.call
        reply = outcome(own, call)
        assert reply == outcome(theirs.call, call), call
        done.add((call["command"], reply == "ToolError"))
        for path in sorted(root.rglob("*"), reverse=True):
            if path.is_dir() and not any(path.iterdir()):
                path.rmdir()  # In ygg, a folder goes with its last file.
        paths = {f"/{path.relative_to(tmp_path)}": path for path in sorted(root.rglob("*"))}
        files = {name: path.read_bytes().decode() for name, path in paths.items() if path.is_file()}
        assert {f["key"]: f["text"] for f in client.read_keys("/memories", is_folder=True)} == files
        held = list(paths)
    assert len(done) == 12
    client.remember("This is no file")
    assert asyncio.run(waiting.clear_all_memory()) == theirs.clear_all_memory()
    assert [each["content"] for each in client.list()] == ["This is no file"]


def test_what_is_refused_is_a_tool_error_and_changes_nothing(tool, tool_error, client):
    tool("create", path="/memories/a", file_text="one")
    before = client.list(archived=True)
    outside = [
        "/other/a",
        "memories/a",
        "/memoriesa",
        "/memories/../a",
        "/memories/b/../../a",
        "",
    ]
    causes = dict.fromkeys(outside, "outside /memories") | {"/memories/a\nb": "control character"}
    causes |= {"/memories/" + "a" * 4096: "4096 characters", "/memories" + "/a" * 200: "levels"}
    calls = [
        (cause, call)
        for path, cause in causes.items()
        for call in (
            {"command": "view", "path": path},
            {"command": "create", "path": path, "file_text": "x"},
            {"command": "str_replace", "path": path, "old_str": "one", "new_str": "x"},
            {"command": "insert", "path": path, "insert_line": 0, "insert_text": "x"},
            {"command": "delete", "path": path},
            {"command": "rename", "old_path": "/memories/a", "new_path": path},
            {"command": "rename", "old_path": path, "new_path": "/memories/b"},
        )
    ]
    secret, a = "AKIA" + "Q7ZK2LMX9VRT4BNW", {"path": "/memories/a"}
    calls += [
        ("secret", {"command": "create", "path": "/memories/b", "file_text": secret}),
        ("secret", {"command": "str_replace", **a, "old_str": "one", "new_str": secret}),
        ("secret", {"command": "rename", "old_path": a["path"], "new_path": f"/memories/{secret}"}),
        ("256 KiB", {"command": "insert", **a, "insert_line": 0, "insert_text": "x " * 140_000}),
        ("file_text", {"command": "create", "path": "/memories/b"}),
        ("insert_line", {"command": "insert", **a, "insert_line": "top", "insert_text": "x"}),
        ("view_range", {"command": "view", **a, "view_range": [1]}),
    ]
    for cause, call in calls:
        with pytest.raises(tool_error, match=cause):
            tool(**call)
    assert client.list(archived=True) == before


def test_a_writer_that_comes_between_a_read_and_its_write_loses_nothing(tool, tool_error, client):
    path = "/memories/list"
    tool("create", path=path, file_text="one\ntwo\n")
    client.before_write.append(lambda: tool("insert", path=path, insert_line=0, insert_text="zero"))
    tool("str_replace", path=path, old_str="two", new_str="2")
    [file] = client.list()
    assert (file["content"], file["conflict"]) == ("zero\none\n2\n", False)

    client.before_write.append(lambda: tool("delete", path=path))
    with pytest.raises(tool_error, match="no file"):
        tool("insert", path=path, insert_line=0, insert_text="late")
    client.before_write.append(lambda: tool("create", path=path, file_text="first"))
    with pytest.raises(tool_error, match="already exists"):
        tool("create", path=path, file_text="second")
    client.before_write.append(lambda: tool("create", path="/memories/new", file_text="there"))
    with pytest.raises(tool_error, match="another writer"):
        tool("rename", old_path=path, new_path="/memories/new")
    assert sorted(each["content"] for each in client.list()) == ["first", "there"]


def test_a_renamed_file_is_the_same_memory(tool, client):
    tool("create", path="/memories/plans/kiln.md", file_text="Fire slowly")
    [file] = client.list()
    client.edit(file["id"], tag=["pottery"], space="local")
    tool("create", path="/memories/done/kiln.md", file_text="Newer, and deleted")
    tool("delete", path="/memories/done")
    tool("rename", old_path="/memories/plans", new_path="/memories/done")
    [moved] = client.list()
    assert (moved["subject"], moved["content"]) == ("/memories/done/kiln.md", "Fire slowly")
    assert (moved["tags"], moved["local"]) == (["pottery"], True)
    assert "Newer, and deleted" in [each["content"] for each in client.list(only="archived")]
