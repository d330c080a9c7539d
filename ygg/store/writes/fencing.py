"""Recording the person's consents, and putting up fences. See `domain/fences.py`."""

import os
from collections.abc import Iterable, Iterator

from ygg.domain import fences
from ygg.domain.fences import CONSENT, Secret, token_of
from ygg.domain.jsontype import Json
from ygg.domain.space_rules import FOLDER_RULE, REMOTE_RULE
from ygg.store.context import Context
from ygg.store.log import lineage
from ygg.store.placing import directory, spaces
from ygg.store.placing.projects import Projects
from ygg.store.transaction import Transaction
from ygg.system.places.projects import Place
from ygg_sync.space_keys import SHARED, is_named

# A fence that stands for no claim in a named space: the project became local.
_NO_TOKEN = ""


def consent(context: Context, transaction: Transaction, space: str, items: Iterable[str]) -> None:
    if is_named(space):
        tokens = {token_of(space, item) for item in items} - directory.of(transaction.db).consents
        _write(context, transaction, {CONSENT + token: True for token in tokens})


def follow(context: Context, _deleted: list[str] | None = None) -> None:
    """Put up the fences that are missing, and take down those of rules that were dropped."""
    with context.store.read() as db:
        projects = Projects(db)
    known = projects.directory
    standing = {(fence.token, fence.kind) for fence in known.fences}
    fields: Json = {}
    for space, item in known.items:
        token = token_of(space, item)
        if space in known.trusted and token not in known.consents:
            fields[CONSENT + token] = True
        # A project needs fences of more kinds once it has a repository, or its rule is dropped.
        secrets = _secrets(projects, space, item)
        if missing := [each for each in secrets if (token, each.kind) not in standing]:
            fields |= _fields(projects, missing, token, fields)
    dropped = {token_of(id, rule) for id, each in known.recorded.items() for rule in each.dropped}
    fields |= {fence.field: False for fence in known.fences if fence.token in dropped}
    if fields or known.trusted:
        with context.store.write() as transaction:
            _write(context, transaction, fields)
            spaces.set_trusted(transaction.db, known.trusted, is_trusted=False)


def before_move(context: Context, project: str, target: str) -> None:
    """So that no machine erases the project, and then shares its next memory."""
    with context.store.read() as db:
        projects, space = context.projects(db), spaces.find(db, target)
    if space == SHARED:
        return
    name = projects.resolve(project)
    token = token_of(space, fences.claim_of(name)) if is_named(space) else _NO_TOKEN
    secrets = fences.of_project(name, projects.traces_of(name), is_under_rule=False)
    if fields := _fields(projects, secrets, token, {}):
        with context.store.write() as transaction:
            _write(context, transaction, fields)


def _secrets(projects: Projects, space: str, item: str) -> Iterator[Secret]:
    if item.startswith(REMOTE_RULE):
        yield fences.of_remote_rule(item.removeprefix(REMOTE_RULE))
    elif item.startswith(FOLDER_RULE):
        yield fences.of_folder_rule(item.removeprefix(FOLDER_RULE))
    elif item.startswith(fences.CLAIM) and projects.directory.has_consent(space, item):
        name = item.removeprefix(fences.CLAIM)
        traces = projects.traces_of(name)
        is_under_rule = projects.spaces[space].takes(Place(remotes=tuple(traces.remotes)))
        yield from fences.of_project(name, traces, is_under_rule=is_under_rule)


def _fields(projects: Projects, secrets: Iterable[Secret], token: str, planned: Json) -> Json:
    """Slow, so never within a transaction. One salt lets a machine test all fences at once."""
    standing = [*projects.directory.fences, *fences.fences_in(planned)]
    salt = min((fence.salt for fence in standing), default=os.urandom(8).hex())
    built = (fences.build(secret, token, salt) for secret in secrets)
    return {fence.field: True for fence in built if fence not in standing}


def _write(context: Context, transaction: Transaction, fields: Json) -> None:
    if fields:
        context.set_fields(transaction, lineage.current(transaction.db, fences.FIRST_KEY), fields)
