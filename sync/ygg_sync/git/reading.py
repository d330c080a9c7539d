"""Every change that a place holds, with no store to compare it to."""

from collections.abc import Iterator

from ygg_sync.change import Change, id_of, parse_shared
from ygg_sync.digest import bucket_of, fingerprint_of
from ygg_sync.git.commits import Contents, read_contents
from ygg_sync.git.errors import Damaged, Refused
from ygg_sync.git.layout import Encryption, Layout
from ygg_sync.git.limits import check_junk, junk_in
from ygg_sync.git.medium import Medium
from ygg_sync.git.salvage import Wreck
from ygg_sync.git.sync import Keys
from ygg_sync.space_keys import SHARED


def read_changes(medium: Medium, keys: Keys, faults: list[str]) -> Iterator[Change]:
    """What cannot be read is added to `faults`, and whatever lies around it is still yielded."""
    try:
        if not (tip := medium.fetch()):
            return
        contents = read_contents(medium.workspace, tip)
    except Damaged as error:
        faults.append(str(error))
        yield from _salvaged(medium, keys)
        return
    assert contents.marker
    space = contents.marker.space
    layout = _layout(contents.marker.encryption, space, keys)
    unreadable: set[str] = set()
    yield from _listed(medium, layout, space, contents, faults, unreadable)
    if unreadable:
        for lines in Wreck(medium).files(layout, space, unreadable):
            yield from parse_shared(lines, space)[0]


def _listed(
    medium: Medium,
    layout: Layout,
    space: str,
    contents: Contents,
    faults: list[str],
    unreadable: set[str],
) -> Iterator[Change]:
    junk = 0
    for blob, name in {blob: name for name, blob in contents.files.items()}.items():
        if (content := medium.workspace.read(blob)) is None:
            unreadable.add(blob)
        lines = None if content is None else layout.decode(content, name)
        by_id = {id_of(line): line for line in lines or []}
        changes, invalid = parse_shared(by_id.values(), space)
        junk += junk_in(len(content or b""), by_id, invalid)
        check_junk(junk)
        bucket = bucket_of(changes[0].key) if changes else 0
        if invalid or name != layout.name(bucket, fingerprint_of(by_id)):
            faults.append(f"{name} cannot be read, or does not hold what its name says")
        yield from changes


def _salvaged(medium: Medium, keys: Keys) -> Iterator[Change]:
    wreck = Wreck(medium)
    markers = wreck.markers()
    encryption = next((each.encryption for each in markers if each.encryption), None)
    if wreck.is_sealed and not (encryption := encryption or medium.known.encryption):
        raise Refused("it is encrypted, and its marker is lost. Use a machine that synced with it")
    space = markers[0].space if markers else medium.known.space or wreck.space() or SHARED
    for lines in wreck.files(_layout(encryption, space, keys), space, None):
        yield from parse_shared(lines, space)[0]


def _layout(encryption: Encryption | None, space: str, keys: Keys) -> Layout:
    return keys.unlock(encryption, space) if encryption else Layout()
