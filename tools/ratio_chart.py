"""Draws the manual's charts, which have one bar for each ratio."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from xml.etree.ElementTree import Element, SubElement, tostring

# The chart's dimensions are in pixels. Its axis is logarithmic, with ratio 1 at PAR.
ROW, NAMES, PAR, OCTAVE, WIDTH = 14, 230, 420, 170, 800
TICKS = (0.5, 0.7, 1, 1.4, 2, 3, 4)
WIN, LOSS = "#1f77b4", "#d95f02"


@dataclass
class Bar:
    name: str
    # Without a ratio, only the name is drawn.
    ratio: float | None
    is_group: bool = False
    # A second ratio, which is drawn as a dot.
    dot: float | None = None


def draw_chart(title: str, bars: Sequence[Bar]) -> str:
    height = ROW * (len(bars) + 4)
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg")
    svg.set("viewBox", f"0 0 {WIDTH} {height}")
    svg.set("style", "font: 11px sans-serif")

    def add(tag: str, text: str | None = None, **given: object) -> None:
        attributes = {name.replace("_", "-"): str(v) for name, v in given.items()}
        SubElement(svg, tag, attributes).text = text

    def place(ratio: float) -> int:
        return round(min(max(PAR + OCTAVE * math.log2(ratio), NAMES), WIDTH - 4))

    add("rect", width=WIDTH, height=height, fill="white")
    add("text", title, x=WIDTH // 2, y=ROW, text_anchor="middle")
    for tick in TICKS:
        x, color = place(tick), "black" if tick == 1 else "#ddd"
        add("text", str(tick), x=x, y=2.6 * ROW, text_anchor="middle")
        add("line", x1=x, x2=x, y1=3 * ROW, y2=height - ROW, stroke=color)
    for y, bar in zip(range(3 * ROW, height, ROW), bars, strict=False):
        weight = "bold" if bar.is_group else "normal"
        add("text", bar.name, x=2 if bar.is_group else 8, y=y + 10, font_weight=weight)
        if bar.ratio:
            left, right = sorted((PAR, place(bar.ratio)))
            color = WIN if bar.ratio >= 1 else LOSS
            add("rect", x=left, y=y + 2, width=right - left, height=ROW - 4, fill=color)
        if bar.dot:
            add("circle", cx=place(bar.dot), cy=y + ROW // 2, r=2.5)
    return tostring(svg, encoding="unicode") + "\n"
