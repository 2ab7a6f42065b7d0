"""What kind of text a result is, and which of its lines matter for that kind."""

import re
from collections import Counter
from collections.abc import Callable
from itertools import groupby

from evolve import regex
from evolve.context.reducers.lines import Lines
from evolve.folds.results import ERROR_LINE

FAILURE = regex.lazy(
    r"\b(?:error|fail(?:ed|ure|ing)?|fatal|panic|exception|traceback|denied|cannot|not found)\b"
    r"(?![:=] ?0\b)|[a-z](?:Error|Exception)\b|^E  |✗|✘|✕|●|^\s*(?:expected|received):|"
    r"错误|失败|异常",
    re.I,
)
_PASSES = regex.lazy(r"^\W{0,8}(?:[✓✔√]|ok\b|PASS\b|=== RUN)|(?:\bPASSED|\.\.\. ok)\b[\W\d]*$")
_OPENS_ASIDE = regex.lazy(r" ?PASS +\S|\W{0,3}(?i:warn(?:ing)?)\b")
_OPENS_FAILURE = regex.lazy(r" ?FAIL +\S")
NUMBERED = regex.lazy(r"^ *\d+(?:→|\t|: |\| ?)")
_HIT = regex.lazy(r"([^\s:]{1,300}?)[:-]\d+[:-]|([^\s:]*[/.][^\s:]*):(?!:)|((?:[^\s/]*/)+)[^\s/]*$")
_CODE = regex.lazy(
    r"[{(\[;,]\s*$|^\s*[})\]]|^\s*(?:def|class|func|function|import|from|package|const|let|var|return|if|for"
    r"|type|export|pub|fn|use|#include)\b|^\s*(?://|/\*|\* |<[/a-z])|^\s+[\w.\[\]\"', ]+ :?= |\):$"
)
_JSON_MEMBER = regex.lazy(r'\s*"[^"]+": ')
_DEFINITION = regex.lazy(
    r"^(?: *\d+(?:→|\t))?\s{0,4}(?:(?:export|pub|public|private|async|static|default) )*"
    r"(?:def|class|func|function|fn|type|interface|struct|enum|impl|trait|module)\b"
)
_SENTENCE = regex.lazy(r"[.。]\s*$|^[\s>*-]*(?:[A-Za-z’'-]+[,.;:]? +){8}")
_HEADING = regex.lazy(r"(?: *\d+(?:→|\t))?(?:#{1,4} |\[[\w. ]+\]$|[A-Z][A-Z ]{5,}:?$)")
_OPENS_DIFF = regex.lazy(r"diff -|@@ -|commit [0-9a-f]{7}|--- (?:a/|/dev/null)|\+\+\+ ")
_IN_DIFF = regex.lazy(
    r"[ +\\]|-(?!-- (?:FAIL|PASS))|\r?$|index |(?:new|old|deleted) (?:file )?mode|similarity |rename |Binary "
    r"|(?:Author|Date|Merge|Commit)\w*: "
)
SOURCE_FILE = regex.lazy(
    r"\.(?:py|[cm]?[jt]sx?|go|rs|java|kt|swift|c|h|cc|cpp|hpp|cs|rb|php|sh|sql|css|scss|vue|svelte|lua|toml|ya?ml)$"
)


def kind_of(text: str, path: str = "") -> str:
    """Judged on a sample. `path` is the file that the text was read from, if any."""
    if SOURCE_FILE.search(path):
        return "source"
    sample = [line[:300] for line in text[:40_000].split("\n") if line.strip()]
    bare = [NUMBERED.sub("", line) for line in sample]

    def share(test: Callable[[str], object], lines: list[str] = bare) -> float:
        return sum(bool(test(line)) for line in lines) / max(len(lines), 1)

    if share(_JSON_MEMBER.match) > 0.4:  # which the host has cut, or a command has printed with more
        return "json"
    if share(_HIT.match) > 0.7 and share(lambda line: re.match(r"[\d\[(:T.-]{8}", line)) < 0.3:
        return "search"
    if share(_CODE.search) > 0.3:
        return "source"
    for mark in "\t|,":
        columns, count = Counter(line.count(mark) for line in bare).most_common(1)[0] if bare else (0, 0)
        if columns >= 2 and count > max(0.9 * len(bare), 5) and share(lambda line: line.endswith(".")) < 0.5:
            return "table"
    is_prose = path.endswith((".md", ".rst", ".txt")) or share(_SENTENCE.search) > 0.3
    return "prose" if is_prose else "log"


def parts_of(lines: Lines, path: str = "") -> dict[str, list[int]]:
    """By kind, the indexes of its lines. A command line can print a diff and something else."""
    diff, rest, inside = list[int](), list[int](), False
    if not SOURCE_FILE.search(path) and any(text.startswith("@@ -") for text in lines.texts):
        for index, text in enumerate(lines.texts):
            goes_on = index > 0 and lines.numbers[index] == lines.numbers[index - 1]
            inside = bool(_OPENS_DIFF.match(text)) or (inside and (goes_on or bool(_IN_DIFF.match(text))))
            (diff if inside else rest).append(index)
    rest = rest if diff else list(range(len(lines)))
    whole = groupby(rest[:2000], lines.numbers.__getitem__)
    kind = kind_of("\n".join("".join(lines.texts[index] for index in pieces) for _, pieces in whole), path)
    return {name: indexes for name, indexes in (("diff", diff), (kind, rest)) if indexes}


def _ends(lines: Lines, first: int, last: int) -> list[float]:
    """Near 1 at the text's start and end, falling to 0 over so many lines."""
    end = len(lines) - 1
    return [max(1 - index / first, 1 - (end - index) / last, 0) for index in range(len(lines))]


def _blocks(lines: Lines, opening: re.Pattern[str]) -> list[bool]:
    """Whether each line is such an opening, or is indented under one."""
    result, inside = [], False
    for text in lines.texts:
        inside = bool(opening.match(text)) or (inside and not text[:2].strip())
        result.append(inside)
    return result


def _failures(lines: Lines) -> list[float]:
    """Up to 4 for a line that reports a failure, less for each of its kind, and some for what follows it."""
    failing = {shape for shape in lines.counts if FAILURE.search(shape) and not _PASSES.search(shape)}
    # Where most lines speak of failure, that is not what sets one apart.
    top = 4 if sum(lines.counts[shape] for shape in failing) < len(lines) / 2 else 2
    shapes, texts, result, after = Counter[str](), set[str](), [], 0.0
    columns = lines.texts, lines.shapes, lines.novelty(), _blocks(lines, _OPENS_FAILURE)
    for text, shape, new, in_report in zip(*columns, strict=True):
        failure = 0.0
        if shape in failing and text not in texts and shapes[shape] < 30:
            shapes[shape] += 1
            texts.add(text)
            failure = top / shapes[shape] ** 0.5
        result.append(max(failure, after * bool(new), in_report * new))
        after = 0.8 * max(after, failure) if max(after, failure) > 1 else 0
    return result


def _weights(lines: Lines) -> list[float]:
    """Beside a failure, a warning or what a passing suite logged counts for little, however it sounds."""
    asides = _blocks(lines, _OPENS_ASIDE)
    rest = (text for text, aside in zip(lines.texts, asides, strict=True) if not aside)
    fails = any(asides) and any(map(ERROR_LINE.search, map(str.lstrip, rest)))
    return [0.1 if fails and aside else 1 for aside in asides]


def _log(lines: Lines) -> list[float]:
    """Failures, the ends, rare lines, then one line of each shape."""
    columns = _failures(lines), _ends(lines, 6, 12), lines.oddness(), lines.novelty(), _weights(lines)
    return [
        max(5 * end, weight * max(bad, odd and 1 + 2 * odd, new / 2))
        for bad, end, odd, new, weight in zip(*columns, strict=True)
    ]


def _repetitive(lines: Lines) -> list[float]:
    """The lines unlike the rest, and failures. The ends show what the rest is like."""
    columns = _failures(lines), _ends(lines, 4, 4), lines.oddness(), _weights(lines)
    return [
        max(5 * end, weight * max(bad, odd and 2.5 + 2 * odd))
        for bad, end, odd, weight in zip(*columns, strict=True)
    ]


def _prose(lines: Lines) -> list[float]:
    """The ends and the headings, then the text from its start, with unusual lines moved up."""
    result = []
    columns = lines.novelty(), lines.oddness(), _ends(lines, 4, 3)
    for index, (new, odd, end) in enumerate(zip(*columns, strict=True)):
        heading = 2 * new * bool(_HEADING.match(lines.texts[index]))
        result.append(max(3 * end, heading, odd, new and 1 - index / len(lines)))
    return result


def _table(lines: Lines) -> list[float]:
    """The header, the first and last rows, and rows unlike the rest."""
    return [max(3 * end, odd) for end, odd in zip(_ends(lines, 12, 4), lines.oddness(), strict=True)]


def _search(lines: Lines) -> list[float]:
    """The ends, the first hit in every file, then the second, and so on."""
    hits, result = Counter[str](), []
    for text, odd, end in zip(lines.texts, lines.oddness(), _ends(lines, 1, 3), strict=True):
        found = _HIT.match(text[:300])
        place = found[found.lastindex or 0] if found else ""
        hits[place] += 1
        result.append(3 * end + odd + 1 / hits[place] / (1 + len(text) / 400))
    return result


def _diff(lines: Lines) -> list[float]:
    """Every commit's subject and file's name, then each file's changes from its top, then the rest."""
    result, depth, said = [], 0, -1
    for text in lines.texts:
        depth = 0 if text.startswith("diff ") else depth + 1
        said = 0 if text.startswith("commit ") else -1 if text.startswith(("diff ", "@@ ")) else said
        if said >= 0 and text.startswith("    ") and text.strip():  # a commit's message
            result.append(3.0 if said == 0 else 1 / (1 + said / 10))
            said += 1
        elif text.startswith(("+++ ", "commit ", "rename ", "deleted ", "Binary ")):
            result.append(2.0)
        elif text.startswith(("diff ", "index ", "--- ")):
            result.append(0.001)
        else:
            result.append((0.3 if text.startswith(" ") else 1) / (1 + depth / 20))
    return result


def _source(lines: Lines) -> list[float]:
    """An unbroken run from the top, because edits quote it, and where the first definitions are."""
    result, outline = [], 0
    for index, text in enumerate(lines.texts):
        defines = bool(_DEFINITION.match(text[:200]))
        outline += defines
        result.append(2 if defines and outline <= 60 else 1 - index / len(lines))
    return result


PRIORITIES: dict[str, Callable[[Lines], list[float]]] = {
    "diff": _diff,
    "json": _source,
    "log": _log,
    "prose": _prose,
    "repetitive": _repetitive,
    "search": _search,
    "source": _source,
    "table": _table,
}
