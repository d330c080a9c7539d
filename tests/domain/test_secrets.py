import pytest

from ygg.domain.secrets import find_secrets, mask_secrets

# Put together here, so that no scanner takes this file for a leak.
RANDOM = "q7Zk" + "2LmX9vRt4BnW8cYp3HsD6fGj1KaE5uTz"
PREFIXES = "ghp_ github_pat_ glpat- sk- sk-ant-a- sk-proj- xoxb-12- AIza hf_ npm_ whsec_ sk_live_"
PEM = "-----BEGIN " + "OPENSSH PRIVATE KEY-----"


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        *(("use {} for now", prefix + RANDOM) for prefix in PREFIXES.split()),
        ("id {}", "AKIA" + "Q7ZK2LMX9VRT4BNW"),
        ("{}", f"{PEM}\n{RANDOM}\n-----END OPENSSH PRIVATE KEY-----"),
        ("{}", f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}"),
        ("postgres://admin:{}@db.internal/shop", "s3cr3t"),
        ("redis://:{}@cache:6379", "hunter2"),
        ('{{"password": "{}"}}', "correct horse battery"),
        ('{{\\"password\\": \\"{}\\"}}', "hunter2"),
        ("password: {}", "Tr0ub4dor&3"),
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
    ],
)
def test_ordinary_text_is_accepted(text):
    assert list(find_secrets(text)) == []


@pytest.mark.parametrize("unit", ["a", "key=", "://a:", "sk-", "eyJ-", "token: aB", "Bearer ", "-"])
def test_repetitive_text_is_scanned_without_stalling(unit):
    assert mask_secrets(unit * (256 * 1024 // len(unit)))
