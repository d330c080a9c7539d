"""Findings, and the checks that every index must pass."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ygg.domain.jsontype import Json
from ygg.loadout import model, names
from ygg.loadout.model import DOMAIN, MAX_SUMMARY, TIERS, Entry


class Issue(NamedTuple):
    severity: str
    code: str
    message: str
    where: Json
    """Any of hint, entryId, file and line."""

    def as_json(self) -> Json:
        return {"severity": self.severity, "code": self.code, "message": self.message, **self.where}


def error(code: str, message: str, **where: Any) -> Issue:
    return Issue("error", code, message, where)


def warning(code: str, message: str, **where: Any) -> Issue:
    return Issue("warning", code, message, where)


def errors_in(issues: Sequence[Issue]) -> list[Issue]:
    return [issue for issue in issues if issue.severity == "error"]


def verdict(issues: Sequence[Issue]) -> Json:
    errors = len(errors_in(issues))
    return {
        "valid": not errors,
        "errors": errors,
        "warnings": len(issues) - errors,
        "issues": [issue.as_json() for issue in issues],
    }


def of_index(index: object) -> list[Issue]:
    if not isinstance(index, dict):
        return [error("INVALID_INDEX", "an index is a JSON object, and this is not one")]
    issues = []
    if not index.get("version"):
        issues.append(error("MISSING_VERSION", f'"version" is absent; use "{model.VERSION}"'))
    if not index.get("generated"):
        issues.append(warning("MISSING_GENERATED", '"generated" does not say when it was built'))
    if not isinstance(index.get("entries"), list):
        return [*issues, error("INVALID_INDEX", '"entries" must be a list')]
    seen: set[str] = set()
    for position, raw in enumerate(index["entries"], 1):
        entry_id = model.text_or_blank(raw.get("id")) if isinstance(raw, dict) else ""
        if not entry_id:
            hint = 'Give it an "id" such as "release-steps"'
            issues.append(error("MISSING_ID", f"entry number {position} has no id", hint=hint))
            continue
        issues += about([*of_repeated_id(entry_id, seen), *_of_entry(entry_id, raw)], entry_id)
    budget = index.get("budget")
    for name, value in budget.items() if isinstance(budget, dict) else ():
        if model.is_number(value) and value < 0:
            issues.append(warning("NEGATIVE_BUDGET", f"the budget's {name} is below zero"))
    return issues


def about(issues: Iterable[Issue], entry_id: str, **where: str) -> list[Issue]:
    return [each._replace(where=each.where | {"entryId": entry_id} | where) for each in issues]


def of_repeated_id(entry_id: str, seen: set[str]) -> Iterator[Issue]:
    if entry_id in seen:
        yield error("DUPLICATE_ID", f"{entry_id} is the id of several entries")
    seen.add(entry_id)


def _of_entry(entry_id: str, raw: Json) -> Iterator[Issue]:
    if not names.is_kebab_case(entry_id):
        yield warning("BAD_ID_FORMAT", f"{entry_id} should be lower-case words joined by hyphens")
    if not model.text_or_blank(raw.get("path")):
        hint = 'Set "path" to the file that it stands for'
        yield error("MISSING_PATH", f"{entry_id} leads to no file", hint=hint)
    if raw.get("priority") not in TIERS:
        message = f"{entry_id} must be core, domain or manual, not {raw.get('priority')!r}"
        yield error("INVALID_PRIORITY", message)
    yield from of_routing_fields(entry_id, raw)
    tokens: Any = raw.get("tokens_est")
    if not model.is_number(tokens) or tokens < 0:
        message = f"{entry_id} needs a tokens_est of 0 or more, not {tokens!r}"
        yield warning("BAD_TOKEN_EST", message)


def of_routing_fields(entry_id: str, raw: Json) -> Iterator[Issue]:
    summary = model.text_or_blank(raw.get("summary"))
    if not summary.strip():
        yield error("MISSING_SUMMARY", f"{entry_id} needs a summary")
    elif len(summary) > MAX_SUMMARY:
        message = f"the summary of {entry_id} has {len(summary)} characters; {MAX_SUMMARY} fit"
        yield warning("LONG_SUMMARY", message)
    if raw.get("priority") == DOMAIN and not model.texts(raw.get("keywords")):
        hint = "List some under `keywords:` in its front matter, or make it core or manual"
        message = f"{entry_id} loads on a match, but has no keywords"
        yield error("EMPTY_KEYWORDS", message, hint=hint)


def overlaps(entries: Sequence[Entry]) -> list[Json]:
    holders = defaultdict(list)
    for entry in entries:
        for keyword in dict.fromkeys(map(str.lower, entry.keywords)):
            holders[keyword].append(entry.id)
    shared = sorted(holders.items(), key=lambda pair: -len(pair[1]))
    return [{"keyword": keyword, "entries": ids} for keyword, ids in shared if len(ids) > 1]
