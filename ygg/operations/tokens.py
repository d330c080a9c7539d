"""Making, listing and revoking named tokens, also for remote clients."""

import re
import secrets
import time
from itertools import count

from msgspec.structs import replace

from ygg.domain import limits
from ygg.domain.grant import Grant
from ygg.domain.shapes import ListedClient, ListedToken, NewToken
from ygg.errors import NotFound, Refusal
from ygg.store import sign_ins, tokens
from ygg.store.context import Context, why_lapsed
from ygg.store.placing import spaces
from ygg.store.sign_ins import SignIn
from ygg.store.tokens import RemoteClient, Token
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


def waiting_client(context: Context, code: str) -> ListedClient:
    """The remote client whose browser shows this code."""
    return _described(_sign_in(context, code).client)


def approve_client(
    context: Context,
    code: str,
    name: str | None = None,
    space: str | None = None,
    project: str | None = None,
    read_only: bool = False,
    chats: bool = False,
) -> ListedToken:
    """It needs a space or a project. By default it is named after the host that it returns to."""
    sign_in = _sign_in(context, code)
    if space is None and project is None:
        raise Refusal("choose what the client opens, with --space or --project")
    if name is None:
        host, held = sign_in.client.returns_to, tokens.read(context.home)
        start = host if _NAME.fullmatch(f"{host}-100") else "remote"
        names = (f"{start}-{number}" if number > 1 else start for number in count(1))
        name = next(each for each in names if not _named(held, each))
    grant = replace(_grant(context, space, project, read_only, chats), is_remote=True)
    with context.store.read() as db:
        if why := why_lapsed(grant, context.projects(db)):
            raise Refusal(f"the client was not approved: {why}")
    # So that the browser has time to come back, however late this was.
    sign_in.client.expires_at = time.time() + sign_ins.LIFE_S
    sign_ins.add(context.home, sign_in)
    _add(context, token := Token(sign_in.id, name, grant, context.clock(), client=sign_in.client))
    return _listed(context, token)


def _sign_in(context: Context, code: str) -> SignIn:
    if context.agent:  # A web page could have given it the code.
        raise Refusal("only the user can approve a client, in their own terminal")
    if not (sign_in := sign_ins.by_code(context.home, code)):
        raise NotFound("no client waits with that code. One lasts ten minutes; connect again")
    return sign_in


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
        if any(each.id == token.id for each in held):
            raise Refusal("that client is approved already. `ygg token list` shows it")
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
        "client": _described(token.client) if token.client else None,
        "lapsed": why_lapsed(grant, projects) or None,
    }


def _described(client: RemoteClient) -> ListedClient:
    return {
        "calls_itself": client.calls_itself,
        "returns_to": client.returns_to,
        "refreshed_at": client.refreshed_at or None,
    }
