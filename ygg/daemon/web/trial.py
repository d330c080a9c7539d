"""What an agent would be given. The hook's own code answers a made-up start and first prompt."""

import json
import math
import os

from ygg.agents.hooks.events import Event
from ygg.agents.hooks.respond import respond
from ygg.agents.hosts import PROMPT, START
from ygg.daemon.web.caller import Caller, InnerClient
from ygg.domain.framing import estimate_tokens
from ygg.domain.jsontype import Json
from ygg.system.places.projects import Place
from ygg.system.thin_client import Invocation

_LOADOUT_SWITCH = "AI_LOADOUT_HOOK"


def conversation(caller: Caller, client: InnerClient, project: str, prompt: str) -> Json:
    """With no session id, a hook records nothing. Only the visitor's project has a known folder."""
    visitor = caller.visitor
    own = visitor.place if project == visitor.project else None
    folder = own.folder if own else os.path.abspath(os.sep)
    is_off = visitor.environ.get(_LOADOUT_SWITCH, "").strip().lower() == "off"
    environ = visitor.environ | {_LOADOUT_SWITCH: "off" if is_off else "test"}
    answers: list[Json] = []

    def ask(operation: str, arguments: Json, place: Place) -> Json:
        place = place if own else Place(project)
        shown = [id for answer in answers for id in answer["ids"]]
        trial = arguments | {"project": place.project, "shown": shown, "is_trial": True}
        answers.append(client.wait_for(caller.run_at(place, operation, trial)))
        return answers[-1]

    def hook(kind: str) -> Json:
        asked, payload = len(answers), json.dumps({"prompt": prompt}).encode()
        event = Event(Invocation(math.inf, folder, [kind], environ, payload))
        reply = respond(event, client.home, ask)
        text = json.loads(reply)["hookSpecificOutput"]["additionalContext"] if reply else ""
        ids = [id for answer in answers[asked:] for id in answer["ids"]]
        return {"text": text, "tokens": estimate_tokens(text), "ids": ids}

    opening, added = hook(START), hook(PROMPT)
    return {"brief": answers[0]["brief"] | opening, "added": added, "has_folder": bool(own)}
