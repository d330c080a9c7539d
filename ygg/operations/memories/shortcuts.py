"""Names for what people do often, each of which is one other operation."""

import os

from ygg.domain.jsontype import Json
from ygg.domain.shapes import Record
from ygg.operations.table import Operations


def pin(client: Operations, id: str) -> Record:
    return client.edit(id, pinned=True)


def unpin(client: Operations, id: str) -> Record:
    return client.edit(id, pinned=False)


def archive(client: Operations, id: str) -> Record:
    return client.edit(id, archived=True)


def unarchive(client: Operations, id: str) -> Record:
    return client.edit(id, archived=False)


def materialize(client: Operations, id: str, output_dir: str | os.PathLike[str]) -> Json:
    """Write one memory as a Markdown note, and return its `path`."""
    return client.write_note(id, output_dir=os.path.abspath(output_dir))
