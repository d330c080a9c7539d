import pytest

from ygg.errors import Refusal
from ygg.system.files import textfiles

TEXT = "Café – first\nsecond\n"
PROSE = {
    "cp1250": "Zażółć gęślą jaźń. To jest notatka o wdrożeniu usługi.",
    "cp1251": "Привет, это заметка о сборке проекта.",
    "koi8-r": "Привет, это заметка о сборке проекта.",
    "cp1252": "Le café moulu éloigne les limaces, d’après Jörg.",
    "cp1253": "Καλημέρα, αυτή είναι μια σημείωση για το έργο.",
    "cp1254": "Dağıtımdan önce bütün testleri çalıştır.",
    "cp932": "デプロイの前にテストを実行する。",
    "gbk": "部署之前先运行所有的测试。",
    "cp949": "배포 전에 테스트를 실행하세요.",
}


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
)
def test_every_form_of_unicode_reads_alike(encoding, end):
    content = TEXT.replace("\n", end).encode(encoding)
    assert textfiles.decode(content) == textfiles.decode_prose(content) == TEXT


@pytest.mark.parametrize("page", PROSE)
def test_prose_is_read_in_its_code_page(page):
    assert textfiles.decode_prose(PROSE[page].encode(page)) == PROSE[page]


@pytest.mark.parametrize("text", sorted(set(PROSE.values())))
@pytest.mark.parametrize("stray", [b"\xff", b"\x92 x", "語".encode()[:-1]])
def test_a_stray_byte_spoils_only_itself_and_its_line_is_named(text, stray):
    decoded = textfiles.decode_prose(f"{text}\n".encode() + stray)
    assert decoded.startswith(f"{text}\n")
    with pytest.raises(Refusal, match="line 2 of it is not valid UTF-8"):
        textfiles.checked(decoded)


@pytest.mark.parametrize("text", ["GIF89a starts a GIF", "---\n" + "a\0" * 300, "\x1b$B é"])
def test_utf8_is_never_taken_for_something_else(text):
    assert textfiles.decode_prose(text.encode()) == text


def test_data_in_a_code_page_is_refused_by_name(tmp_path):
    (tmp_path / "config.json").write_bytes('{\n"a": "Привет"}'.encode("cp1251"))
    with pytest.raises(Refusal, match=r"line 2 of .*config\.json is not valid UTF-8"):
        textfiles.read_text(tmp_path / "config.json")
