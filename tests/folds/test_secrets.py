"""Every secret here is invented."""

import random
import string
import subprocess
import sys

import pytest

from evolve.errors import InvalidInput
from evolve.folds.filed_secrets import in_answer
from evolve.folds.secrets import MASK, discreet, has_secret, mask_secrets, masked_part, of_use, whole
from evolve.learning.lessons import capsules


def drawn(length, letters=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(letters, k=length))


HEX, SHA = drawn(32, "0123456789abcdef"), drawn(40, "0123456789abcdef")
UUID = "3f2b8c1e-9d4a-4b7e-a1c5-0e6f7d8a9b2c"
PLACES = [
    "DB_PASSWORD={}",
    "DBPW={} make test",
    "psql postgres://app:{}@db/shop",
    "-H 'Authorization: Bearer {}'",
    "deploy --api-key {}",
    '{{"token": "{}"}}',
    '{{\\"password\\": \\"{}\\"}}',
    "  password: {}\n  port: 5432",
    "<password>{}</password>",
    "Server=db;Pwd={};Database=shop",
    "the password is {}",
    "the password for the staging box is {}.",
    "use {} as the admin password",
    "log in as admin / {}",
    "密码是{}",
    "mysql -u root -p{}",
    "redis-cli -h cache -a {} ping",
    "sqlcmd -U sa -P {}",
    "curl -u ada:{} localhost",
    "echo {} | docker login --password-stdin",
    "create user ada identified by '{}'",
    "aws configure set aws_secret_access_key {}",
    "define('DB_PASSWORD', '{}');",
    'setenv("API_TOKEN", "{}", 1)',
    'props.put(\\"spring.datasource.password\\", \\"{}\\")',
    "- name: DB_PASSWORD\n  value: {}\n- name: PORT",
    '{{"name": "API_TOKEN", "value": "{}"}}',
    "ParameterKey=DbPassword,ParameterValue={}",
    '<add key="SmtpPassword" value="{}"/>',
    "db.example.com:5432:shop:app:{}",
    "echo '*:*:*:app:{}' > .pgpass",
    "Set-Cookie: session={}; Path=/",
    "-H 'Cookie: theme=dark; connect.sid={}'",
    "用ghp_{}0123456789",
]
SECRETS = [
    *((form, "s3cr3tvalue") for form in PLACES),
    ("always use the Datadog key {} for metrics", HEX),
    ("the password for the staging database, if you need it, is {}", "Kiwi7788"),
    ("the password (the new one) is {}.", "swordfish"),
    ("the password that we all use on db.example.com these days is {}", "plum-jam-41"),
    ("the token for staging, which Ada made, is `{}`", "orchard2291"),
    ("wifi pass is {}", "mango-tree-77"),
    ("the router pass is {} since May", "mango-tree-77"),
    ("admin pass is {}", "swordfish"),
    ("测试库的密码，如果需要的话，是 {}", "orchard2291"),
    ("the Heroku API key is {}", UUID),
    ("deploy with {} as the bucket secret", f"{drawn(11)}/{drawn(12)}/{drawn(13)}"),
    ("log in with the password {} for the tests", "correcthorsebattery"),
    ("the passphrase is {}, as before", "correct horse battery staple"),
    ("post to https://hooks.chat.example/services/T0A1/B0E4/{} instead", drawn(24)),
    ("verify events with whsec_{} here", HEX),
    ("https://files.example/a?sig={}&v=2", HEX),
    ("mail goes out with {}-us12", HEX),  # only detect-secrets knows these two
    ("text them with SK{}", HEX),
    ("-----BEGIN RSA PRIVATE " + "KEY-----\n{}\nmore", "abcdefgh"),
]


@pytest.mark.parametrize(("form", "secret"), SECRETS)
def test_a_secret_is_masked_once_and_refused_in_a_capsule(form, secret):
    text = form.format(secret)
    for masked in (mask_secrets(text), whole(text)):
        assert MASK in masked and secret[:6] not in masked and secret[-6:] not in masked
        assert not has_secret(masked)
    with pytest.raises(InvalidInput, match="a secret"):
        capsules.parse(capsules.Capsule(1, "correction", " ".join(text.split())).json.encode())


@pytest.mark.parametrize(("form", "secret"), SECRETS)
def test_no_cut_shows_a_part_of_a_secret(form, secret):
    text = "word " * 100 + form.format(secret)
    middle = text.index(secret) + len(secret) // 2
    assert masked_part(text, middle, len(text)).startswith(MASK)
    assert masked_part(text, 0, middle).endswith(MASK)
    assert secret[:3] not in discreet(text, middle)[-len(secret) // 2 - 1 :]


@pytest.mark.parametrize(
    "text",
    [
        "TOKEN=$TOKEN make",
        "the token is expired",
        "max_tokens=100",
        "npm_config_cache_folder=x make",
        "const token = await getToken(user);",
        "connect(user=user, password=password)",
        "password: string;",
        "api_key = os.environ['API_KEY']",
        "token: process.env.GITHUB_TOKEN,",
        "API_KEY=<your key>",
        "the password is stored in the vault",
        "always use the password manager for logins",
        "--- PASS: TestLogin (0.01s)",
        "mkdir -p build && ssh -p 2222 box",
        "use gpt-4o-2024-08-06 on x86_64-unknown-linux-gnu with getS3BucketV2Policy",
        f"never rebase past commit {SHA}",
        "the password for the tests, if you need it, is in 1Password",
        "the password for new users, as of May, is hashed with argon2id",
        "the hash for a password in this app is sha256",
        "the first pass is mem2reg",
        "headers.get('X-Auth-Token', 'missing')",
        "pick('password', 'email')",
        "set('token', '${TOKEN}')",
        '{"name": "DB_PASSWORD", "valueFrom": "vault2"}',
        "name: LOG_LEVEL value: debug2",
        "main.go:1204:12:error:unused",
        "Set-Cookie: locale=en-GB-1996; session=deleted",
        "boot ami-0abcdef1234567890 in subnet-0f1e2d3c4b5a69788",
        "see msg_3fa85f64b71745 and 9fceb02",
    ],
)
def test_ordinary_text_is_not_a_secret(text):
    assert mask_secrets(text) == whole(text) == text


@pytest.mark.parametrize("value", [HEX, SHA, UUID, "Zx81kkPq0w", "toolu_01" + drawn(22), "Tr0ub4dor&3"])
def test_a_bare_random_value_can_be_recalled_but_is_in_no_lesson(value):
    text = f"start from {value} today"
    assert mask_secrets(text) == text
    assert whole(text) == f"start from {MASK} today"


def test_a_shared_link_is_in_no_lesson():
    assert MASK in whole(f"see https://docs.google.com/document/d/{drawn(44)}/edit")


@pytest.mark.parametrize(
    "table",
    [
        "user,password,city\nada,{0},Oslo\nbob,{0},Rome",
        'name,API Token\r\n"Lee, Ada","{0}"\r\n',
        "id;Password\n1;{0}",
        "     1\tuser,password\n     2\tada,{0}",
        "user\tnote\tpasswd\nada\t\t{0}",
        "| User | **Password** |\n|---|---|\n| a \\| b | `{0}` |",
        " id | password\n----+----------\n  1 | {0}\n(1 row)",
        "+----+-------+\n| id | token |\n+----+-------+\n| 1  | {0} |\n+----+-------+",
        "│ 用户 │ 密码 │\n├──┼──┤\n│ ada │ {0} │",
    ],
)
def test_only_the_column_of_secrets_is_masked(table):
    assert mask_secrets(table.format("olive5528")) == table.format(MASK)


@pytest.mark.parametrize(
    "text",
    [
        "model,tokens,password_changed\nlarge-2,12345678,2031-01-02",
        "| Test | Pass |\n|---|---|\n| login | 12/14 |",
        "| Setting | Secret |\n|---|---|\n| url | no |\n| key | required |",
        "token,count\nunderstand,3",
        "user,password\nada,NULL\n\nrelease,version2",
        "login(\n  user, password,\n  host, port2,\n)",
    ],
)
def test_an_ordinary_table_stays_whole(text):
    assert mask_secrets(text) == text


@pytest.mark.parametrize(
    ("question", "reply", "secret"),
    [
        ("What is the database password?", "swordfish", "swordfish"),
        ("I need the API token to go on.", "it's `olive5533`, thanks", "olive5533"),
        ("数据库密码是什么？", "olive5533", "olive5533"),
        ("What is the database password?", "skip", None),
        ("What is the database password?", "look in the vault", None),
        ("What is the database password?", "$DB_PASSWORD", None),
        ("What should hash the password, bcrypt or scrypt?", "bcrypt", None),
        ("What is the database called?", "olive5533", None),
    ],
)
def test_a_bare_answer_is_a_secret_if_one_was_asked_for(question, reply, secret):
    assert [reply[start:end] for start, end in in_answer(reply, question)] == [secret] * bool(secret)


def test_whole_cuts_nothing():
    text = "Run it\n in /home/ada/shop. " * 500
    assert whole(f"{text} PW=hunter22") == "Run it in ~/shop. " * 500 + f"PW={MASK}"


@pytest.mark.parametrize(
    ("lesson", "useful"),
    [
        ("Use pnpm.", True),
        ("Never commit the .env file, last time [secret] leaked.", True),
        ("Always run the migrations first. The password is [secret].", True),
        ("部署之前必须先跑测试，密码是[secret]", True),
        ("`make test` fails here; `DBPW=[secret] make test` worked.", False),
        ("The cache is on another box, connect with redis-cli -a [secret]", False),
        ("No, always use the Datadog key [secret] for metrics here.", False),
        ("For the staging database, the password is [secret].", False),
        ("The token is [secret], always use it for deploys.", False),
    ],
)
def test_what_is_left_of_a_lesson(lesson, useful):
    assert of_use(lesson) == useful


def test_masking_a_lesson_does_not_load_the_detector():
    code = f"import sys, evolve.folds.secrets as s; s.whole('SK{HEX}'); sys.exit('requests' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    "text",
    [
        "The token is a JWT and the algorithm is HMAC-SHA256.",
        "The secret is stored in Vault and the cluster is prod-east-01.",
        "The token is refreshed by the job whose ticket is PROJ-1234.",
        "| test | pass |\n|---|---|\n| unit | 1234/1300 |",
        "| Token | Value |\n|---|---|\n| blue-500 | #00f |",
    ],
)
def test_a_value_of_something_else_stays(text):
    assert mask_secrets(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "The password for the database and the cache is {}",
        "The password that is used by the app and the worker is {}",
        "The password is expired, and the new one is {}",
        "The token is a JWT and its signing secret is {}",
        "The password is in the vault, and it is {}",
        "| user | pass |\n|---|---|\n| ada | {} |",
        "| user | API token |\n|---|---|\n| ada | {} |",
    ],
)
def test_a_secret_in_much_the_same_place_is_masked(text):
    assert mask_secrets(text.format("plum-jam-41")) == text.format(MASK)


@pytest.mark.parametrize(
    ("question", "asks"),
    [
        ("I have added the password reset form. What is the ticket number?", False),
        ("I have rotated the token. Which ticket is this for?", False),
        ("I need to style the password field. What is the ticket number?", False),
        ("I have tried the password. Can you give me another?", True),
        ("I have no password for the database. Can you help?", True),
        ("Do you have the password?", True),
        ("What is the password reset token?", True),
        ("Please send the password. Shall I also restart the server?", True),
    ],
)
def test_to_mention_a_secret_is_not_to_ask_for_it(question, asks):
    assert bool(list(in_answer("SHOP-1234", question))) == asks
