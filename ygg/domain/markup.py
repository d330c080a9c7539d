"""What notes in a vault and imported notes have in common: tags, code fences and git's marks."""

import re

FENCE = r"^[ \t>]*+(?P<fence>`{3,}+(?!.*`)|~{3,}+)(?s:.*?)(?:^[ \t>]*+(?P=fence)[`~]*+[ \t]*$|\Z)"
FENCED = re.compile(FENCE, re.M)
# `=======` is left out, since it also underlines headings.
_CONFLICT_MARK = re.compile(r"^(?:<{7,}|\|{7,}|>{7,})(?: .*)?$", re.M)
_NEXT_TAG = re.compile(r"#(?=[^\s#])")


def tags_in(entry: str) -> list[str]:
    """`#a#b` and `#a #b` are two tags, and `c#` is one."""
    words = re.split(r"\s+(?=#)", entry.strip())
    tags = (tag for word in words for tag in (_NEXT_TAG.split(word) if word[:1] == "#" else [word]))
    return [tag.strip() for tag in tags if tag.strip("# ")]


def count_conflict_marks(text: str) -> int:
    return len(_CONFLICT_MARK.findall(text))


def has_conflict(text: str) -> bool:
    """Whether git left a conflict in it. One in a code fence is taken for an example."""
    marks = _CONFLICT_MARK.findall(FENCED.sub("", text)) if "<<<<<<<" in text else []
    return {"<", ">"} <= {mark[0] for mark in marks}
