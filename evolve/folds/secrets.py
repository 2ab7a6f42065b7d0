"""Keeps credentials and home folders out of derived text."""

from evolve import regex

MASK = "[secret]"
_AROUND = 4000
"""Characters. A private key is no longer."""

_NAME = r"(?:pass(?:word|wd|phrase)|secret|token|credentials?|(?:api|access|private|secret|auth)[_ -]?key)"
_VALUE = r"""(?![$<{\[]|["'][$<{\[])(?:"[^"\n]{1,200}"|'[^'\n]{1,200}'|[^\s"'`,;&，。]+)"""
# Each pattern's group is what leads up to the secret, and is kept.
_SECRETS = [
    regex.lazy(pattern)
    for pattern in (
        r"(?s)()-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----.*?(?:-----END [A-Z ]{0,20}PRIVATE KEY-----|\Z)",
        r"(://[^\s/:@]{0,100}:)(?!\[secret\])[^\s/]{1,200}(?=@)",
        r"(?i)(\b(?:bearer|authorization: ?(?:basic|token)) )[\w.~+/=-]{8,}",
        rf"(?i)({_NAME}(?:_\w{{1,20}})?[\"']?(?: ?= ?|: ?(?=\S{{0,40}}[\d\"'])|: ?(?=\S{{12}}))){_VALUE}",
        rf"(?i)(pass(?:word|wd|phrase): ?){_VALUE}",
        rf"(_(?:KEY|PWD|PASS|PAT|AUTH)=){_VALUE}",
        rf"(?i)(--[a-z-]{{0,20}}{_NAME} )(?!-){_VALUE}",
        rf"(?i)((?:\b{_NAME} (?:is )?|(?:密码|密钥|口令|令牌) ?[是为:：]? ?))"
        rf"(?=[!-~]{{0,40}}\d)(?=[!-~]{{6}}){_VALUE}",
        r"(\b(?:curl\b[^\n]{0,200}? (?:-u|--user) ?[^\s:]{1,60}:|mysql\w{0,5} [^\n]{0,200}?(?<= )-p"
        rf"|(?:sshpass|login)\b[^\n]{{0,100}}? -p ?)){_VALUE}",
        r"(?a)()\b(?:[sr]k[-_]|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|npm_|hf_|pypi-|AIza)"
        r"(?=[\w-]{0,60}[\dA-Z])[\w-]{16,}",
        r"(?a)()\b(?:A[KS]IA[A-Z0-9]{16}|eyJ[\w-]{8,2000}\.[\w-]{8,}\.[\w-]*)",
        # Long and random, whoever issued it.
        r"()(?<![A-Za-z0-9+])(?=[A-Za-z+]{0,30}\d[A-Za-z+]{1,30}\d)(?=[a-z0-9+]{0,30}[A-Z])[A-Za-z0-9+]{32,}=*",
    )
]
_HOME = regex.lazy(r"(?<![\w.])(?:/home/|/Users/|[A-Za-z]:\\{1,2}Users\\{1,2})[^\s/\\\"'`]+")


def mask_secrets(text: str) -> str:
    for pattern in _SECRETS:
        text = pattern.sub(rf"\1{MASK}", text)
    return text


def has_secret(text: str) -> bool:
    return mask_secrets(text) != text


def discreet(text: str, limit: int) -> str:
    """`text` on one line of at most `limit` characters, without secrets or the user's name."""
    # Masking comes before the cut, which could leave half a secret that no pattern knows.
    line = " ".join(_HOME.sub("~", mask_secrets(text[: limit + 500])).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def masked_part(text: str, start: int, end: int) -> str:
    """That stretch of the text, also without a secret that only what is around it gives away."""
    left = max(start - _AROUND, 0)
    around = text[left : end + _AROUND // 8]
    found = (
        (match.end(1) + left, match.end() + left)
        for pattern in _SECRETS
        for match in pattern.finditer(around)
    )
    parts, done = list[str](), start
    for first, last in sorted(span for span in found if span[1] > start and span[0] < end):
        parts += [text[done:first], MASK] if first > done or not parts else []
        done = max(done, last)
    return "".join(parts) + text[done:end]


def whole(text: str) -> str:
    return discreet(text, len(text) + 1000)


def of_use(masked: str) -> bool:
    return MASK not in masked
