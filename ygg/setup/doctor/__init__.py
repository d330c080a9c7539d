"""Checks that really try each part, and say how to mend what fails. `examine` runs them all."""

from typing import Literal, NamedTuple


class Diagnosis(NamedTuple):
    name: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    fix: str | None


def ok(name: str, detail: str) -> Diagnosis:
    return Diagnosis(name, "ok", detail, None)


def warning(name: str, detail: str, fix: str) -> Diagnosis:
    """ygg works, but not as well as it could, or a part is away."""
    return Diagnosis(name, "warning", detail, fix)


def failed(name: str, detail: str, fix: str) -> Diagnosis:
    return Diagnosis(name, "failed", detail, fix)


def from_error(name: str, error: Exception | str, fix: str) -> Diagnosis:
    """ygg's errors name the cause, then the next step. `fix` is for one that names none."""
    cause, _, step = str(error).partition(". ")
    return failed(name, cause, step or fix)
