"""Choosing which lines of a long text to show."""

import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from math import log

from evolve import regex
from evolve.context.reducers.sampling import stretches
from evolve.tokens import CJK, quarters

_PIECE = regex.lazy(r".{1,400}?(?:[.!?;]\s+|[。！？；]|$)|.{1,400}\s|.{1,400}")
_VALUE = regex.lazy(r"(?<![A-Za-z0-9])[A-Za-z]*+\d[A-Za-z0-9]*")
_WORD = regex.lazy(rf"[{CJK}]|[^\W\d_{CJK}]{{2,}}")
_BORDER = regex.lazy(r" *[|\t] *| {2,}")
_STATES = 6
"""A column with more values holds ages or notes, of which a rare one means nothing."""
_GAP = len("[… lines 1234-5678]\n")


class Lines:
    """A text's lines, the very long ones in sentences, and how much each stands out from the rest."""

    def __init__(self, text: str) -> None:
        self.texts: list[str] = []
        self.numbers: list[int] = []
        self._unread: set[int] = set()
        """Each stands for one end of a stretch that was not looked at."""
        for first, stretch in stretches(text.removesuffix("\n")):
            if self.texts:
                self._unread |= {len(self), len(self) + 1}
                self.texts += "……"
                self.numbers += min(self.numbers[-1] + 1, first), max(first - 1, self.numbers[-1])
            for number, line in enumerate(stretch.split("\n"), first):
                pieces = [line] if len(line) <= 600 else _PIECE.findall(line)
                self.texts += pieces
                self.numbers += [number] * len(pieces)
        self.shapes = [" ".join(_VALUE.sub("0", text).split()) for text in self.texts]
        """Each line with its numbers and ids masked."""
        self.counts = Counter(self.shapes)

    def part(self, indexes: Sequence[int]) -> "Lines":
        """Those lines as a text of their own."""
        part = Lines("")
        part.texts, part.shapes = [self.texts[i] for i in indexes], [self.shapes[i] for i in indexes]
        part.numbers = [self.numbers[i] for i in indexes]
        part.counts, part._unread = (
            Counter(part.shapes),
            {n for n, i in enumerate(indexes) if i in self._unread},
        )
        return part

    def __len__(self) -> int:
        return len(self.texts)

    def is_repetitive(self) -> bool:
        """Made of near-identical lines. Prose and code compress three or four times."""
        sample = "\n".join(self.shapes[:: len(self) // 2000 + 1]).encode()
        return len(sample) > 5 * len(zlib.compress(sample))

    def oddness(self) -> list[float]:
        """From 0 for a line like the others to 1 for the one with the most words or values of its own."""
        from statistics import median  # slow to load

        rare = max(3, len(self) // 100)
        words = {shape: set(_WORD.findall(shape.lower())) for shape in self.counts}
        spread = Counter[str]()
        for shape, count in self.counts.items():
            spread.update(dict.fromkeys(words[shape], count) if count > 1 else words[shape])
        weight = {word: log(1 + len(self) / count) for word, count in spread.items() if count <= rare}
        by_shape = {shape: round(sum(weight.get(w, 0) for w in sorted(words[shape])), 6) for shape in words}
        scores = [by_shape[shape] for shape in self.shapes]
        for index in self._odd_values():
            scores[index] += log(len(self))
        usual = 1.5 * median(
            [score for score, shape in zip(scores, self.shapes, strict=True) if shape] or [0]
        )
        most = max(scores, default=0) or 1
        for index, count in self._odd_cells():  # names and ids make every row's words rare
            scores[index] = max(scores[index], most * (2 + 1 / count))
        top = max(scores, default=0)
        return [score / top if score > usual else 0 for score in scores]

    def _odd_values(self) -> list[int]:
        """Lines that differ in a place where nearly all the lines of their shape agree."""
        alike = defaultdict(list)
        for index, shape in enumerate(self.shapes):
            if self.counts[shape] >= 20:
                alike[shape].append(index)
        odd = []
        for indexes in alike.values():
            for column in zip(*(_VALUE.findall(self.texts[index]) for index in indexes), strict=False):
                seen = Counter(column)
                if sum(count for count in seen.values() if count <= 2) <= max(1, len(column) // 50):
                    odd += [index for index, value in zip(indexes, column, strict=True) if seen[value] <= 2]
        return odd

    def _odd_cells(self) -> list[tuple[int, int]]:
        """Rows of a table that differ in a column where most agree, each with how many have its value."""
        rows = [_BORDER.split(text.strip()) for text in self.texts]
        width, count = Counter(map(len, rows)).most_common(1)[0] if rows else (0, 0)
        if width < 3 or count < max(20, 0.8 * len(rows)):
            return []
        indexes, odd = [index for index, row in enumerate(rows) if len(row) == width], []
        for column in zip(*(rows[index] for index in indexes), strict=True):
            seen = Counter(column)
            if len(seen) <= _STATES and sum(n for n in seen.values() if 10 * n <= count) <= count / 10:
                pairs = zip(indexes, column, strict=True)
                odd += [(index, seen[cell]) for index, cell in pairs if 10 * seen[cell] <= count]
        return odd

    def novelty(self) -> list[float]:
        """1 for the first line of a shape and less for each repeat; 0 for a blank or much repeated line."""
        shapes, texts, result = Counter[str](), set[str](), []
        for text, shape in zip(self.texts, self.shapes, strict=True):
            shapes[shape] += 1
            folded = not shape or text in texts or (shapes[shape] > 2 and self.counts[shape] > 8)
            result.append(0 if folded else 1 / shapes[shape])
            texts.add(text)
        return result

    def choose(self, priorities: Sequence[float], limit: int) -> set[int]:
        """The most wanted lines that fit in `limit` tokens, with the marks for the gaps between them."""
        chosen: set[int] = set()
        room = 4 * limit - _GAP
        for index in sorted(range(len(self)), key=lambda index: -priorities[index]):
            if priorities[index] <= 0 or room < 8:
                break
            neighbours = (index - 1 in chosen) + (index + 1 in chosen)
            cost = quarters(self.texts[index]) + 1 + (1 - neighbours) * _GAP
            if cost <= room and index not in self._unread:
                chosen.add(index)
                room -= cost
        return chosen

    def show(self, chosen: set[int]) -> str:
        parts, previous = [], -1
        for index in [*sorted(chosen), len(self)]:
            skipped = range(previous + 1, index)
            if len(skipped) <= 2 and not any(self.shapes[blank] for blank in skipped):
                parts += ["\n"] * len(skipped)
            else:
                first, last = self.numbers[previous + 1], self.numbers[index - 1]
                parts.append(f"\n[… line {first}]" if first == last else f"\n[… lines {first}-{last}]")
            if index < len(self):
                same_line = not skipped and index > 0 and self.numbers[index] == self.numbers[previous]
                parts.append(self.texts[index] if same_line else "\n" + self.texts[index])
            previous = index
        return "".join(parts).removeprefix("\n")
