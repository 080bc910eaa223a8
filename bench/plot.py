"""Draws each contestant's speed, relative to the fastest peer, as an SVG of small panels."""

import math
from itertools import groupby
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from results import TITLES, Row, summary

# Okabe and Ito's colours, which readers with colour blindness can tell apart.
COLOURS = {
    "intel": "#cc79a7",
    "mpich": "#009e73",
    "openmpi": "#0072b2",
    "ucc": "#777777",
    "tutti": "#d55e00",
}
COLUMNS = 4
HEADER, MARGIN = 100, 16
PANEL_WIDTH, PANEL_HEIGHT = 250, 200
AXIS_WIDTH, PLOT_WIDTH, PLOT_HEIGHT = 38, 200, 140


def add(parent: Element, tag: str, text: str | None = None, **attributes: str | float) -> Element:
    element = SubElement(parent, tag)
    element.text = text
    for name, value in attributes.items():
        element.set(name.replace("_", "-"), value if isinstance(value, str) else f"{value:.1f}")
    return element


def size_label(size: int) -> str:
    for unit, suffix in ((1 << 20, "M"), (1 << 10, "K")):
        if size >= unit:
            return f"{size / unit:.0f}{suffix}"
    return str(size)


def draw_panel(panel: Element, rows: list[Row], lowest: int, highest: int) -> None:
    """The vertical axis runs from 2 ** lowest to 2 ** highest."""

    def y_of(speed: float) -> float:
        return PLOT_HEIGHT * (highest - math.log2(speed)) / (highest - lowest)

    add(panel, "text", rows[0].cell.panel, x=0, y=-10, font_weight="bold")
    for power in range(lowest, highest + 1):
        y = y_of(2.0**power)
        add(panel, "line", x1=0, x2=PLOT_WIDTH, y1=y, y2=y, stroke="#ddd" if power else "#000")
        label = f"{2**power}x" if power >= 0 else f"1/{2**-power}"
        add(panel, "text", label, x=-6, y=y + 4, text_anchor="end", font_size=10)
    xs = [PLOT_WIDTH * (i + 0.5) / len(rows) for i in range(len(rows))]
    for x, row in zip(xs, rows):
        label = size_label(row.cell.size)
        add(panel, "text", label, x=x, y=PLOT_HEIGHT + 15, text_anchor="middle", font_size=10)
    for name, colour in COLOURS.items():
        if name in rows[0].times:
            weight = 2.5 if name == "tutti" else 1.2
            points = [(x, y_of(row.speed(name))) for x, row in zip(xs, rows)]
            path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
            add(panel, "polyline", points=path, fill="none", stroke=colour, stroke_width=weight)
            for x, y in points:
                add(panel, "circle", cx=x, cy=y, r=weight + 1, fill=colour)


def write_svg(path: Path, title: str, rows: list[Row]) -> None:
    panels = [list(group) for _, group in groupby(rows, lambda row: row.cell.panel)]
    powers = [math.log2(row.speed(name)) for row in rows for name in row.times]
    lowest, highest = math.floor(min(powers)), max(1, math.ceil(max(powers)))
    width = 2 * MARGIN + COLUMNS * PANEL_WIDTH
    height = HEADER + math.ceil(len(panels) / COLUMNS) * PANEL_HEIGHT

    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {width} {height}")
    add(svg, "title", title)
    add(svg, "rect", width=width, height=height, fill="#fff")
    page = add(svg, "g", font_family="sans-serif", font_size=12)
    add(page, "text", title, x=MARGIN, y=26, font_size=16, font_weight="bold")
    add(page, "text", summary(rows), x=MARGIN, y=46)
    axes = "Speed over the fastest peer (higher is better), by bytes in a block"
    add(page, "text", axes, x=MARGIN, y=72)
    for i, name in enumerate(n for n in TITLES if any(n in row.times for row in rows)):
        add(page, "circle", cx=530 + 95 * i, cy=68, r=5, fill=COLOURS[name])
        add(page, "text", TITLES[name], x=540 + 95 * i, y=72)
    for i, group in enumerate(panels):
        left = MARGIN + AXIS_WIDTH + i % COLUMNS * PANEL_WIDTH
        top = HEADER + 20 + i // COLUMNS * PANEL_HEIGHT
        draw_panel(add(page, "g", transform=f"translate({left} {top})"), group, lowest, highest)
    indent(svg)
    ElementTree(svg).write(path, encoding="unicode")
