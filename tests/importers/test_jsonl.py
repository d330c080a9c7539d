LINES = """\
{"content": "café au lait", "project": "bar", "type": "lesson", "tags": ["a"], "extra": 1}
not json

{"content": "password: Tr0ub4dor&3"}
{"content": "second"}
{"content": "second"}
{"content": "cut"""


def test_one_bad_line_costs_only_itself(ygg, tmp_path):
    path = tmp_path / "notes.jsonl"
    path.write_bytes(LINES.replace("\n", "\r\n").encode("utf-16"))
    result = ygg("import", "--from", "jsonl", "--path", path, "--json", code=1)
    assert (result.json["added"], result.json["duplicates"]) == (2, 1)
    assert [each["line"] for each in result.json["skipped"]] == [2, 4, 7]
    assert "Tr0ub4dor" not in result.out + result.err
    found = {(each["content"], each["project"], *each["tags"]) for each in ygg.json("list")}
    assert found == {("café au lait", "bar", "a"), ("second", "imported")}
    assert ygg.json("import", path, code=1)["added"] == 0


def test_unknown_input_on_a_pipe_is_named_and_told_the_key(ygg, monkeypatch, tmp_path):
    (tmp_path / "piped").write_text('{"text": "x"}')
    with (tmp_path / "piped").open() as pipe:
        monkeypatch.setattr("sys.stdin", pipe)
        refusal = ygg("import", "-", code=2).err
    assert "standard input is in no format" in refusal
    assert '"content"' in refusal
