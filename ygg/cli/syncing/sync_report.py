"""What `ygg sync` and `ygg status` print about repositories.

With `--json`, a sync gives `received`, `sent`, `deleted`, `conflicts` and `in_sync`, and the same
for each of `repositories`, with its `conflict_ids`, `warnings` and `error`. A dry run's `plan` has
the ids to `receive`, `send`, `delete_here` and `delete_there`. Those leave out chats, which are
counted in `chats` and listed in `chats_plan`.
"""

from ygg.cli import output
from ygg.domain.framing import short_id
from ygg.domain.jsontype import Json
from ygg_sync.space_keys import SHARED

_SHOWN_KEYS = 10
_ONLY_HERE = "The folder has it. Other machines get it once the service has copied the files."
_REKEYED = (
    "It has the new passphrase, which each other machine needs once. "
    "Copies that were made before still open with the old one."
)


def show(result: Json, as_json: bool, *, dry_run: bool) -> None:
    if as_json:
        output.say_json(result)
    for each in result["repositories"]:
        moved = each["received"] or each["sent"] or each["deleted"] or any(each["chats"].values())
        if not as_json and (moved or not each["error"]):
            output.say(_summary(each, dry_run))
        if each["conflicts"] and not as_json:
            output.say(conflicts(each["conflict_ids"], dry_run))
        for warning in each["warnings"]:
            output.note(f"{each['location']}: {warning}")


def _summary(each: Json, dry_run: bool) -> str:
    place = _labelled(each, "encrypted" if each["encrypted"] else "")
    received, sent, deleted = each["received"], each["sent"], each["deleted"]
    chats = each["chats"] if any(each["chats"].values()) else {}
    if dry_run:
        steps = (
            f"  {action.replace('_', ' ')}: {_ids(keys)}"
            for plan in ("plan", "chats_plan")
            for action, keys in each.get(plan, {}).items()
            if keys
        )
        counts = f"{place}: would receive {received}, send {sent}, delete {deleted}"
        if chats:
            counts += "; chats: receive {received}, send {sent}, delete {deleted}".format(**chats)
        return "\n".join([counts, *steps])
    state = "in sync with" if each["in_sync"] else "not in sync with"
    plain = "" if each["encrypted"] else ", and not encrypted"
    is_new_bundle = each["created"] and each["kind"] == "bundle"
    notes = [
        f"This machine has joined the space {each['space']}." if each["joined"] else "",
        f"It is new{plain}: there was no bundle of that name to read." if is_new_bundle else "",
        "It was rebuilt from this machine." if each["repaired"] else "",
        "The deleted text is erased there." if each["erased"] else "",
        _ONLY_HERE if each["kind"] == "synced" and each["in_sync"] and sent else "",
        _REKEYED if each["rekeyed"] else "",
    ]
    counts = f"{state} {place}: received {received}, sent {sent}, deleted {deleted}"
    if chats:
        counts += "; chats: received {received}, sent {sent}, deleted {deleted}".format(**chats)
    return "\n".join([counts, *filter(None, notes)])


def _labelled(each: Json, label: str) -> str:
    space = "" if each["space"] in (None, SHARED) else f"space {each['space']}"
    labels = ", ".join(filter(None, (space, label)))
    return str(each["location"]) + (f" ({labels})" if labels else "")


def conflicts(keys: list[str], dry_run: bool) -> str:
    found = f"{output.count(len(keys), 'conflict')}, from edits on two machines: {_ids(keys)}"
    if dry_run:
        return f"It would bring {found}"
    return f"It brought {found}. `ygg review` shows both texts."


def _ids(keys: list[str]) -> str:
    short = list(dict.fromkeys(map(short_id, keys)))
    more = f" and {len(short) - _SHOWN_KEYS} more" if len(short) > _SHOWN_KEYS else ""
    return " ".join(short[:_SHOWN_KEYS]) + more


def list_all(repositories: list[Json], as_json: bool) -> None:
    if as_json:
        output.say_json(repositories)
    elif not repositories:
        output.note("No repository is remembered. Name one with `ygg sync --repo PATH|URL`.")
    else:
        rows = [
            [
                each["location"],
                "encrypted" if each["encrypted"] else "plain",
                output.when(each["last_sync"]),
                _state(each),
                "automatic" if each["auto"] else "by hand",
                each["space"],
            ]
            for each in repositories
        ]
        output.table(["repository", "kept", "last sync", "state", "synced", "space"], rows)


def standing(each: Json) -> str:
    """One line for `ygg status`."""
    changes, has_unsent = output.count(each["unsent"], "change"), bool(each["unsent"])
    if each["has_unsent_chats"]:
        changes, has_unsent = f"{changes} and chats" if has_unsent else "chats", True
    unsent = f"{changes} unsent"
    if each["reachable"] is False and each["kind"] != "remote":
        state = f"away; {unsent}" if has_unsent else "away"
    elif each["error"]:
        state = f"{unsent}; the last sync failed: {each['error']}"
    elif has_unsent or each["kind"] == "remote":
        state = unsent if has_unsent else "nothing to send"
    else:
        state = _state(each)
    return f"{_labelled(each, 'automatic' if each['auto'] else '')}: {state}"


def _state(each: Json) -> str:
    if each["reachable"] is False:
        return "not reachable"
    if each["in_sync"]:
        return "nothing new here since" if each["kind"] == "remote" else "in sync"
    return str(each["error"] or "needs a sync")
