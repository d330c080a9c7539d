import codecs
import json

import pytest

CONFIG = '{\r\n  // Jörg\'s\r\n  "mcpServers": {"other": {"command": "x"}}\r\n}\r\n'
PATH = ".cursor/mcp.json"


@pytest.mark.parametrize(
    "content",
    [
        CONFIG.encode(),
        CONFIG.encode("utf-8-sig"),
        CONFIG.encode("utf-16"),
        CONFIG.encode("utf-16-le"),
        CONFIG.encode("cp1252"),
        CONFIG.encode("cp932", "ignore") + "// 表\n".encode("cp932"),
        b"",
        b" \n",
        b"// nothing yet\n",
        b'{"mcpServers": {}}',
        b'{"mcpServers": { /* none */ }}',
    ],
)
def test_a_file_keeps_its_form_and_comes_back_byte_for_byte(ygg, desk, content):
    path = desk.write(PATH, content)
    ygg("register")
    assert desk.read(PATH)["mcpServers"]["yggdrasil"]["args"][-1] == "mcp"
    assert path.read_bytes()[:1] == content[:1] or not content.strip()
    assert desk.files()[f"{PATH}.ygg.bak"] == content
    ygg("uninstall")
    assert desk.files() == {PATH: content}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"mcpServers": {"a": ', "line 1"),
        ("[]", "does not hold an object"),
        ('{"mcpServers": []}', '"mcpServers" is not an object'),
        ('{"mcpServers": {"yggdrasil": {"command": "node"}}}', "ygg did not write"),
        ("[" * 100_000, "nests too deeply"),
    ],
    ids=["cut", "array", "shape", "foreign", "deep"],
)
def test_a_bad_file_is_left_alone_and_the_other_hosts_are_done(ygg, desk, content, cause):
    desk.has("gemini")
    path = desk.write(PATH, content)
    error = ygg("register", code=1).err
    assert f"{path} was left alone" in error
    assert cause in error
    assert desk.files().keys() == {PATH, ".gemini/settings.json"}
    ygg("uninstall")
    assert desk.files() == {PATH: content.encode()}


@pytest.mark.parametrize(
    "content", [codecs.BOM_UTF16_BE + CONFIG.encode("utf-16-be"), CONFIG.encode("utf-16")[:-1]]
)
def test_a_file_that_would_not_come_back_byte_for_byte_is_left_alone(ygg, desk, content):
    desk.write(PATH, content)
    assert "mcp.json was left alone: ygg cannot write its encoding" in ygg("register", code=1).err
    assert desk.files() == {PATH: content}


def test_a_read_only_file_is_left_alone(ygg, desk):
    desk.write(PATH, "{}").chmod(0o444)
    assert "read-only" in ygg("register", code=1).err
    assert desk.files() == {PATH: b"{}"}


def test_a_link_and_the_mode_are_kept_and_the_backup_is_private(ygg, desk):
    target = desk.write("dotfiles/mcp.json", "{}")
    target.chmod(0o640)
    desk.has("cursor")
    (desk.user / PATH).symlink_to(target)
    ygg("register")
    assert (desk.user / PATH).is_symlink()
    assert "yggdrasil" in target.read_text()
    assert target.stat().st_mode & 0o777 == 0o640
    assert (desk.user / f"{PATH}.ygg.bak").stat().st_mode & 0o777 == 0o600


def test_an_earlier_backup_is_never_overwritten(ygg, desk):
    desk.write(PATH, '{"a": 2}')
    desk.write(f"{PATH}.ygg.bak", '{"a": 1}')
    ygg("register")
    backups = {name: content for name, content in desk.files().items() if name != PATH}
    assert backups == {f"{PATH}.ygg.bak": b'{"a": 2}', f"{PATH}.ygg.bak.1": b'{"a": 1}'}


def test_what_the_user_added_since_survives_uninstall(ygg, desk):
    desk.has("cursor")
    ygg("register")
    desk.write(PATH, json.dumps(desk.read(PATH) | {"theme": {}}))
    ygg("uninstall")
    assert desk.read(PATH) == {"theme": {}}


def test_a_save_by_the_host_while_the_question_is_open_is_kept(ygg, desk, monkeypatch):
    def confirm(question, default):
        desk.write(PATH, '{"saved": "meanwhile"}')
        return True

    desk.write(PATH, "{}")
    monkeypatch.setattr("ygg.cli.output.can_ask", lambda: True)
    monkeypatch.setattr("ygg.cli.admin.install._offer_extras", lambda setup: None)
    monkeypatch.setattr("ygg.cli.admin.install._offer_handovers", lambda asks: None)
    monkeypatch.setattr("ygg.cli.admin.install._offer_following", lambda *_, **__: None)
    monkeypatch.setattr("click.confirm", confirm)
    ygg("install")
    assert desk.read(PATH).keys() == {"saved", "mcpServers"}
