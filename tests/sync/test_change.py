import re
from pathlib import Path

import pytest

from ygg_sync import change, digest
from ygg_sync.link.protocol import frames

KEY = "ygg_" + "0123456789abcdef" * 2
FORMATS = (Path(__file__).parents[2] / "docs" / "formats.md").read_text("utf-8")


def vectors():
    first = change.write(KEY, 1700000000000, "laptop", {"project": "shop", "content": "Use café"})
    edit = change.write(KEY, 1700000000001, "desktop", {"content": "Use tea"}, [first.id])
    root = digest.fingerprint_of([first.id, edit.id])
    dead = change.tombstone(KEY)
    return {
        "first": first.line.decode(),
        "first id": first.id.hex(),
        "edit": edit.line.decode(),
        "edit id": edit.id.hex(),
        "tombstone": dead.line.decode(),
        "tombstone id": dead.id.hex(),
        "bucket": str(digest.bucket_of(KEY)),
        "root of first and edit": str(root),
        "check frame with that root": frames.encode(frames.Frame(frames.Check(), root)).hex(),
    }


def test_the_documented_vectors_hold():
    section = FORMATS.partition("## Test vectors")[2]
    assert dict(re.findall(r"^\| (.+?) \| `(.+)` \|$", section, re.M)) == vectors()


def line(rest):
    return b'{"key":"%s",%s}' % (KEY.encode(), rest)


def test_unknown_fields_pass_through():
    newer = line(b'"stamp":1,"node":"n", "set":{"mood":[1]},"signed":"x"')
    assert change.parse(newer).line == newer


@pytest.mark.parametrize(
    "bad",
    [
        b"",
        b"[]",
        line(b'"deleted": true'),
        line(b'"deleted":true,"stamp":1'),
        line(b'"stamp":-1,"node":"n","set":{}'),
        line(b'"stamp":1.5,"node":"n","set":{}'),
        line(b'"stamp":1,"node":"n"'),
        line(b'"stamp":1,\n"node":"n","set":{}'),
        line(b'"stamp":1,"node":"n","set":{},"replaces":["zz"]'),
        line(b'"stamp":1,"node":"n","set":{},"later":"\xff"'),
        line(b'"stamp":1,"node":"n","set":{"content":"\\ud800"}'),
        line(b'"stamp":1,"node":"n","set":{"a":' + b"[" * 40 + b"]" * 40 + b"}"),
        b'{"key":"../x","stamp":1,"node":"n","set":{}}',
    ],
)
def test_invalid_lines(bad):
    with pytest.raises(change.InvalidChange):
        change.parse(bad)


def test_brackets_in_text_are_not_nesting():
    text = '[{"\\' * 100
    assert change.write(KEY, 1, "n", {"content": text}).set["content"] == text


def test_a_transport_refuses_local_changes():
    valid, rejected = change.parse_shared([change.tombstone("loc_" + KEY[4:]).line])
    assert (valid, len(rejected)) == ([], 1)
