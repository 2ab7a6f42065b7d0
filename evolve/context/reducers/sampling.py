"""Bounds the work on a huge text, of which only a few thousand tokens can be shown anyway."""

from collections.abc import Iterator

MOST_READ = 2_000_000
"""Characters."""
_END, _AROUND, _HITS = 700_000, 1500, 20
_SIGNS = ("FAIL", "ERROR", "Error", "error:", "Traceback", "panic", "FATAL", "fatal:", "Exception")


def stretches(text: str) -> Iterator[tuple[int, str]]:
    """All of it, or else its ends and its first signs of failure. Each with its first line's number."""
    if len(text) <= MOST_READ:
        yield 1, text
        return
    spans = [(0, _END), (len(text) - _END, len(text))]
    for sign in _SIGNS:
        at = _END
        for _ in range(_HITS):
            if (at := text.find(sign, at + _AROUND, len(text) - _END)) < 0:
                break
            spans.append((at - _AROUND // 3, at + _AROUND))
    number, counted, done = 1, 0, 0
    for start, end in sorted(spans):
        if end > done:
            start = max(start, done)
            start = text.find("\n", start, start + _AROUND // 4) + 1 or start if start else 0
            done = end if (newline := text.find("\n", end, end + _AROUND)) < 0 else newline
            number, counted = number + text.count("\n", counted, start), start
            yield number, text[start:done]
