"""Claude Code: rows of many types, of which `user` and `assistant` are the conversation."""

from collections.abc import Iterable, Iterator

from ygg.importers.record import Row
from ygg.importers.transcripts.turns import Turn, call, is_own, text_in

_NOT_SAID = ("isCompactSummary", "isMeta", "isApiErrorMessage")


def turns(rows: Iterable[Row]) -> Iterator[Turn]:
    own_calls: set[str] = set()
    for row in rows:
        if row.get("type") not in ("user", "assistant") or any(map(row.get, _NOT_SAID)):
            continue
        speaker, time = row["type"].capitalize(), row.get("timestamp")
        content = row.object("message").get("content")
        for part in content if isinstance(content, list) else [content]:
            block = Row(part) if isinstance(part, dict) else Row(type="text", text=part)
            kind = block.get("type")
            if kind == "text":
                yield Turn(speaker, text_in(block), time)
            elif kind == "tool_use":
                tool = block.text("name")
                if is_own(tool, block.get("input")):
                    own_calls.add(block.text("id"))
                yield call(tool, block.get("input"), time)
            elif kind == "tool_result" and block.text("tool_use_id") not in own_calls:
                yield Turn("Result", text_in(block.get("content")), time)
