"""The detached process that sends saves to the automatic repositories.

A save starts it where no daemon runs. So does a hook at the end of a turn or a conversation.
"""

import time

from ygg.client import Client
from ygg.git_sync import status, visit
from ygg.git_sync.admission import ThisMachine
from ygg.git_sync.records import GitHome, Records
from ygg.operations.hooks.unsent import unsent
from ygg.store.context import Context
from ygg.store.log.replica import StoreHoldings
from ygg.system import save_marks
from ygg.system.background_jobs import Errands, failure
from ygg.system.places.projects import Place
from ygg_sync import logins


def main() -> None:
    client = Client(place=Place())
    errands = Errands(client.home, save_marks.ERRAND)
    for request in errands.requests():
        try:
            with client.in_process() as context:
                _send(context, errands, is_urgent=bool(request.get("is_urgent")))
        except Exception as error:
            errands.log(failure(error))


def _send(context: Context, errands: Errands, *, is_urgent: bool) -> None:
    home, held, due = context.home, StoreHoldings(context.store), []
    with GitHome(home).turn():  # A sync that is running may leave nothing to send.
        records = Records(home, context.settings).all
    for record in (each for each in records if each.auto):
        state, is_remote = status.state_of(record, held), record.kind == "remote"
        since_s = abs(time.time() - record.tried_at)
        is_resting = record.is_login_refused and since_s < logins.REST_S
        if is_resting or not (status.lacks_any(state) and (is_remote or state["reachable"])):
            continue
        if is_remote and not is_urgent and since_s < logins.GAP_S:
            errands.leave(save_marks.SOON, {}, logins.GAP_S - since_s)
        else:
            due.append(record.address)
    if due:
        visit.sync(ThisMachine(home, context.settings, lambda: held), visit.Request(unattended=due))
    mark = save_marks.latest(home)
    if not (home.has_peer_list() or unsent(context)["places"]):
        save_marks.note_sent(home, mark)


if __name__ == "__main__":
    main()
