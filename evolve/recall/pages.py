"""Cutting what recall returns into pages that fit a cap."""

from collections.abc import Sequence

from evolve.errors import InvalidInput
from evolve.recall.history import Item
from evolve.tokens import head

_LABEL_TOKENS = 20


def line_range(text: str, first: int, last: int) -> str:
    """Lines count from 1, and 0 leaves that end open."""
    lines = text.split("\n")
    if first > len(lines) or 0 < last < first:
        raise InvalidInput(f"there are no lines {first} to {last or 'the end'}: it has {len(lines)}")
    return "\n".join(lines[max(first - 1, 0) : last or None])


def text_pages(text: str, cap: int) -> list[str]:
    """Joined, they are `text` exactly. A page ends with a line where it can."""
    pages, start = [], 0
    while start < len(text):
        page = head(text[start : start + 4 * cap], cap)
        if start + len(page) < len(text) and (end := page.rfind("\n") + 1) > len(page) // 2:
            page = page[:end]
        pages.append(page)
        start += len(page)
    return pages or [""]


def item_pages(items: Sequence[Item], cap: int) -> list[list[Item]]:
    """An item too large for a page has one to itself."""
    pages: list[list[Item]] = [[]]
    used = 0
    for item in items:
        if pages[-1] and used + item.tokens + _LABEL_TOKENS > cap:
            pages.append([])
            used = 0
        pages[-1].append(item)
        used += item.tokens + _LABEL_TOKENS
    return pages


def position(page: int, count: int) -> str:
    """What to tell the reader about the other pages."""
    if page > count:
        raise InvalidInput(f"there is no page {page}: it has {count}")
    more = f"; ask for page {page + 1} to go on" if page < count else ""
    return f"\n[Page {page} of {count}{more}.]" if count > 1 else ""
