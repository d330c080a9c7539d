import pytest

from ygg.system import textfiles

TEXT = "Café – first\nsecond\n"


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_every_way_of_saving_reads_alike(encoding, end):
    assert textfiles.decode(TEXT.replace("\n", end).encode(encoding)) == TEXT


def test_a_character_cut_in_half_spoils_only_itself():
    assert textfiles.decode("日本語".encode()[:-1]) == "日本\ufffd"
