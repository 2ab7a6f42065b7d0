"""Choosing whole messages out of a dialogue that is too long to read sentence by sentence."""

from collections.abc import Sequence

from evolve.context.dialogue import Remark
from evolve.context.thinning import SPEAKERS, is_users_line, size_of
from evolve.folds.assent import accepts, objects
from evolve.folds.statements import firmness

_NEWEST = 0.3
"""Their share of the size."""


def shortlist(remarks: Sequence[Remark], limit: int) -> list[Remark]:
    """In `limit` tokens: the newest, then those whose words bind the most. An answer keeps its question."""
    if size_of(remarks) <= limit:
        return list(remarks)
    units: list[list[Remark]] = []
    for remark in remarks:
        if units and _answers(remark, units[-1][-1]):
            units[-1].append(remark)
        else:
            units.append([remark])
    sizes, older, room = list(map(size_of, units)), len(units), limit
    while room - sizes[older - 1] >= (1 - _NEWEST) * limit and older > 1:
        older -= 1
        room -= sizes[older]

    def worth(index: int) -> tuple[float, int]:
        firm = max(SPEAKERS[remark.speaker] ** 2 * (0.2 + firmness(remark.text)) for remark in units[index])
        return firm / max(sizes[index], 25) ** 0.5, index

    kept, texts = set(range(older, len(units))), set[tuple[str, ...]]()
    for index in sorted(range(older), key=worth, reverse=True):
        if sizes[index] <= room and (text := tuple(r.name + r.text for r in units[index])) not in texts:
            room -= sizes[index]
            kept.add(index)
            texts.add(text)
    return [remark for index in sorted(kept) for remark in units[index]]


def _answers(remark: Remark, before: Remark) -> bool:
    if before.speaker != "agent" or not is_users_line(remark):
        return False
    return "?" in before.text[-200:].replace("？", "?") or objects(remark.text) or accepts(remark.text)
