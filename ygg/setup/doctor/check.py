"""The result of one check."""

from typing import Literal, NamedTuple


class Check(NamedTuple):
    name: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    fix: str | None


def ok(name: str, detail: str) -> Check:
    return Check(name, "ok", detail, None)


def warning(name: str, detail: str, fix: str) -> Check:
    """ygg works, but not as well as it could, or a part is away."""
    return Check(name, "warning", detail, fix)


def failed(name: str, detail: str, fix: str) -> Check:
    return Check(name, "failed", detail, fix)


def from_error(name: str, error: Exception, fix: str) -> Check:
    """ygg's errors name the cause, then the next step. `fix` is for one that names none."""
    cause, _, step = str(error).partition(". ")
    return failed(name, cause, step or fix)
