"""Just enough SVG for a report's chart. ElementTree does the escaping, so text stays text."""

from math import ceil, floor, log10
from xml.etree.ElementTree import Element, SubElement, tostring

WIDTH, HEIGHT = 880, 560
INK, FAINT, RULE = "#1f2328", "#59636e", "#d8dee4"


class Canvas:
    def __init__(self, title: str) -> None:
        frame = {"width": str(WIDTH), "height": str(HEIGHT), "viewBox": f"0 0 {WIDTH} {HEIGHT}"}
        font = {"font-family": "Helvetica, Arial, sans-serif"}
        self._root = Element("svg", {"xmlns": "http://www.w3.org/2000/svg", "role": "img", **frame, **font})
        self.add("title").text = _printable(title)
        self.add("rect", width=WIDTH, height=HEIGHT, fill="#ffffff")

    def add(self, tag: str, **attributes: str | float) -> Element:
        written = {
            name.replace("_", "-"): value if isinstance(value, str) else f"{round(value, 1):g}"
            for name, value in attributes.items()
        }
        return SubElement(self._root, tag, written)

    def text(
        self,
        x: float,
        y: float,
        text: str,
        size: int = 12,
        fill: str = INK,
        anchor: str = "start",
        **more: str,
    ) -> None:
        self.add("text", x=x, y=y, font_size=size, fill=fill, text_anchor=anchor, **more).text = _printable(
            text
        )

    def line(self, x1: float, y1: float, x2: float, y2: float, stroke: str = RULE) -> None:
        self.add("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=stroke)

    def __str__(self) -> str:
        return tostring(self._root, encoding="unicode") + "\n"


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def ticks(most: float) -> list[float]:
    """Round numbers from 0 to past `most`."""
    unit = 10 ** floor(log10(most / 5))
    step = next(unit * factor for factor in (1, 2, 5, 10) if most / (unit * factor) <= 6)
    return [step * index for index in range(ceil(most / step) + 1)]
