import pytest

from ygg.daemon.web.sessions import MAX_HELD, TICKET_LIFETIME_S, Locked, Sessions, Visitor


def test_a_ticket_works_once_and_is_no_key():
    sessions, visitor = Sessions(), Visitor(namespace="work")
    ticket = sessions.issue_ticket(visitor)
    with pytest.raises(Locked):
        sessions.of(ticket)
    assert sessions.of(sessions.redeem(ticket)).visitor == visitor
    with pytest.raises(Locked, match="used already"):
        sessions.redeem(ticket)


def test_a_ticket_expires():
    now = 0
    sessions = Sessions(lambda: now)
    ticket = sessions.issue_ticket(Visitor())
    now = TICKET_LIFETIME_S + 1
    with pytest.raises(Locked, match="too old"):
        sessions.redeem(ticket)


def test_the_oldest_key_gives_way():
    sessions = Sessions()
    keys = [sessions.redeem(sessions.issue_ticket(Visitor())) for _ in range(MAX_HELD + 1)]
    assert all(sessions.of(key).visitor == Visitor() for key in keys[1:])
    with pytest.raises(Locked):
        sessions.of(keys[0])
