"""Making, listing and revoking named tokens."""

import re
import secrets

from ygg.domain import limits
from ygg.domain.grant import Grant
from ygg.domain.shapes import ListedToken, NewToken
from ygg.errors import NotFound, Refusal
from ygg.store import tokens
from ygg.store.context import Context, why_lapsed
from ygg.store.placing import spaces
from ygg.store.tokens import Token
from ygg.store.writes.claiming import space_for_new
from ygg.system.text import digest_of, one_line
from ygg_sync.space_keys import LOCAL, SHARED

_NAME = re.compile(r"\w[\w.@-]{0,63}")
# Every request reads them all.
_MOST_TOKENS = 200


def new_token(
    context: Context,
    name: str,
    space: str | None = None,
    project: str | None = None,
    read_only: bool = False,
    chats: bool = False,
) -> NewToken:
    """A token for MCP alone. Only its hash is kept, so it cannot be shown again."""
    grant, secret = _grant(context, space, project, read_only, chats), tokens.new_secret()
    _add(context, Token(secrets.token_hex(16), name, grant, context.clock(), digest_of(secret)))
    return {"name": name, "token": secret}


def list_tokens(context: Context) -> list[ListedToken]:
    """Oldest first."""
    return [_listed(context, token) for token in tokens.read(context.home)]


def revoke_token(context: Context, name: str) -> ListedToken:
    """It holds for the next call, also on a connection that is open."""
    with tokens.changing(context.home) as held:
        if not (token := _named(held, name)):
            raise NotFound("there is no token of that name. `ygg token list` shows them")
        held.remove(token)
    return _listed(context, token)


def _named(held: list[Token], name: str) -> Token | None:
    return next((token for token in held if token.name.casefold() == name.casefold()), None)


def _add(context: Context, token: Token) -> None:
    if not _NAME.fullmatch(token.name):
        raise Refusal("a token's name is one word of at most 64 letters, digits and . @ _ -")
    with tokens.changing(context.home) as held:
        if _named(held, token.name):
            raise Refusal(f"there is a token {token.name} already. Revoke it, or give another name")
        if len(held) >= _MOST_TOKENS:
            raise Refusal(f"a machine takes at most {_MOST_TOKENS} tokens. Revoke one first")
        held.append(token)


def _grant(
    context: Context, space: str | None, project: str | None, read_only: bool, chats: bool
) -> Grant:
    if any(each is not None and not each.strip() for each in (space, project)):
        raise Refusal("the space or project is empty. Name one, or leave the option out")
    name, family = "", []
    with context.store.write() as transaction:
        projects = context.projects(transaction.db)
        opened = [] if space is None else [spaces.find(transaction.db, space)]
        if project is not None:
            limits.check_fields({"project": project})
            name = projects.resolve(project.strip())
            # The token stands in no folder, so a space that takes it by a rule claims it now.
            own = [space_for_new(context, transaction, projects, name)]
            if projects.is_local(name):  # It may have memories from before.
                own += projects.named_spaces(name) or [SHARED]
            if not set(opened) <= set(own):
                raise Refusal(
                    f"{one_line(name)} is not in that space. Give only the project, or move it "
                    "with `ygg space move`"
                )
            opened, family = own, projects.family(name)
        elif opened == [LOCAL]:
            raise Refusal("a token opens what is local only in one project. Name it with --project")
    owner = context.user_id, context.namespace
    return Grant(*owner, tuple(opened), name, tuple(family), read_only, chats)


def _listed(context: Context, token: Token) -> ListedToken:
    with context.store.read() as db:
        projects, grant = context.projects(db), token.grant
    names = projects.directory.space_names
    return {
        "name": token.name,
        "space": next((names.get(id, id) for id in grant.spaces), None),
        "project": grant.project or None,
        "read_only": grant.read_only,
        "chats": grant.chats,
        "created_at": token.created_at,
        "lapsed": why_lapsed(grant, projects) or None,
    }
