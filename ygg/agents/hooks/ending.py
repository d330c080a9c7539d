"""Waiting, when a conversation ends, until its saves have been sent, or saying which have not.

A turn that saved a memory waits too: it may be the last, and hosts give its hook more time and
show more of what that says. The sending itself is another process's, and outlasts the hook.
"""

import json
import shlex
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from ygg.agents.hooks import chats, follow, handover
from ygg.agents.hooks.events import Event
from ygg.domain.jsontype import Json
from ygg.errors import YggError
from ygg.system import save_marks
from ygg.system.background_jobs import Errands
from ygg.system.home import Home
from ygg.system.places.projects import Place
from ygg.system.text import one_line
from ygg.system.thin_client import Invocation

if TYPE_CHECKING:
    from ygg.client import Client

_CHECK_S = 0.05
_SYNC, _LINK = "Run `ygg sync`", "Run `ygg link --sync`"


class Ending:
    def __init__(self, invocation: Invocation) -> None:
        self._event, self._home = Event(invocation), Home()
        self._errands = Errands(self._home, save_marks.ERRAND)
        self._has_peers = self._home.has_peer_list()
        self._hurried = b""
        is_on = not self._event.is_off(self._home)
        has_new_memory = is_on and save_marks.take_new_memory(self._home)
        self._is_due = has_new_memory or (is_on and self._event.ends_conversation)
        self.unsent: list[str] = []
        """True at every moment, since the hook's time can run out at any."""
        if self._is_due and not save_marks.is_all_sent(self._home):
            self._hurry()

    def wait(self) -> None:
        """Returns once nothing is unsent, or nothing more is being tried."""
        if not self._is_due or (not self._unwritten() and save_marks.is_all_sent(self._home)):
            self.unsent = []
            return
        self._hurry()
        from ygg.client import Client

        while self._look(Client(place=Place())):
            time.sleep(_CHECK_S)

    def report(self) -> tuple[str, str]:
        """For standard error, and the reply for the host."""
        if not (text := " ".join(f"{one_line(each)}." for each in self.unsent)):
            return "", ""
        with suppress(OSError):
            self._errands.log(text)
        takes_message = self._event.dialect.reply in ("nested", "both")
        return text, json.dumps({"systemMessage": f"ygg: {text}"}) + "\n" if takes_message else ""

    def _hurry(self) -> bytes:
        """Has the latest save sent at once, and returns its mark."""
        mark, is_automatic = save_marks.latest(self._home), self._home.auto_sync_flag.exists()
        if mark != self._hurried:
            self._hurried = mark
            advice = _LINK if self._has_peers and not is_automatic else _SYNC
            self.unsent = self.unsent or [f"The latest saves may not have been sent. {advice}"]
            if is_automatic and not save_marks.is_all_sent(self._home):
                with suppress(OSError, YggError):  # A read-only home can still say what is unsent.
                    self._errands.withdraw(save_marks.SOON)
                    self._errands.leave(save_marks.NOW, {"is_urgent": True})
        return mark

    def _unwritten(self) -> list[str]:
        """What a detached process has yet to store of a conversation that has ended."""
        session, path = self._event.session, handover.transcript_of(self._event)
        jobs = {
            "hand-over": (handover.ERRAND, session or path),
            "agent's own memory": (follow.ERRAND, self._event.folder),
            "chat": (chats.ERRAND, path or session),
        }
        return [
            name
            for name, (errand, subject) in jobs.items()
            if self._event.ends_conversation and Errands(self._home, errand).is_waiting(subject)
        ]

    def _look(self, client: "Client") -> bool:
        """Updates `unsent`. Returns whether any of it is under way."""
        from ygg.client.client import GLANCE

        # In this order, so that work which ends during the look is not missed.
        unwritten, mark = self._unwritten(), self._hurry()
        is_sending = self._errands.is_waiting(save_marks.NOW)
        found = client.call_as(GLANCE, "unsent", {})
        peers = self._peers(client)
        behind = [each for each in peers or () if each["connected"] and not each["in_sync"]]
        has_others = found["has_places"] or any(each["connected"] for each in peers or ())
        unwritten = [e for e in unwritten if has_others and (e != "chat" or found["sends_chats"])]
        advice = _SYNC if found["has_places"] else _LINK
        unsent = [
            f"The {name} is not stored yet, so it is not sent. {advice}" for name in unwritten
        ]
        unsent += map(_lacking, found["places"])
        # A machine that is off is no news, unless nothing else has taken the saves.
        away = [] if has_others else [each for each in peers or () if each["pending"]]
        named = behind + (away if self._event.ends_conversation else [])
        unsent += [f"Not sent to {e['name']}: {_changes(e['pending'])}. {_LINK}" for e in named]
        is_unknown = peers is None and not has_others
        if is_unknown and self._event.ends_conversation:
            unsent.append(f"No daemon answers, so linked machines may lack the saves. {_LINK}")
        self.unsent = unsent
        if not (unsent or away or is_unknown):
            save_marks.note_sent(self._home, mark)
        is_pushing = any(not each["error"] for each in behind)
        return bool(unwritten or is_pushing or (found["places"] and is_sending))

    def _peers(self, client: "Client") -> list[Json] | None:
        """None if there is no daemon to ask."""
        with suppress(YggError):
            return client.post("/sync/standing", start=False)["peers"] if self._has_peers else []
        return None


def _lacking(place: Json) -> str:
    what = [_changes(place["unsent"])] * bool(place["unsent"]) + ["chats"] * place[
        "has_unsent_chats"
    ]
    is_away = place["kind"] != "remote" and not place["reachable"]
    cause = "it is away" if is_away else place["error"]
    option = "--bundle" if place["kind"] == "bundle" else ""
    advice = f"Run `ygg sync {option} {shlex.quote(place['location'])}`" if option else _SYNC
    if not place["auto"]:
        export = f"ygg export --space {shlex.quote(place['space'])} --unsent --out FILE"
        advice += f", or with no right to push, `{export}`"
    why = f" ({cause})" if cause else ""
    return f"Not sent to {place['location']}: {' and '.join(what)}{why}. {advice}"


def _changes(count: int) -> str:
    return "1 change" if count == 1 else f"{count or 'some'} changes"
