"""Times as people type them, for `--since` and `--until`. Days are those of the local zone."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from ygg.errors import Refusal

FORMS = "today, yesterday, a weekday, 3d, 2w or a date such as 2026-12-18"
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_AGO = re.compile(r"([0-9]{1,5}) ?([hdw])")
_SECONDS = {"h": 3600, "d": 86400, "w": 7 * 86400}


class Span(NamedTuple):
    """In Unix seconds. `--since` takes its start, and `--until` its end, which it excludes."""

    start: float
    end: float


def span(text: str, now: float) -> Span:
    """A day is meant whole. `3d`, or a date with a time of day, is one moment."""
    typed = " ".join(text.lower().split())
    if ago := _AGO.fullmatch(typed):
        moment = now - int(ago[1]) * _SECONDS[ago[2]]
        return Span(moment, moment)
    with suppress(ValueError, OverflowError, OSError):
        if ":" in typed:
            moment = datetime.fromisoformat(typed.upper()).timestamp()
            return Span(moment, moment)
        day = _day(typed, date.fromtimestamp(now))
        return Span(_midnight(day), _midnight(day + timedelta(1)))
    raise Refusal(f"{text[:40]!r} is not a time. Give {FORMS}")


def _day(typed: str, today: date) -> date:
    """On a Tuesday, `tuesday` is today and `last tuesday` a week ago."""
    if typed in ("today", "yesterday"):
        return today - timedelta(typed == "yesterday")
    name = typed.removeprefix("last ")
    for number, weekday in enumerate(_WEEKDAYS):
        if len(name) >= 3 and weekday.startswith(name):
            return today - timedelta((today.weekday() - number) % 7 or 7 * (name != typed))
    return date.fromisoformat(typed)


def _midnight(day: date) -> float:
    return datetime.combine(day, time()).timestamp()
