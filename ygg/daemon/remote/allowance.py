"""How many requests a caller may make in a minute."""

import time
from collections import Counter

PERIOD_S = 60


class Allowance:
    def __init__(self, each: int, in_all: int | None = None) -> None:
        self._each, self._in_all = each, in_all
        self._spent: Counter[str] = Counter()
        self._since = time.monotonic()

    def take(self, caller: str) -> bool:
        """A request that is turned away is not counted, so it uses up nobody else's share."""
        if time.monotonic() - self._since >= PERIOD_S:
            self._spent, self._since = Counter(), time.monotonic()
        if self._spent[caller] >= self._each or self._spent.total() == self._in_all:
            return False
        self._spent[caller] += 1
        return True
