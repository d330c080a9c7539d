"""What the MCP SDK's authorization server leaves to its host: keeping clients and tokens.

The SDK speaks the protocol, and checks redirect addresses, client secrets and PKCE.

- A registration is not kept. It is sealed into the client's id, so strangers can neither fill the
  disk with theirs nor push out another's.
- A sign-in waits in `store/sign_ins.py`, until `ygg token approve` makes a named token of it.
- That token's bearer secret lasts an hour. Each refresh replaces it, and the refresh token too.
"""

import asyncio
import secrets
import time
from base64 import urlsafe_b64encode
from hashlib import sha256
from urllib.parse import urlsplit

import msgspec
from cryptography.fernet import Fernet, InvalidToken
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    AuthorizationParams,
    AuthorizeError,
    OAuthAuthorizationServerProvider,
    RefreshToken,
    RegistrationError,
    TokenError,
    construct_redirect_uri,
)
from mcp.shared.auth import OAuthClientInformationFull, OAuthToken

from ygg.store import sign_ins, tokens
from ygg.store.sign_ins import SignIn
from ygg.store.tokens import RemoteClient, Token
from ygg.system.home import Home
from ygg.system.text import digest_of, one_line
from ygg_sync import atomic
from ygg_sync.link.network.addresses import is_loopback

APPROVAL_PATH = "/approval"
_ACCESS_S = 3600
_UNUSED_S = 90 * 86400
_CODE_S = 120
# Two workers of one client may refresh at the same moment. Any later, a spent token was stolen.
_RACE_S = 60
_NAME_CHARACTERS = 40
_MOST_REDIRECT_CHARACTERS = 600
_MOST_REQUEST_CHARACTERS = 4096


class _Registration(msgspec.Struct, array_like=True):
    client_name: str
    redirect_uris: list[str]
    token_endpoint_auth_method: str | None
    client_secret: str | None


class _Client(OAuthClientInformationFull):
    def validate_scope(self, requested_scope: str | None) -> list[str]:
        """Any will do: the person decides what it opens."""
        return (requested_scope or "").split()


class Provider(OAuthAuthorizationServerProvider[AuthorizationCode, RefreshToken, AccessToken]):
    def __init__(self, home: Home, issuer: str) -> None:
        self._home, self._issuer = home, issuer
        self.resource = f"{issuer}/mcp"
        self._seal = Fernet(_key(home))
        self._codes: dict[str, AuthorizationCode] = {}

    async def register_client(self, client_info: OAuthClientInformationFull) -> None:
        uris = list(map(str, client_info.redirect_uris or ()))
        if len(" ".join(uris)) > _MOST_REDIRECT_CHARACTERS or not all(map(_is_safe, uris)):
            raise RegistrationError(
                "invalid_redirect_uri",
                f"each must be https or on loopback, and all within {_MOST_REDIRECT_CHARACTERS} "
                "characters",
            )
        # Shorter than the SDK's own, since it becomes part of the id.
        secret = client_info.client_secret and secrets.token_urlsafe(16)
        name = one_line(client_info.client_name or "", _NAME_CHARACTERS)
        kept = _Registration(name, uris, client_info.token_endpoint_auth_method, secret)
        client_info.client_id = self._seal.encrypt(msgspec.json.encode(kept)).decode().rstrip("=")
        client_info.client_secret = secret

    async def get_client(self, client_id: str) -> OAuthClientInformationFull | None:
        try:
            opened = self._seal.decrypt(client_id + "=" * (-len(client_id) % 4))
        except (InvalidToken, ValueError):
            return None
        kept = msgspec.json.decode(opened, type=_Registration)
        return _Client(client_id=client_id, **msgspec.structs.asdict(kept))

    async def authorize(
        self, client: OAuthClientInformationFull, params: AuthorizationParams
    ) -> str:
        meant = (params.resource or self.resource).partition("?")[0].rstrip("/")
        if meant.lower() not in (self._issuer, self.resource):
            raise AuthorizeError("invalid_target", f"this server's resource is {self.resource}")
        if len(request := params.model_dump_json()) > _MOST_REQUEST_CHARACTERS:
            raise AuthorizeError("invalid_request", "the request is too long")
        asking = RemoteClient(
            id=client.client_id,
            calls_itself=client.client_name or "",
            returns_to=params.redirect_uri.host or "",
            resource=self.resource,
            scopes=params.scopes or [],
            expires_at=time.time() + sign_ins.LIFE_S,
        )
        ticket = secrets.token_urlsafe(32)
        await asyncio.to_thread(
            sign_ins.add, self._home, SignIn(digest_of(ticket), asking, request)
        )
        return f"{self._issuer}{APPROVAL_PATH}?ticket={ticket}"

    def way_back(self, sign_in: SignIn) -> str | None:
        """Where to send the browser, once the person has approved. It is given out once."""
        if not tokens.find(self._home, lambda token: token.id == sign_in.id):
            return None
        sign_ins.remove(self._home, sign_in)
        asked, code = AuthorizationParams.model_validate_json(sign_in.request), tokens.new_secret()
        self._codes[code] = AuthorizationCode(
            code=code,
            client_id=sign_in.client.id,
            subject=sign_in.id,
            expires_at=time.time() + _CODE_S,
            **asked.model_dump(exclude={"state"}),
        )
        return construct_redirect_uri(
            str(asked.redirect_uri), code=code, state=asked.state, iss=self._issuer
        )

    def owner_of(self, secret: str) -> str | None:
        """The id of the approved client that was given this code or token, even an expired one."""
        if code := self._codes.get(secret):
            return code.subject
        given = digest_of(secret)
        token = tokens.find(self._home, lambda each: each.hash == given) or self._refreshing(secret)
        return token.id if token else None

    async def load_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: str
    ) -> AuthorizationCode | None:
        return self._codes.get(authorization_code)

    async def exchange_authorization_code(
        self, client: OAuthClientInformationFull, authorization_code: AuthorizationCode
    ) -> OAuthToken:
        is_unused = self._codes.pop(authorization_code.code, None)
        return await self._issue(authorization_code.subject if is_unused else None, "")

    async def load_refresh_token(
        self, client: OAuthClientInformationFull, refresh_token: str
    ) -> RefreshToken | None:
        if not ((token := self._refreshing(refresh_token)) and token.client):
            return None
        own = token.client
        return RefreshToken(
            token=refresh_token, client_id=own.id, scopes=own.scopes, subject=token.id
        )

    async def exchange_refresh_token(
        self, client: OAuthClientInformationFull, refresh_token: RefreshToken, scopes: list[str]
    ) -> OAuthToken:
        return await self._issue(refresh_token.subject, refresh_token.token)

    async def load_access_token(self, token: str) -> AccessToken | None:
        if not ((held := tokens.holding(self._home, token, self.resource)) and held.client):
            return None
        return AccessToken(token=token, client_id=held.client.id, scopes=[], subject=held.id)

    async def revoke_token(self, token: AccessToken | RefreshToken) -> None:
        def remove() -> None:
            with tokens.changing(self._home) as held:
                held[:] = [each for each in held if each.id != token.subject]

        await asyncio.to_thread(remove)

    def _refreshing(self, secret: str) -> Token | None:
        """All of one client's refresh tokens start alike, so a spent one is still recognised."""
        wanted = digest_of(secret.partition(".")[0]), self.resource
        return tokens.find(
            self._home, lambda t: t.client and (t.client.family_hash, t.client.resource) == wanted
        )

    async def _issue(self, token_id: str | None, refresh_token: str) -> OAuthToken:
        if issued := await asyncio.to_thread(self._rotate, token_id, refresh_token):
            return issued
        raise TokenError("invalid_grant", "it was used before, or revoked")

    def _rotate(self, token_id: str | None, refresh_token: str) -> OAuthToken | None:
        """With no refresh token, it gives the first pair."""
        given, now = refresh_token and digest_of(refresh_token), time.time()
        with tokens.changing(self._home) as held:
            token = next((each for each in held if each.id == token_id), None)
            if not (token and (client := token.client)):
                return None
            if given != client.refresh_hash:
                if given != client.spent_hash or now > client.refreshed_at + _RACE_S:
                    held.remove(token)
                return None
            family = refresh_token.partition(".")[0] or tokens.new_secret()
            access, refresh = tokens.new_secret(), f"{family}.{secrets.token_hex(32)}"
            token.hash, client.family_hash = digest_of(access), digest_of(family)
            client.spent_hash, client.refresh_hash = given, digest_of(refresh)
            client.refreshed_at, client.expires_at = now, now + _UNUSED_S
            client.access_ends_at = now + _ACCESS_S
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=_ACCESS_S)


def _is_safe(uri: str) -> bool:
    parts = urlsplit(uri)
    is_own = parts.scheme == "http" and is_loopback(parts.hostname or "")
    return (parts.scheme == "https" or is_own) and not (parts.fragment or "@" in parts.netloc)


def _key(home: Home) -> bytes:
    """It opens no memory: with it, one could only make up registrations, which anyone may have."""
    home.create()
    with home.lock("tokens", "changing the tokens"):
        if not home.registration_key.exists():
            atomic.replace(home.registration_key, secrets.token_bytes(32))
        return urlsafe_b64encode(sha256(home.registration_key.read_bytes()).digest())
