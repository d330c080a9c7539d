"""Scores the secret guard on model-written notes. Their secrets are made here, at run time.

In a note, «A16» stands for 16 random characters of the alphabet A, and ⏎ for a line end.
"""

import random
import re
import string
import uuid
import zlib
from pathlib import Path

from ygg.domain.secrets import find_secrets

FIXTURES = Path(__file__).parents[1] / "fixtures" / "guard"
SIDES = ("secrets", "harmless")
# Never tune on the last: a third of the notes, chosen by their hash.
PARTS = ("tuning", "held-out")
_ALPHABETS = {
    "A": string.ascii_letters + string.digits,
    "B": string.ascii_letters + string.digits + "+/",
    "D": string.digits,
    "G": "0123456789ABCDEF",
    "H": "0123456789abcdef",
    "L": string.ascii_lowercase + string.digits,
    "P": string.ascii_letters + string.digits + "!#$%&*+-.=?@^_",
    "U": string.ascii_uppercase + string.digits,
}
_WORDS = "amber falcon winter copper mango thunder violet harbor pepper tiger".split()


def filled(template, chance):
    def value(found):
        kind, length = found.groups()
        if kind == "UUID":
            return str(uuid.UUID(int=chance.getrandbits(128), version=4))
        if kind == "W":  # As a person makes one up.
            words = "".join(map(str.title, chance.sample(_WORDS, chance.randint(1, 2))))
            return f"{words}{chance.randint(10, 2030)}{chance.choice(['', '!', '#'])}"
        fixed = {"K": "RSA PRIVATE KEY", "E": "EXAMPLE"}
        return fixed.get(kind) or "".join(chance.choices(_ALPHABETS[kind], k=int(length)))

    return re.sub(r"«([A-Z]+)(\d*)»", value, template).replace("⏎", "\n")


def notes(side, part, draws=5):
    for template in (FIXTURES / f"{side}.txt").read_text("utf-8").splitlines():
        if PARTS[zlib.crc32(template.encode()) % 3 == 0] == part:
            chance = random.Random(template)
            yield from (filled(template, chance) for _ in range(draws))


def is_right(side, note):
    return any(find_secrets(note)) == (side == "secrets")


def share_right(side, part):
    results = [is_right(side, note) for note in notes(side, part)]
    return sum(results) / len(results)
