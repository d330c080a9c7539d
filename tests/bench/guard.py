"""How often the secret guard is right: python -m tests.bench.guard [FOLDER]

FOLDER holds JSON Lines of public texts, under `content` or `query`, to count refusals in.
"""

import json
import sys
import time
from pathlib import Path

from tests.support import guarding
from ygg.domain.secrets import find_secrets


def public_texts(folder):
    for path in sorted(Path(folder).rglob("*.jsonl")):
        for row in map(json.loads, path.read_bytes().splitlines()):
            yield row.get("content") or row["query"]


if __name__ == "__main__":
    for part in guarding.PARTS:
        for side in guarding.SIDES:
            count = len(list(guarding.notes(side, part, 1)))
            print(f"{part:<9} {side:<9} {count:>4} notes  {guarding.share_right(side, part):.3f}")
    for folder in sys.argv[1:]:
        texts, start = list(public_texts(folder)), time.process_time()
        refused = sum(any(find_secrets(text)) for text in texts)
        each = (time.process_time() - start) / len(texts) * 1e6
        print(f"refused {refused} of {len(texts)} public texts, in {each:.0f} µs of CPU each")
