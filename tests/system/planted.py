"""Made-up secrets of many kinds, as their files are really written."""

import base64
import json
import string
from dataclasses import dataclass

ALNUM = string.ascii_letters + string.digits
UPPER = string.ascii_uppercase + string.digits
HEX = "0123456789abcdef"


@dataclass
class Secret:
    name: str  # of the file
    content: bytes
    value: str  # what must not be read


def word(rng, length, alphabet=ALNUM):
    """It starts as a random word would, so that no seed makes one that looks plain."""
    start = "".join(each for each in "A1B2" if each in alphabet or each.lower() in alphabet)
    start = start if "A" in alphabet else start.lower()
    return (start + "".join(rng.choices(alphabet, k=length)))[:length]


def block(label, body):
    return f"-----BEGIN {label}-----\n{body}\n{body[::-1]}\n-----END {label}-----\n"


# A file's name, its text with {} for the secret, and the secret's length and alphabet.
BY_NAME = [
    (name, "{}\n", 20, ALNUM)
    for name in [
        *[".env", ".env.local", ".env-local", "prod.env", ".envrc", ".dev.vars", ".netrc"],
        *[".pgpass", ".vault-token", "credentials.json", "id_ed25519", "kubeconfig", "master.key"],
        *["local.settings.json", "secrets.yaml", "client.p12", "terraform.tfstate"],
        *["prod.tfvars", "terraform.tfvars.json", "production.key"],
    ]
]
BY_CONTENT = [
    ("deploy_key", block("OPENSSH PRIVATE KEY", "{0}"), 70, ALNUM),
    ("backup.asc", "-----BEGIN PGP PRIVATE KEY BLOCK-----\n\n{}\n", 64, ALNUM),
    (
        "old_key",
        "-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES,00\n\n{}\n",
        64,
        ALNUM,
    ),
    (
        "shop-4f2a.json",
        '{{"private_key": ' + json.dumps("-----BEGIN PRIVATE KEY-----\n{}\n") + "}}",
        64,
        ALNUM,
    ),
    (
        "tls.yaml",
        "tls.key: " + base64.b64encode(b"-----BEGIN PRIVATE KEY--").decode() + "{}\n",
        64,
        ALNUM,
    ),
    ("keys.txt", "# created today\nAGE-SECRET-KEY-1{}\n", 58, UPPER),
    ("notes.md", "My token is `ghp_{}`.\n", 36, ALNUM),
    ("release.sh", "gh auth login --with-token <<< github_pat_{}\n", 82, ALNUM),
    ("gitlab.txt", "glpat-{}", 20, ALNUM),
    ("agent.py", 'client = Anthropic(None, "sk-ant-api03-{}")\n', 93, ALNUM),
    ("chat.js", 'new OpenAI("sk-proj-{}")\n', 120, ALNUM),
    ("billing.rb", 'Stripe.use "sk_live_{}"\n', 24, ALNUM),
    ("bot.go", 'slack.New("xoxb-{}")\n', 40, ALNUM),
    ("alert.sh", "curl -d hi https://hooks.slack.com/services/T{}\n", 44, ALNUM),
    ("accessKeys.csv", "Access key ID\r\nAKIA{}\r\n", 16, UPPER),
    ("maps.html", '<script src="maps.js?key=AIza{}"></script>\n', 35, ALNUM),
    ("train.ipynb", '{{"source": ["login(\\"hf_{}\\")\\n"]}}', 34, ALNUM),
    ("publish.log", "using npm_{}\n", 36, ALNUM),
    ("upload.txt", "pypi-AgE{}\n", 80, ALNUM),
    ("session.har", '"eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{}"', 43, ALNUM),
    ("request.http", "Authorization: Bearer {}\n", 40, ALNUM),
    ("database.yml", "url: postgres://app:{}@db.example.com/app\n", 16, ALNUM),
    ("requirements-private.txt", "-i https://ci:{}@pypi.example.com/simple\n", 24, ALNUM),
    ("remote.txt", "https://{}@git.example.com/shop.git\n", 40, HEX),
    ("pip.conf", "[global]\nindex-url = https://me:{}@pypi.example.com/\n", 8, ALNUM),
    (".npmrc", "//registry.example.com/:_authToken={}\n", 12, ALNUM),
    ("aws.ini", "[default]\naws_secret_access_key = {}\n", 40, ALNUM),
    ("local_settings.py", "SECRET_KEY = '{}'\n", 50, ALNUM),
    ("appsettings.Development.json", '{{"Db": "Server=db;Password={};"}}', 16, ALNUM),
    ("settings.xml", "<server><password>{}</password></server>\n", 16, ALNUM),
    ("config.json", '{{"auths": {{"registry.example.com": {{"auth": "{}"}}}}}}', 32, ALNUM),
    ("exports.sh", "export DATADOG_API_KEY={}\n", 32, HEX),
]
KINDS = BY_NAME + BY_CONTENT


def make(rng, kind):
    name, text, length, alphabet = kind
    value = word(rng, length, alphabet)
    return Secret(name, text.replace("}0{", "{0}").format(value).encode(), value)


def token(rng):
    return "ghp_" + word(rng, 36)
