"""Finds credentials in text, by their issuer's format or by what stands around them."""

import re
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from itertools import takewhile

from evolve import regex
from evolve.folds.randomness import looks_random

Span = tuple[int, int]

_PRIVATE_KEY = regex.lazy(
    r"(?s)-----BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----.*?(?:-----END [A-Z0-9 ]{10,40}-----|\Z)"
)
_VALUE = (
    r"""(?P<value>\\?"[^"\n]{1,200}"|'[^'\n]{1,200}'|`[^`\s]{1,200}`|“[^”\n]{1,200}”"""
    r"""|(?:(?![,;&](?:\s|$|&|[\w ]{1,20}=)|\\[n"])[!#-&(-_a-~])++)"""
)
_REFERENCE = regex.lazy(
    r"(?i)\$[{(]|(?-i:\$[A-Z_][A-Z\d_]*\b)|\$[a-z_]+\d?\b|\$\d$|[<{\[(/~=>|\\-]|[%#][{(]|%\w+%|%s"
    r"|[*&@]?\W*$|\.\.?/|\w+://|x{3,}$|.*(?:\.\.\.|…|\*\*\*)"
    r"|(?:your|my)[_ -]|(?:true|false|null|none|nil|undefined|yes|no|on|off|redacted|same-origin|\d{1,3})$"
    r"|.*\.(?:txt|json|pem|key|ya?ml|env)$"
)
"""A variable, a placeholder, a switch or a file, where a secret could have stood."""

# --- A name, and the value that it is given

_PASSWORD = r"pass(?:word|wd|phrase|code)|(?<![a-z])(?:db|pg|admin|root|user|ssh|require)?(?:pass|pwd?)"
_TOKEN = (
    r"secret|token|credentials?|(?:api|access|private|secret|auth|account|master|signing|license)[_-]?key"
)
_MAYBE = r"key|auth|(?<![a-z])(?:pat|sig|sid|psk)|signature|salt|cookie|(?-i:sessionid|SESS(?:ION)?ID)"
_STEM = regex.lazy(r"pass|pw|secret|token|credential|key|auth|pat|sig|sid|psk|salt|cookie|sess|pin")
_NAME = regex.lazy(
    rf"(?i)(?:(?P<password>{_PASSWORD}|(?-i:PWD?|(?<!BY)(?<!COM)PASS|Pwd?|(?<=[a-z])Pass|_PIN|CLI_AUTH))"
    rf"|(?P<token>{_TOKEN})|{_MAYBE})"
    r"(?:_?(?:\d|base|value|prod|dev|test|live|staging|old|new)){0,2}$"
)
_GIVEN = regex.lazy(
    r"(?a)(?<![\w-])(?P<name>[\w-]{2,60}+)"
    r"(?P<link>(?:\\?[\"'`]\]?|\*\*)?(?:: ?(?:str|string) )?[ \t]{0,20}(?:[:?]?=>?|:"
    r"(?:\*\*)?)[ \t]{0,20}|>| )"
    rf"(?={_VALUE.replace('++', '{1,300}+')})"
)
_CODE = regex.lazy(r"[*&!]?[A-Za-z_$][\w$]*(?:(?:\??\.|->|::)[A-Za-z_$]|!?[(\[<{])")
_IDENTIFIER = regex.lazy(r"[*&]?[A-Za-z_]+(?:\d\d?)?[?:]?")
_WORDY = regex.lazy(r"(?:(?:[A-Za-z]++\d?|\d++)(?:[-_.:/]|$))+")
_TYPES = regex.lazy(r"(?i)str(?:ing)?|text|bytes|int|bool(?:ean)?|number|any|await|new|value|varchar")

# --- A place in a command, a URL or a header where only a secret stands

_FLAGS = {
    r"redis-cli|valkey-cli": "(?:-a|AUTH) ",
    r"mysql\w{0,5}|mariadb|7za?|rar|unrar": "-p",
    r"sshpass|login|twine|mongo\w{0,7}|cqlsh|cypher-shell": "-p ?",
    r"sqlcmd|bcp|zip|unzip|ipmitool|mosquitto_[ps]ub": "-P ?",
    r"ldap\w{3,6}": "-w ",
    r"curl|wget|https?": r"""(?:-u|--user|-a|--auth)[ =]?["']?[^\s:]{1,60}:""",
    r"smbclient|rpcclient": r"-U ?[^\s%]{1,60}%",
    r"htpasswd": r"-\w?b\w? \S{1,100} \S{1,60} ",
    r"keytool|jarsigner": "-(?:store|key)pass ",
    r"openssl": r"(?:-k |-pass\w{0,3} pass:)",
    r"secrets?": "(?:--body|--value|--secret-string|-b)[ =]",
    r"config(?:ure)? set": r"\S{0,60}(?:(?i:password|token|secret)|[_-]key|pass) ",
}
"""By program, what comes before the password."""
_PLACES = [
    (clues, regex.lazy(pattern))
    for clues, pattern in (
        (("://",), r"://[^\s/:@]{0,100}:(?P<value>[^\s/]{1,200})@"),
        (("://",), r"://(?P<value>(?=[a-zA-Z]{0,30}\d)[A-Za-z0-9]{20,200})@"),
        (
            ("bearer", "authorization"),
            r"(?i)\b(?:bearer|authorization\W{1,4}[a-z]{3,8}) "
            r"(?=[\w.~+/-]{0,40}[\d=]|[a-z]{16})(?P<value>[\w.~+/=-]{8,})",
        ),
        (
            ("identified", "password '"),
            r"(?i)(?:identified (?:with \w{1,40} )?by|password) (?P<value>'[^'\n]{1,200}')",
        ),
        (
            ("stdin", "sudo -s", "chpasswd"),
            rf"\b(?:echo|printf) (?:-n )?{_VALUE} ?\|[^|\n]{{0,100}}?"
            r"(?:--password-stdin|sudo -S|chpasswd)",
        ),
        (("machine ",), rf"\blogin \S{{1,60}}\s{{1,9}}password {_VALUE}"),
        (("requirepass", "masterauth"), rf"\b(?:requirepass|masterauth) {_VALUE}"),
        (("auth", "login("), r"""\b(?:auth ?= ?|BasicAuth|login)\(["'][^"'\n]{1,60}["'], ?""" + _VALUE),
        (
            (" -", " set ", " auth "),
            r"\b(?:"
            + "|".join(rf"(?:{program})(?= )[^\n|;&]{{0,200}}? {flag}" for program, flag in _FLAGS.items())
            + f"){_VALUE}",
        ),
    )
]
"""Each is tried only on a text that has one of its clues."""

# --- A password in a sentence

_SAID = regex.lazy(
    r"(?i)(?P<use>(?:\b(?:with|us(?:e|ing)|and|enter|type|try)|,) (?:the |my |our )?(?:\w{1,20} )?)?"
    r"\b(?P<noun>pass(?:word|wd|phrase|code)|pw|(?<=my )pass|(?-i:PIN)|passwort|contraseña|senha"
    r"|(?:wi-?fi|db|database|admin|root|ssh|vpn) pass|mot de passe|пароль)"
    r"(?P<is>(?: (?:for|of|to|on)(?: [\w.@-]{1,30}){1,4}?)?"
    r"(?:(?:, [^\n,.]{1,60},| \([^\n()]{1,60}\))(?= is ))?(?: (?:is|was|ist|es|est|é)(?: now| still"
    r"| just| always| set to)?:?|:)"
    rf"| to(?= \S+[.,;]?$)|'s)? (?={_VALUE})"
)
_SAID_LATER = regex.lazy(
    r"(?i)(?:\b(?:pass(?:word|wd|phrase|code)|pwd?|(?-i:PIN)|secret|token|(?:api|wi-?fi) key|(?<=the )pass)"
    r"(?=,| (?:for|of|to|on|at|in|that|which|i|we|you|they|is)\b| [(–—-])(?:[^\n.;!?]|\.\w){0,120}?"
    r" (?:is|was|(?:changed|set|reset) to)(?: now| still| just)?:? |\bpass is |密码[^\n。]{1,30}?[是为] ?)"
    r"""["'`]?(?P<value>(?=[!-~]{0,40}\d)[A-Za-z\d](?:[\w!#$%^&*+@-]|\.(?=\w)){5,60}+)"""
    r"""["'`]?(?![\w(/:=])"""
)
"""With any words in between, so the value itself must look made up."""
_NEW_SUBJECT = regex.lazy(
    r"(?i)(?<!that)(?<!which)(?<!who) (?:is|was) .*"
    r"(?:(?:,| and| but| while| so) (?:the|its|our|their)| whose)"
    r" (?P<subject>(?:[\w-]+ ){1,4})(?:is|was)\b(?: now| still| just)?\W*$"
)
"""The sentence has had its say about the secret, and goes on about something else."""
_STANDS_FOR_IT = regex.lazy(
    r"(?i)\b(?:one|value|new|old|current|correct|real|actual|default|replacement|text|string|code|login)\b"
)
_MADE_UP = regex.lazy(r"(?=.{8})(?:.*[A-Za-z]{4}.*\d\d|.*\d.*[!#$%^&*+@]|.*[!#$%^&*+@].*\d)[^.]*|\d{6,8}")
_SAID_AFTER = regex.lazy(
    rf"(?i)(?:\b(?:use|using|with|enter|type|try) |^|(?<=[.,] )(?=\S+ is)){_VALUE} (?:as|for|is) "
    r"(?:the |my |our |its )(?:\w{1,20} ){0,2}"
    r"pass(?:word|phrase|code)\b(?! [a-z]{5})"
)
_SAID_IN_CJK = regex.lazy(
    rf"(?:密码|密碼|密钥|口令|令牌|パスワード|비밀번호) ?"
    rf"(?:[是为為は:：=는]|改[成为]|用(?= ?[!-~]{{0,40}}\d)){{0,2}} ?(?=[!-~“]{{6}}){_VALUE}"
)
_SAID_OF_A_TOKEN = regex.lazy(
    rf"(?i)\b(?:secret|token|api key) (?:is )?(?=[!-~]{{0,40}}\d)(?=[!-~]{{6}}){_VALUE}"
)
_SAID_NEARBY = regex.lazy(
    r"(?:(?i:pass(?:word|wd|phrase|code)|creds|credentials)(?![a-zA-Z])|密码)[^\n.;。]{0,40}?(?<![\w./$-])"
    r"(?P<value>(?=[A-Za-z!#%^*_+]{0,30}\d)(?=\S{0,30}[a-z])(?=\S{0,30}[A-Z])[A-Za-z0-9][A-Za-z0-9!#%^*_+@]{6,40}+)"
    r""
    r"(?![(/-]|\.\w)"
)
_CHOSEN = regex.lazy(r"[A-Z][a-z]{3,}[!@#_]?\d{2,4}[!#$*]?|.*[!#%^*+].*")
"""A password as people make them up."""
_LOGIN = regex.lazy(
    r"(?i)\b(?:log ?in|sign in|credentials|creds)(?: [a-z]{1,12}){0,3}? ?(?:as|with|are|is"
    r"|:) [\w.@-]{2,40}(?: / |[/:])"
    rf"(?=\S{{0,30}}\d){_VALUE}"
)
_SMALL_WORD = regex.lazy(
    r"(?i)an?|the|and|or|but|so|if|in|on|at|to|of|by|as|for|from|with|via|is|are|was|be|not|no|never|too"
    r"|very|only"
    r"|it|its|that|this|which|what|when|where|how|why|you|your|we|our|my|i|has|have|will|can|must|should"
    r"|here|there|now"
    r"|also|still|just|always|again|instead|please|than|then|before|after|into|inside|under|same|one"
    r"|they|their"
)
_ABOUT_PASSWORDS = regex.lazy(
    r"(?i)\w{2,}(?:ed|ing|ly|[ai]ble|[st]ions?|ments?|ity)|\w+(?:-\w+)?(?:'s|n't)"
    r"|(?:manager|reset|field|hash|prompt|file|polic(?:y|ie)|input|form|auth|login|change|check|rule"
    r"|length|strength"
    r"|store|vault|page|flow|box|option|flag|variable|column|value|recovery|expiry|helper|dialog|screen"
    r"|grant|entry"
    r"|generator|parameter|argument|token|link|email|endpoint|secret|string|type|support|error)e?s?"
    r"|wrong|right|(?:in)?(?:correct|valid|secure)|empty|blank|weak|strong|long|short|set|unset|sent"
    r"|kept|fine|ok"
    r"|optional|mandatory|(?:un)?known|hidden|shown|read|written|given|different|bad|good|null|none"
    r"|present|absent"
    r"|safe|public|private|random|necessary|sensitive|plain(?:text)?|default|below|above|stale|old|new"
    r"|gone|lost"
)
"""What is said of a password, or follows the word in a longer term."""
_WORDS = regex.lazy(r"(?: [a-z]{2,12}\b){2,23}")
_PHRASE_END = regex.lazy(
    r"(?i)[.,;!)]|\s*$| (?:for|to|on|in|at|when|and|here|instead|if|from|btw|now|please|by|first|before"
    r"|after|only|as|with|or|but|so)\b"
)

# --- A value that looks generated

_RUN = regex.lazy(r"(?a)(?<![\w+/~-])[\w+/~-]{8,}+={0,2}(?!(?<==)\w)")
_SEGMENT = regex.lazy(r"[^/]{8,}")
_FOLDER = regex.lazy(r"(?:^|/)(?:[a-z_-]{3,}|[A-Z][a-z]{3,})(?:/|$)")
_PIECE = regex.lazy(r"[A-Za-z0-9+]{8,}")
_DIGIT = regex.lazy(r"\d")
_PREFIXED = regex.lazy(
    r"(?a)\b(?:(?:[sr]k[-_]|gh[pousr]_|github_pat_|gl[a-z]{2,4}-|x(?:ox[a-z]|app)-|npm_|hf_|pypi-|AIza"
    r"|whsec_|gsk_"
    r"|xai-|pplx-|do[opr]_v1_|dapi|shp[a-z]{2}_|hv[sb]\.|ya29\.|lin_api_|ntn_|sbp_|GOCSPX-|dckr_pat_|tskey-)"
    r"(?=[\w-]{0,60}(?:[A-Z]|\d[a-z]|\d{4}))[\w-]{16,}|A[KS]IA[A-Z0-9]{16}|AGE-SECRET-KEY-\w+"
    r"|(?<!-)eyJ[\w-]{8,2000}+\.[\w-]{8,}+\.[\w-]*|\d{8,10}:AA[\w-]{30,})"
)
_ISSUERS = "artifactory aws discord github_token mailchimp npm sendgrid slack square_oauth stripe twilio"
"""The modules of detect-secrets that know a key by its format alone."""
_CALLED_SECRET = regex.lazy(
    r"(?i)(?:(?<![a-z])(?:api|(?:api|access|secret)?keys?)|secrets?|token|password|credentials?|passphrase"
    r"|authenticate|log ?in)(?![a-z])(?:[^\n,;.]{0,24}[^\w\n,;./(-]|\W{0,3}\n\s{0,20}value: [\"']?)$"
    r"|(?:密钥|令牌|トークン|キー)[^\n，。]{0,10}$|(?:hooks?\b|/bot|--from-literal=|Cookie: )[^\s\"'`)]*$"
)
_CALLED_SECRET_AFTER = regex.lazy(
    r"(?i)[\"'`]? (?:as|is|for) (?:the|my|our|your|its|an?) (?:\w{1,20} ){0,3}(?:key|secret|token|password)\b"
)
_CALLED_HASH = regex.lazy(
    r"(?i)(?:\b(?:commits?|rev(?:ision)?|sha-?\d{0,3}|md5|checksum|digest|hash|h1|git [a-z-]{2,12}"
    r"(?: --?[a-z-]{1,12}){0,2})"
    r"\W{1,4}|;base64,)$"
)
_RESOURCE = regex.lazy(
    r"(?:ami|i|vol|snap|sg|sgr|subnet|vpc|vpce|eni|igw|nat|rtb|acl|lt|tgw|pcx|fs|eipalloc)-[0-9a-f]{8,17}"
)
"""An id at AWS. It opens nothing, unlike the one in a link to a shared document."""
_NOT_SECRET = regex.lazy(r"(?:msg|sum|exp|mut|cap)_[0-9a-f]{8,16}|sha\d{1,3}-.*")
_SHORT_HASH = regex.lazy(r"[0-9a-f]{8,12}")
_ID = regex.lazy(r"(?:[A-Za-z]{2,10}_|chatcmpl-)(?!.{40})|(?:toolu|call|resp|msg|rs|fc)_")
_LONG = regex.lazy(r"(?!.*-[0-9a-f]{4}-[0-9a-f]{4}-)(?=.*[a-z])(?=.*[A-Z])(?:.{32}|(?=.*\d).{20})")
_SYMBOLS = regex.lazy(
    r"(?a)(?<![^\s\"'`=:])(?=\S{0,40}[a-z])(?=\S{0,40}[A-Z])(?=\S{0,40}\d)(?=\w{1,40}[!#$%^&*@]\w"
    r"|[A-Za-z]{4,20}\d{2,4}[!#$])"
    r"[\w!#$%^&*@?+-]{8,40}+(?![^\s\"'`,;.)]|\.\w)"
)
"""A password with every class of character."""


def private_keys(text: str) -> Iterator[Span]:
    return (match.span() for match in _PRIVATE_KEY.finditer(text))


def credentials(text: str, strict: bool) -> Iterator[Span]:
    """Those of one line each, in no order and perhaps overlapping. `strict` adds all that looks random."""
    lower = text.lower()
    for clues, pattern in _PLACES:
        if any(clue in lower for clue in clues):
            spans = filter(None, map(_literal, pattern.finditer(text)))
            yield from (span for span in spans if not _SMALL_WORD.fullmatch(text, *span))
    yield from _named(text)
    yield from _in_words(text, lower)
    yield from (match.span() for match in _PREFIXED.finditer(text))
    yield from _generated(text, strict)


def kind_of(name: str) -> str | None:
    """`password` or `token`, if the name says that its value is one."""
    named = _STEM.search(name.lower()) and _NAME.search(name)
    if name.lower() in ("pass", "pwd", "token"):  # or a test's verdict, a folder, a piece of text
        return "token"
    return named.lastgroup if named else "password" if name.endswith("密码") else None


def is_secret_under(kind: str, value: str) -> bool:
    """Whether a value filed under such a name is the secret, and no placeholder, label or remark."""
    if len(value) >= 12 and " " not in value and looks_random(value) and not _CODE.match(value):
        return True
    if len(value) < (4 if kind == "password" else 8) or _REFERENCE.match(value) or _CODE.match(value):
        return False
    if _DIGIT.search(value):
        return " " not in value and (kind == "password" or not value.isdigit())
    is_label = " " in value or _STEM.search(value.lower()) or _TYPES.fullmatch(value)
    return not is_label and _is_unusual(value) and (kind == "password" or not _WORDY.fullmatch(value))


def _literal(match: re.Match[str]) -> Span | None:
    """Where the match's value is, without its quotes or the sentence's end, unless it only stands for one."""
    start, end = match.span("value")
    value = match["value"]
    if _is_quoted(match):
        start, end = start + 1 + (value[0] == "\\"), end - 1 - value.endswith('\\"')
    else:
        end = start + len(value.rstrip(".,:)]}") or value)
    value = match.string[start:end]
    refers = _REFERENCE.match(value) and not (
        value.startswith("/") and _LONG.match(value) and looks_random(value)
    )
    return None if refers else (start, end)


def _is_quoted(match: re.Match[str]) -> bool:
    return match["value"][-1] in "\"'`”"


def _named(text: str) -> Iterator[Span]:
    for match in _GIVEN.finditer(text):
        name = match["name"]
        if match["link"] == " " and not (
            name.startswith(("--", "-pass")) or (name.isupper() and "_" in name)
        ):
            continue
        named = _STEM.search(name.lower()) and _NAME.search(name)
        if named and (span := _literal(match)) and _is_secret(match, text[slice(*span)], named.lastgroup):
            yield span


def _is_secret(given: re.Match[str], value: str, kind: str | None) -> bool:
    """Whether the value of such a name is the secret itself, and not code or prose about it."""
    name, link, text = given["name"], given["link"], given.string
    if link == ">" and text[given.start() - 1] != "<":
        return False
    if not _is_quoted(given) and link != ">" and _CODE.match(value) and not looks_random(value):
        return False
    if kind is None:
        is_setting = name.isupper() and link == "=" and "_" in name and not _WORDY.fullmatch(value)
        return len(value) >= 8 and (is_setting or (len(value) >= 16 and looks_random(value)))
    if looks_random(value):
        return True
    if name in ("PASS", "pass", "PWD", "pwd") and (link != "=" or value.isdigit()):
        return False  # a test's verdict, or the working folder
    if (link == "=" and name.isupper()) or (link == "=" and name.startswith("--")):
        return True
    if _is_quoted(given):
        is_label = _STEM.search(value.lower()) and not _DIGIT.search(value)
        return not is_label and (kind == "password" or (" " not in value and len(value) >= 8))
    if not _IDENTIFIER.fullmatch(value) or (value[-1].isdigit() and not _STEM.search(value.lower())):
        return len(value) >= (4 if kind == "password" else 8)
    if _STEM.search(value.lower()) or _TYPES.fullmatch(value) or not _is_unusual(value):
        return False
    after = text[given.end("value") :][:2] if value == given["value"] else given["value"][len(value) :]
    in_code = (
        after[:1] in (",", ")", "}")
        or after in (" ?", " |", " &", " +")
        or (after[:1] == ";" and link != "=")
    )
    in_prose = (
        link.endswith(" ") and link != " " and after[:1] == " " and after[1:].isalpha() and len(value) < 12
    )
    return not in_code and not in_prose and (kind == "password" or len(value) >= 12)


def _is_unusual(value: str) -> bool:
    return not (_SMALL_WORD.fullmatch(value) or (len(value) < 16 and _ABOUT_PASSWORDS.fullmatch(value)))


def _in_words(text: str, lower: str) -> Iterator[Span]:
    if not text.isascii():
        yield from filter(None, map(_literal, _SAID_IN_CJK.finditer(text)))
    if "secret " in lower or "token " in lower or "api key " in lower:
        for span in filter(None, map(_literal, _SAID_OF_A_TOKEN.finditer(text))):
            yield from [span] * (not _CODE.match(text, *span))
    if any(clue in lower for clue in ("login", "log in", "sign in", "cred")):
        yield from filter(None, map(_literal, _LOGIN.finditer(text)))
    if any(clue in lower for clue in ("pass", "pw", "pin ", "secret", "token ", "i key", "密码")):
        for match in _SAID_LATER.finditer(text):
            if looks_random(match["value"]) or (_MADE_UP.fullmatch(match["value"]) and not _moves_on(match)):
                yield match.span("value")
    if not any(clue in lower for clue in ("pass", "pw", "pin", "cred", "密码", "seña", "senha", "пароль")):
        return
    for match in _SAID_NEARBY.finditer(text):
        if _CHOSEN.fullmatch(match["value"]) or looks_random(match["value"]):
            yield match.span("value")
    for span in filter(None, map(_literal, _SAID_AFTER.finditer(text))):
        yield from [span] * _is_unusual(text[slice(*span)])
    for match in _SAID.finditer(text):
        if word := _literal(match):
            yield from _password(match, word)


def _moves_on(said: re.Match[str]) -> bool:
    if _CHOSEN.fullmatch(said["value"]):
        return False
    clause = _NEW_SUBJECT.search(said.string, said.start(), said.start("value"))
    return bool(
        clause and not (_STANDS_FOR_IT.search(clause["subject"]) or _STEM.search(clause["subject"].lower()))
    )


def _password(said: re.Match[str], span: Span) -> Iterator[Span]:
    """The word after "password" is one if it is no ordinary word, or if the sentence hands it over."""
    text, (start, end) = said.string, span
    value, handed = text[start:end], said["is"] or said["use"]
    if said["is"] == ":" and _NAME.match(said["noun"]):  # a name, which `_named` judges
        return
    if _is_quoted(said):
        yield from [span] * bool(handed or _DIGIT.search(value))
    elif _CODE.match(value) or len(value) < 4:
        return
    elif _DIGIT.search(value):
        yield from [span] * bool(handed or len(value) >= 6)
    elif handed:
        words = [value, *(more[0].split() if (more := _WORDS.match(text, end)) else ())]
        phrase = list(takewhile(lambda word: not _SMALL_WORD.fullmatch(word), words))
        if len(phrase) >= 3 and sum(map(_is_unusual, phrase)) >= max(3, len(phrase) - 1):
            yield start, start + len(" ".join(phrase))
        elif _is_unusual(value) and _PHRASE_END.match(text, end):
            yield span


def _generated(text: str, strict: bool) -> Iterator[Span]:
    for run in _RUN.finditer(text):
        value, (start, end) = run[0], run.span()
        if not (_DIGIT.search(value) or len(value) >= 16) or _NOT_SECRET.fullmatch(value):
            continue
        for first, last in _random_parts(text, start, end):
            before = text[max(first - 100, 0) : first]
            suspect = strict and not _SHORT_HASH.fullmatch(text, first, last)
            is_public = _CALLED_HASH.search(before[-40:]) or _RESOURCE.fullmatch(text, first, last)
            if not is_public and (suspect or _is_key(text, first, last, before)):
                yield first, last
    if strict:
        yield from (match.span() for match in _SYMBOLS.finditer(text))


def _random_parts(text: str, start: int, end: int) -> Iterator[Span]:
    """The whole run if it is base64, and else those of a path's or a URL's segments that hold such a part."""
    segments = [
        segment.span()
        for segment in _SEGMENT.finditer(text, start, end)
        if looks_random(segment[0]) or any(map(looks_random, _PIECE.findall(segment[0])))
    ]
    run = text[start:end]
    if "/" in run and not _FOLDER.search(run) and looks_random(run):
        yield start, end
    else:
        yield from segments


def _is_key(text: str, start: int, end: int, before: str) -> bool:
    """Whether a random value is more than a hash or an id."""
    value = text[start:end]
    if _LONG.match(value) and not _ID.match(value):
        return True
    if len(value) >= 12 and (_CALLED_SECRET.search(before) or _CALLED_SECRET_AFTER.match(text, end)):
        return True
    return len(value) >= 20 and any(
        match.start() < end and match.end() > start
        for rule in _issuers_rules()
        for match in rule.finditer(text, max(start - 60, 0), min(end, start + 300) + 60)
    )


@cache
def _issuers_rules() -> list[re.Pattern[str]]:
    """Loaded only once a value needs them, since the package takes longer to import than a hook to run."""
    modules = [import_module(f"detect_secrets.plugins.{name}") for name in _ISSUERS.split()]
    return [
        rule
        for module in modules
        for plugin in vars(module).values()
        if isinstance(plugin, type) and plugin.__module__ == module.__name__
        for rule in getattr(plugin, "denylist", ())
    ]
