def test_it_starts_reports_and_stops(ygg, tmp_path):
    folder = tmp_path / "notes"
    assert "There is no vault" in ygg("vault").out
    ygg.remember("Fire at dawn")
    assert ygg("vault", "../notes").out == f"1 note in {folder}\n"
    (folder / "Bad.md").write_text("---\ntags: [open\n---\nText")
    assert "Bad.md: its front matter is not valid" in ygg("vault", code=1).err
    assert ygg.json("vault", "--off")["path"] is None
    ygg.remember("Glaze twice")
    assert len(list(folder.rglob("*.md"))) == 2
    ygg("vault", folder / "Bad.md", code=2)


def test_a_persons_own_notes_are_not_taken_unasked(ygg, tmp_path):
    folder = tmp_path / "notes"
    (folder / ".trash").mkdir(parents=True)
    for name in ("Diary.md", "Diary.md~", ".trash/Old.md"):
        (folder / name).write_text("Dear diary")
    refusal = ygg("vault", folder, code=2).err
    assert "1 note that" in refusal
    assert str(folder / "ygg") in refusal
    assert (folder / "Diary.md").read_text() == "Dear diary"
    assert ygg("vault", folder, "--yes").out == f"1 note in {folder}\n"
    assert str(folder) in ygg("reset", "--all", code=2).err
    assert "Stopped" in ygg("vault", "--off").out
    assert "There is no vault" in ygg("vault", "--off").out
    ygg("vault", folder)
