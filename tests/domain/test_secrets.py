import pytest

from tests.support import guarding
from ygg.domain import limits
from ygg.domain.secrets import find_secrets, mask_secrets
from ygg.errors import Refusal

# Put together here, so that no scanner takes this file for a leak.
RANDOM = "q7Zk" + "2LmX9vRt4BnW8cYp3HsD6fGj1KaE5uTz"
PREFIXES = "ghp_ github_pat_ glpat- sk- sk-ant-a- sk-proj- xoxb-12- AIza hf_ npm_ whsec_ sk_live_"
ID_PREFIXES = (
    "pvc- req_ msg_ exec- GPU- chatcmpl- session- my-job- cache-key- urn:uuid: pk-lf- test-db-"
)
UUID_PREFIXES = "ms- sk- sk-lf- waka_ waka_sec_ api- sdk- mob- amzn.mws. zq_live_ ACME- vendor_key_"
UUID = "b79ec6ca-86be-" + "4e17-9a4f-b54dabe8d50b"
PEM = "-----BEGIN " + "OPENSSH PRIVATE KEY-----"


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        *(("use {} for now", prefix + RANDOM) for prefix in PREFIXES.split()),
        *(("用 {} 试试", prefix + UUID) for prefix in UUID_PREFIXES.split()),
        ("Für Prod:{}.", f"ark-{UUID}-7c1e2"),
        ("https://api.acme.io/v1?k={}", f"waka_{UUID}"),
        ("https://api.acme.io/v1/{}/send", f"sk-{UUID}"),
        ("Cookie: {}", f"sessionId={UUID}"),
        ("${{MODELS:-{}}}", f"ms-{UUID}"),
        ("JSESSIONID={}", UUID),
        ("sessionid={}", UUID),
        ("ASP.NET_SessionId={}", RANDOM),
        ("id {}", "AKIA" + "Q7ZK2LMX9VRT4BNW"),
        ("{}", f"{PEM}\n{RANDOM}\n-----END OPENSSH PRIVATE KEY-----"),
        ("{}", f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}"),
        ("postgres://admin:{}@db.internal/shop", "s3cr3t"),
        ("redis://:{}@cache:6379", "hunter2"),
        ('{{"password": "{}"}}', "correct horse battery"),
        ('{{\\"password\\": \\"{}\\"}}', "hunter2"),
        ("password: {}", "Tr0ub4dor&3"),
        ("login with admin / {}", "Tr0ub4dor&3x"),
        ("Sign in as ops@example.org / {}.", "Tr0ub4dor&3x"),
        ("DB_PASSWORD={}", "supersecretvalue"),
        ("Authorization: Bearer {}", RANDOM),
        ("api_key = '{}'", RANDOM.lower()),
        ("export AWS_SECRET_ACCESS_KEY={}", f"{RANDOM}/K7M"),
        ("MAPS_KEY={}", RANDOM),
        ("token={}", "9f86d081884c7d659a2feaa0c55ad015"),
    ],
)
def test_secrets_are_found_and_masked(template, secret):
    assert mask_secrets(template.format(secret)) == template.format("[REDACTED]")


@pytest.mark.parametrize(
    "text",
    [
        "PRIMARY_KEY=customer_id",
        "MAX_TOKENS=100000000",
        "Log in with Google / GitHub, or login using SAML / OAuth2",
        'token = request.headers.get("Authorization")',
        "Fixed in 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b",
        "commit: 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b",
        'password = os.environ["DB_PASSWORD"]',
        "api_key = settings.openai_api_key",
        "API_KEY=$OPENAI_API_KEY and password: ${DB_PASSWORD}",
        '{"password": "<your password>"}',
        "postgres://user:password@localhost/db",
        "https://example.org:8443/a@b and git@example.org:shop/api.git",
        "The password: rotated monthly, kept in the vault",
        "Bearer authentication-middleware is applied first",
        "task-scheduler-configuration-reference and sk-learn-pipeline-helper-notes",
        "CACHE_KEY=user_profile_by_account_v2",
        "SSH_KEY=/home/dev/.ssh/id_ed25519",
        "secret: production-database-credentials",
        "def login(password: str, token: Optional[str])",
        f"originSessionId: {UUID}",
        f'{{"sessionId":"{UUID}"}} and ?sessionId={UUID}',
        f'sessionID: "ses_{RANDOM[:26]}", sessionId: 1767225600123_k3x9q',
        f'{{"name": "password for staging", "originSessionId": "{UUID}"}}',
        f"The token of the build has run_id: {UUID}",
        *(f"See {name}{UUID} for it" for name in ID_PREFIXES.split()),
        f"order_id=zq_{UUID} and the volume id is zq-{UUID}",
        f"/tmp/zq-{UUID} and zq-{UUID}.json and https://zq-{UUID}.acme.io",
        "ms-00000000-0000-0000-0000-000000000000",
    ],
)
def test_ordinary_text_is_accepted(text):
    assert list(find_secrets(text)) == []


@pytest.mark.parametrize(
    "unit",
    ["a", "key=", "://a:", "sk-", "eyJ-", "token: aB", "Bearer ", "-", "curl -p ", "|a|\n", "re_"],
)
def test_repetitive_text_is_scanned_without_stalling(unit):
    assert mask_secrets(unit * (256 * 1024 // len(unit)))


@pytest.mark.parametrize("part", guarding.PARTS)
@pytest.mark.parametrize("side", guarding.SIDES)
def test_nine_notes_in_ten_are_judged_right(side, part):
    assert guarding.share_right(side, part) >= 0.9


@pytest.mark.parametrize(
    "template",
    [
        "**Password:** {}",
        "| api key | {} |",
        "| User | Password |\n|---|---|\n| admin | {} |",
        "curl -u admin:{} https://ci.acme.io",
        "mysql -p{} shop",
        "deploy --token {} --now",
        "İzmir: the staging password is {}.",
        "数据库密码是{}，不要外传",
        "password = “{}”",
        "https://acme.blob.core.windows.net/a?sp=r&sig={}&sv=1",
    ],
)
def test_only_the_value_is_masked_and_the_rest_may_be_saved(template):
    masked = mask_secrets(template.format(RANDOM))
    assert masked == template.format("[REDACTED]")
    assert list(find_secrets(masked)) == []


@pytest.mark.parametrize("value", [f"!{RANDOM}", f"{RANDOM[:8]}.{RANDOM[8:]}", f"${RANDOM}"])
def test_punctuation_does_not_hide_a_password(value):
    assert mask_secrets(f"DB_PASSWORD={value}") == "DB_PASSWORD=[REDACTED]"


def test_a_default_password_is_harmless_only_on_a_local_host():
    assert not any(find_secrets("postgres://postgres:postgres@localhost/shop"))
    assert any(find_secrets("postgres://postgres:postgres@db.acme.io/shop"))


@pytest.mark.parametrize(
    ("path", "digest"), [("src/password", "folder"), ("bin/token", "9f86" * 4)]
)
def test_a_files_digest_is_not_the_secret_that_its_name_speaks_of(path, digest):
    limits.check_fields({f"meta:ygg.file:{path}": digest})
    with pytest.raises(Refusal, match="secret"):
        limits.check_fields({f"meta:ygg.file:{path}": f"ghp_{RANDOM}"})
