"""The arguments that narrow a list or a search."""

from typing import Literal

from ygg.domain.jsontype import Json
from ygg.errors import Refusal

_MAX_COUNT = 2**31

Only = Literal["archived", "pinned"]


def check_count(name: str, value: int, lowest: int) -> None:
    if not lowest <= value < _MAX_COUNT:
        raise Refusal(f"{name} must be a whole number from {lowest} up")


def in_state(archived: bool, only: Only | None) -> Json:
    """The conditions of a filter. `archived` includes those, and `only` leaves out all others."""
    return {"archived": None if archived else False} | ({only: True} if only else {})
