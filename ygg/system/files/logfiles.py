"""Taking names out of the home's logs. They hold no memory's text, but paths and addresses."""

import re
from collections.abc import Iterable

from ygg.errors import YggError, explain
from ygg.system.home import Home


def drop_lines_naming(home: Home, names: Iterable[str]) -> None:
    """Any other character may stand between a name's words, as in a host's folder for a path."""
    spelled = (re.findall(r"[^\W_]+", name) for name in names)
    either = "|".join(r"[\W_]+".join(words) for words in spelled if words)
    naming = re.compile(rf"(?<![^\W_])(?:{either})(?![^\W_])", re.I)
    try:
        for path in filter(
            lambda each: each.is_file(), home.log.parent.glob("*") if either else ()
        ):
            # In place, since a running daemon keeps appending to the file that it opened.
            with path.open("r+b") as file:
                lines = file.readlines()
                kept = [line for line in lines if not naming.search(line.decode(errors="replace"))]
                if len(kept) < len(lines):
                    file.seek(0)
                    file.writelines(kept)
                    file.truncate()
    except OSError as error:
        raise YggError(f"a log cannot be cleared of the space's names: {explain(error)}") from None
