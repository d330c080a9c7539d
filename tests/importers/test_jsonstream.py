import gzip
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ygg.importers import jsonstream
from ygg.importers.report import Report

TEXT = st.text('a"\\{}[],:\n\u2028é🌙', max_size=30)
ROWS = st.lists(st.fixed_dictionaries({"id": st.integers(0, 9), "content": TEXT}), max_size=12)
LAYOUTS = {
    "lines": lambda rows: "\r\n".join(json.dumps(row, ensure_ascii=False) for row in rows),
    "glued": lambda rows: "".join(map(json.dumps, rows)),
    "array": lambda rows: json.dumps(rows, indent=1),
    "wrapped": lambda rows: json.dumps({"v": {"items": [1]}, "items": rows, "more": None}),
}


def buffered(text):
    return io.BufferedReader(io.BytesIO(text.encode(errors="surrogateescape")))


def read(content, sections=("items", "more")):
    report = Report()
    file = buffered(content) if isinstance(content, str) else content
    found = list(jsonstream.RowReader(file, "f", report, sections))
    return [row for row, _ in found], [each["line"] for each in report.skipped]


@pytest.fixture
def small_steps(monkeypatch):
    monkeypatch.setattr(jsonstream, "_STEP_CHARACTERS", 64)


@given(ROWS, st.sampled_from(sorted(LAYOUTS)))
def test_every_layout_reads_the_same_across_buffer_ends(small_steps, rows, layout):
    assert read(LAYOUTS[layout](rows)) == (rows, [])


@given(ROWS, st.sampled_from(["array", "wrapped"]), st.data())
def test_a_cut_file_gives_its_whole_records_and_says_so(rows, layout, data):
    text = LAYOUTS[layout](rows)
    found, named = read(text[: data.draw(st.integers(1, len(text) - 1))])
    assert found == rows[: len(found)]
    assert named


@pytest.mark.parametrize("joint", [",", ",\n"])
def test_a_bad_element_costs_only_itself_and_keeps_sections_apart(joint):
    good, bad = '{"n": 1}', '{"n": oops}'
    text = f'{{"items": [{joint.join([good, bad, "7", good, bad])}], "more": [{good},]}}'
    report = Report()
    found = jsonstream.RowReader(buffered(text), "f", report, ("items", "more"))
    assert [place["table"] for _, place in found] == ["items", "items", "more"]
    assert report.unreadable == 2


def test_lines_that_would_exhaust_the_reader_are_named(monkeypatch, small_steps):
    monkeypatch.setattr(jsonstream, "_MAX_RECORD_CHARACTERS", 200_000)
    lines = ['{"a": "%s"}' % ("x" * 500_000), '{"a":' + "[" * 100_000, "[note]", '{"n": 1}']
    assert read("\n".join(lines)) == ([{"n": 1}], [1, 2, 3])


def test_a_record_with_a_list_named_like_a_section_is_a_record():
    assert read('{"name": "a", "items": []}')[0] == [{"name": "a", "items": []}]


def test_cut_compression_is_named():
    packed = gzip.compress("".join(f'{{"n": {n}}}\n' for n in range(9000)).encode())
    found, named = read(gzip.open(io.BytesIO(packed[:-4])))  # noqa: SIM115
    assert len(found) > 1000
    assert named


@pytest.mark.parametrize("form", ["{}\n{}\n{}\n", '{{"items": [{},\n{},\n{}]}}'])
def test_a_record_with_a_stray_byte_is_named_and_costs_only_itself(form):
    bad = '{"a": "Привет \udcff", "inner": [0, {"b": 1}]}'
    assert read(form.format('{"a": "é"}', bad, '{"a": "\ufffd"}')) == (
        [{"a": "é"}, {"a": "\ufffd"}],
        [2],
    )


@pytest.mark.parametrize("ending", ["", "\n", '\n{"id": 2}'])
@pytest.mark.parametrize("record", ['{"id": 1,}', '{"id": 1, }', '{"tags": ["a",]}'])
def test_a_trailing_comma_is_named(record, ending):
    list(jsonstream.RowReader(buffered(record + ending), "f", report := Report()))
    assert report.first_reason() == "it is not valid JSON: it has a trailing comma"


@pytest.mark.parametrize("record", ['{"id": 1,', '{"content": "a,}'])
def test_a_cut_after_a_comma_is_still_a_cut(record):
    list(jsonstream.RowReader(buffered(record), "f", report := Report()))
    assert report.first_reason() == jsonstream.CUT_SHORT
