"""What the adapters share: one project's keys, through a `Client`."""

from collections.abc import Iterator, Sequence

from ygg.client import Client
from ygg.domain.shapes import Keyed, KeyWrite
from ygg.errors import YggError
from ygg.system.thin_client import MAX_REQUEST_BYTES

# What one transaction takes.
_WRITES_PER_CALL = 500
# JSON may spend twelve bytes on a character, and the call has other parts.
_CHARACTERS_PER_CALL = MAX_REQUEST_BYTES // 13


class Keys:
    def __init__(self, project: str | None, client: Client | None, host: str, type: str) -> None:
        # The folder is read once, so that a program which changes it stays in its project.
        self._client = client or Client(place=Client().place())
        self._project = self._client.place().project if project is None else project
        self._host, self._type = host, type
        if not self._project.strip():
            raise ValueError("the project's name is blank")

    def get(self, key: str) -> Keyed | None:
        return next(iter(self._client.read_keys(key, self._project)), None)

    def under(
        self, folder: str, *, query: str = "", limit: int = 0, with_text: bool = True
    ) -> list[Keyed]:
        return self._client.read_keys(
            folder, self._project, is_folder=True, query=query, limit=limit, with_text=with_text
        )

    def write(self, writes: Sequence[KeyWrite]) -> bool:
        """False if a key was not as expected, and nothing was written.

        Very many take several transactions. If a later one fails, the error says what was done.
        """
        done = 0
        for some in _in_calls(writes):
            try:
                if not self._client.write_keys(some, self._project, self._type, self._host):
                    if not done:
                        return False
                    raise YggError("another writer has changed one of them")
            except YggError as error:
                if not done:
                    raise
                raise YggError(
                    f"the first {done} of {len(writes)} keys were written. Of the rest: {error}"
                ) from None
            done += len(some)
        return True


def _in_calls(writes: Sequence[KeyWrite]) -> Iterator[list[KeyWrite]]:
    some: list[KeyWrite] = []
    room = _CHARACTERS_PER_CALL
    for write in writes:
        size = len(write["key"]) + len(write.get("text", "")) + len(write.get("to", ""))
        if some and (size > room or len(some) == _WRITES_PER_CALL):
            yield some
            some, room = [], _CHARACTERS_PER_CALL
        some.append(write)
        room -= size
    if some:
        yield some
