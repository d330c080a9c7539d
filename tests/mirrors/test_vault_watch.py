from tests.support.machine import eventually
from tests.support.stores import files_holding


def test_two_linked_machines_and_their_vaults(linked, tmp_path):
    laptop, desktop = linked
    near, far = tmp_path / "near" / "notes", tmp_path / "far"
    laptop.client.call("set_vault", folder=str(near))
    desktop.client.call("set_vault", folder=str(far))
    key, doomed = desktop.save("Fire at dawn"), desktop.save("Zebrafish tank")
    (path,) = eventually(lambda: files_holding(near, "Fire at dawn"))

    # Saved by rename, as many editors do.
    temporary = path.with_name(".saving")
    temporary.write_text(path.read_text().replace("dawn", "noon"))
    temporary.replace(path)
    eventually(lambda: files_holding(far, "Fire at noon"))

    moved_in = tmp_path / "ideas"
    moved_in.mkdir()
    (moved_in / "Shelf.md").write_text("Build a shelf")
    idea = moved_in.rename(near / "ideas") / "Shelf.md"
    eventually(lambda: files_holding(far, "Build a shelf"))
    idea.write_text("Build two shelves")
    eventually(lambda: files_holding(far, "Build two shelves"))

    away = near.rename(tmp_path / "away")
    desktop.client.delete(doomed)
    eventually(lambda: laptop.digest() == desktop.digest())
    eventually(lambda: not laptop.client.post("/status")["erasure_pending"])
    away.rename(near)
    eventually(lambda: not files_holding(near, "Zebrafish") + files_holding(far, "Zebrafish"))

    laptop.stop()
    path.write_text(path.read_text().replace("noon", "dusk"))
    laptop.start()
    eventually(lambda: "Fire at dusk" in laptop.texts())
    assert not laptop.client.show(key)["conflict"]
    assert "Fire" not in laptop.log()
