"""Claude Code: rows of many types, of which `user` and `assistant` are the conversation."""

from collections.abc import Iterable, Iterator

from ygg.importers.record import Row
from ygg.importers.transcripts.turns import Step, Turn, call, is_own, text_in

_NOT_SAID = ("isCompactSummary", "isMeta", "isApiErrorMessage")


def turns(rows: Iterable[Row]) -> Iterator[Turn]:
    own_calls: set[str] = set()
    under_way: dict[str, Step] = {}
    for row in rows:
        if row.get("type") not in ("user", "assistant") or any(map(row.get, _NOT_SAID)):
            continue
        speaker, time = row["type"].capitalize(), row.get("timestamp")
        folder = row.text("cwd")
        content = row.object("message").get("content")
        for part in content if isinstance(content, list) else [content]:
            block = Row(part) if isinstance(part, dict) else Row(type="text", text=part)
            kind = block.get("type")
            if kind == "text":
                yield Turn(speaker, text_in(block), time, folder=folder)
            elif kind == "tool_use":
                tool = block.text("name")
                if is_own(tool, block.get("input")):
                    own_calls.add(block.text("id"))
                else:
                    under_way[block.text("id")] = Step(tool, block.get("input"))
                yield call(tool, block.get("input"), time)._replace(folder=folder)
            elif kind == "tool_result" and block.text("tool_use_id") not in own_calls:
                step = under_way.pop(block.text("tool_use_id"), None)
                yield _result(block, step, time)._replace(folder=folder)


def _result(block: Row, step: Step | None, time: object) -> Turn:
    text = text_in(block.get("content"))
    if step and block.get("is_error"):
        step = step._replace(has_failed=True) if text.startswith("Exit code ") else None
    return Turn("Result", text, time, (step,) if step else ())
