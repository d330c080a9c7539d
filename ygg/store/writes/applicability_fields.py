"""The fields that say where a memory applies: its cue, its files, its package and its branch."""

from collections.abc import Iterable, Sequence

from ygg.domain.jsontype import Json
from ygg.domain.memory import FILE, FILES_SEEN_IN, META, PACKAGE, WHEN, Memory
from ygg.errors import Refusal
from ygg.system.places import anchors, git_state
from ygg.system.places.projects import Place

MAX_CUE_CHARACTERS = 1000
FILES_SEEN_AT = f"{FILES_SEEN_IN}.at"
"""In the metadata: the `git_state.viewpoint` from which the files' digests were taken."""


def cue_fields(when: str) -> Json:
    """An empty cue removes it."""
    if len(when) > MAX_CUE_CHARACTERS:
        raise Refusal(f"`when` is longer than {MAX_CUE_CHARACTERS} characters")
    return {META + WHEN: " ".join(when.split()) or None}


def package_fields(package: str) -> Json:
    """The package is a folder from the project's top, and `.` is the whole project."""
    is_whole = package.strip() in ("", ".", "./", "/")
    return {META + PACKAGE: None if is_whole else anchors.given(package, None)[0]}


def file_metadata(paths: Iterable[str], place: Place | None = None) -> Json:
    """As metadata, for an importer. Without a place they are never marked as changed or gone."""
    return {FILE + path: digest for path, digest in _given(paths, place).items()}


def file_fields(
    paths: Sequence[str] | None, text: str | None, place: Place | None, old: Memory | None = None
) -> Json:
    """`place` is set only in the memory's own project. `paths` replaces the files of `old`.

    A new text was written with today's files in view, so it renews their digests.
    """
    before = old.files if old else {}
    files = dict(before) if paths is None else _given(paths, place)
    if place and text is not None:
        if old and paths is None:
            files = _renewed(old, text, place)
        files |= anchors.in_text(text, place)
    if files == before:
        return {}
    if len(files) > anchors.MAX_FILES:
        raise Refusal(f"a memory takes at most {anchors.MAX_FILES} files. Name their folder")
    seen_in = place.root_commit if place and any(files.values()) else ""
    fields = {META + FILE + path: files.get(path) for path in before | files}
    # A file that is missing here keeps its digest, and so the viewpoint that goes with it.
    if not place or all(anchors.digest_at(place.top, path) for path in files if files[path]):
        seen_at = git_state.viewpoint(place) if place and any(files.values()) else ""
        fields[META + FILES_SEEN_AT] = seen_at or None
    return fields | {META + FILES_SEEN_IN: seen_in or None}


def is_checkout_of(memory: Memory, place: Place) -> bool:
    """One project may span several repositories, and a file is missing from all but its own."""
    seen_in = memory.extra.get(FILES_SEEN_IN)
    return not seen_in or (place.is_checkout and place.root_commit in ("", seen_in))


def _given(paths: Iterable[str], place: Place | None) -> dict[str, str]:
    return dict(anchors.given(path, place) for path in paths if path.strip())


def _renewed(old: Memory, text: str, place: Place) -> dict[str, str]:
    """Without the missing files that only the old text named."""
    files = old.files
    if not is_checkout_of(old, place):
        return files
    now = {path: anchors.digest_at(place.top, path) for path in files}
    return {
        path: now[path] or digest
        for path, digest in files.items()
        if now[path] is not None or path in text or path not in old.content
    }
