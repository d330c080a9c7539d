"""Secrets that show what they are: vendors' tokens, private keys, and URLs that grant access."""

import re
from collections.abc import Iterator

from ygg.domain.secrets import values
from ygg.domain.secrets.values import Secret

_SHAPES = {
    "a private key": r"AGE-SECRET-KEY-1[A-Z0-9]{50,}|PuTTY-User-Key-File-\d:",
    "a JSON web token": r"(?<![_-])eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]{8,}",
    "an AWS access key": r"(?:AKIA|ASIA)[A-Z0-9]{16}(?![A-Za-z0-9])|ABSK[A-Za-z0-9+/=]{60,}",
    "a GitHub token": r"gh[pousr]_[A-Za-z0-9]{20,}|github_pat_\w{22,}",
    "a GitLab token": (
        r"gl(?:pat|dt|rtr?|ptt|cbt|oas|ft|imt|agent|soat|ffct)-[\w-]{20,}(?:\.\w\w\.\w+)?"
    ),
    "a Slack token": r"(?:xox[abceprs]|xapp)-\d[\w-]{9,}",
    "a webhook": (
        r"hooks\.slack\.com/(?:services|workflows|triggers)/T\w+/\w+/[\w/]{16,}"
        r"|discord(?:app)?\.com/api/webhooks/\d+/[\w-]{30,}"
        r"|webhook\.office\.com/webhookb2/[\w@/-]{60,}"
    ),
    "a Google credential": r"AIza[\w-]{30,}|GOCSPX-[\w-]{20,}|ya29\.[\w-]{20,}|1//0[\w-]{40,}",
    "a Stripe key": r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}",
    "a webhook secret": r"whsec_[A-Za-z0-9+/=]{16,}",
    # One long unbroken run tells a key from a hyphenated name such as sk-learn-pipeline-helper.
    "a model provider's key": (
        r"sk-(?:(?:ant|proj|or|svcacct|admin)-[\w-]{20,}|[\w-]{0,40}?[A-Za-z0-9]{20}[\w-]*)"
        r"|(?:gsk_|xai-|pplx-|r8_)[A-Za-z0-9]{32,}"
    ),
    "a registry token": r"(?:npm|hf)_[A-Za-z0-9]{30,}|pypi-AgE[\w-]{30,}|dckr_pat_[\w-]{20,}",
    "a service token": (
        r"SG\.[\w-]{16,}+\.[\w-]{16,}|(?:do[por]_v1|shp(?:at|ss|ca|pa)|sbp|lin_api|ntn)_[A-Za-z0-9]{32,}"
        r"|hv[sbr]\.[\w-]{24,}|tskey-[a-z]+-[\w-]{20,}|(?:bot)?\d{8,10}:AA[\w-]{33}"
        r"|dapi[0-9a-f]{32}|key-[0-9a-f]{32}\b|[0-9a-f]{32}-us\d\d?\b|pat\w{14}\.[0-9a-f]{64}"
        r"|\w{14}\.atlasv1\.[\w=-]{60,}|[\w.~-]{3}\dQ~[\w.~-]{31,34}"
    ),
}
_KINDS = list(_SHAPES)
_KNOWN_SHAPE = re.compile(
    r"(?<![A-Za-z0-9])(?:" + "|".join(f"({shape})" for shape in _SHAPES.values()) + ")", re.ASCII
)
# These also start ordinary names, so what follows must be random.
_PREFIXES = r"""
    AKCp ATATT ATBB ATCTT bk(?:ua|aa|aj|ar|ct|pt|pat|ps)_ CCIPAT_ CCIPRJ_ CFPAT-
    cio(?=\w{32}\b) CLOJARS_
    dp\.(?:st|pt|ct|sa|said|scim|audit)\. dt0c01\. duffel_ EAA(?=\w{80}) EZ[AT]K figd_ FLWSECK
    fc-(?=\w{32}\b)
    fm[12][ar]?_ fo1_ gl(?:sa|c)_ HRKU- jina_ lsv2_ napi_ nf[pcoub]_ NR(?:AK|II|AA)- nvapi- ops_eyJ
    pat-(?:na|eu)\d- pcsk_ ph[xs]_ PMAK- pnu_ pscale_ pul- re_(?=\w{8}_) rnd_ rubygems_ sgp_ shippo_
    sl\.(?=[\w.-]{100}) sntry[su]_ sq0(?:atp|csp)- sq[apu]_ tvly- xkeysib- xsmtpsib-"""
# Many more vendors say in the prefix what it is.
_TELLING_PREFIX = r"(?:[a-z]{2,12}[-_]){0,2}(?:sk|pat|secret|token|tok|apikey|api)_"
_PREFIXED = re.compile(
    rf"(?<![A-Za-z0-9])(?:{'|'.join(_PREFIXES.split())}|{_TELLING_PREFIX})"
    r"(?P<rest>[\w+/=-][\w.+/=-]{20,1024}[\w=])",
    re.ASCII,
)
# Vendors put an abbreviation before a UUID, as in `ms-` or `sk-lf-`. Ids have a noun there.
_BEFORE_UUID = re.compile(
    r"(?<!\w)(?<!\w[.-])(?P<prefix>(?:[a-z][a-z0-9]{1,15}[-_.]){1,3})"
    rf"{values.UUID.pattern}[\w-]*+",
    re.I | re.A,
)
_LONGEST_ABBREVIATION = 4
_OF_A_KEY = frozenset("sk apikey pat secret token".split())
# Short nouns, and what the agents' hosts put before their own ids.
_OF_AN_ID = frozenset(
    """acct app at blob box cache call case chat cmpl conv ctc ctco db dir disk doc evt exec fco
    file gen gpu guid hook host id idempotency img item job lock log mig msg net node obj op org
    page part pk plan pod post proj pv pvc rec ref req res resp role row rs rule run sess site snap
    span step sub tab task team temp tmp tool turn tx txn uid user usr uuid vm vol""".split()
)
# What stands before the value in order_id=X, "callId": "X" or "its name is X".
_CALLED_AN_ID = re.compile(r"(?:(?i:(?:\b|_|uu|gu)id|\bname)|[a-z]I[dD])\W{1,4}(?:is )?$")
_REST_OF_A_PATH = re.compile(r"[/\\]|\.[a-z]")
# Every shape above lies in a run this long. Most texts have none, and are not scanned further.
_LONG_RUN = re.compile(r"[\w.:/@+=~-]{15,}", re.ASCII)
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
    r"(?P<body>(?:[\w\s+/=:,\\]|-(?!----))*+-----END [A-Z0-9 ]{1,50}-----|[\w\s+/=\\]*+)",
    re.ASCII,
)
_KEY_MATERIAL = re.compile(r"[A-Za-z0-9+/]{20}|Proc-Type|Version|Comment")
_URL_USER = re.compile(
    r"://(?P<user>[^\s:/@]{0,128}+)(?::(?P<password>[^\s/]{1,256}))?@(?P<host>[\w.-]+|\[[\w:]+\])"
)
_GO_ADDRESS = re.compile(r":(?P<password>[^\s:@]{1,128}+)@(?:tcp|unix)\(")
_LOCAL_HOST = re.compile(
    r"[\w-]+|127\.[\d.]+|0\.0\.0\.0|\[::1\]|.*\.(?:localhost|local|test|docker\.internal)", re.I
)
_SIGNATURE = re.compile(
    r"[?&;](?:(?:x-\w+-)?signature|sig|hmac|code|jwt)=(?P<value>[\w%~+/=.-]{20,2048})", re.I | re.A
)


def find(text: str) -> Iterator[Secret]:
    if "-----BEGIN" in text:
        for found in _PRIVATE_KEY.finditer(text):
            if _KEY_MATERIAL.search(found["body"]):  # Prose may quote the first line alone.
                yield Secret("a private key", *found.span())
    if "@" in text:
        yield from _in_addresses(text)
    for run in _LONG_RUN.finditer(text):
        for found in _KNOWN_SHAPE.finditer(text, *run.span()):
            if not values.is_filler(found[0]):
                yield Secret(_KINDS[(found.lastindex or 1) - 1], *found.span())
        for found in _PREFIXED.finditer(text, *run.span()):
            if values.is_random(found["rest"]):
                yield Secret("a service token", *found.span())
        for found in _BEFORE_UUID.finditer(text, *run.span()):
            if _is_vendors_key(found):
                yield Secret("a service token", *found.span())
    for found in _SIGNATURE.finditer(text) if "=" in text else ():
        if values.is_random(found["value"]):
            yield Secret("a signed URL", *found.span("value"))


def _is_vendors_key(found: re.Match[str]) -> bool:
    words = re.findall(r"[^-_.]+", found["prefix"].lower())
    if values.is_filler(found[0]):
        return False
    if not _OF_A_KEY.isdisjoint(words):
        return True
    before = found.string[max(0, found.start() - 16) : found.start()]
    is_path = before.endswith(("/", "\\")) or _REST_OF_A_PATH.match(found.string, found.end())
    if is_path or _CALLED_AN_ID.search(before) or not _OF_AN_ID.isdisjoint(words):
        return False
    return "key" in words or max(map(len, words)) <= _LONGEST_ABBREVIATION


def _in_addresses(text: str) -> Iterator[Secret]:
    for found in _URL_USER.finditer(text):
        user, password, host = found.groups()
        # A Sentry address holds a public key in this place.
        if values.is_random(user, 32) and "sentry" not in host:
            yield Secret("a URL with a token", *found.span("user"))
        if password and not values.is_harmless(password) and password != "x-oauth-basic":
            is_default = password.lower() in values.DEFAULTS or password == user
            if not (is_default and _LOCAL_HOST.fullmatch(host.rstrip("."))):
                yield Secret("a URL with a password", *found.span("password"))
    for found in _GO_ADDRESS.finditer(text):
        if values.is_password(found["password"]):
            yield Secret("a URL with a password", *found.span("password"))
