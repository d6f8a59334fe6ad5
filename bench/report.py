"""The table, the chart and their place in the docs."""

import math
import os
import platform
import re
from dataclasses import dataclass
from html import escape
from pathlib import Path

PAGE = Path(__file__).resolve().parent.parent / "docs" / "performance.md"
_BEGIN, _END = "<!-- results -->", "<!-- /results -->"


@dataclass(frozen=True)
class Line:
    """A comparison, or with `works` a plain check."""

    measure: str
    talos: float = 0
    against: str = ""
    other: float = 0
    limit: float | None = None  # Of the ratio. Without one the line only informs.
    below: bool = False  # Whether reaching the limit is already a miss.
    unit: str = "ms"
    works: bool | None = None

    @property
    def ratio(self) -> float | None:
        return self.talos / self.other if self.other else None

    @property
    def holds(self) -> bool | None:
        if self.limit is None or self.ratio is None:
            return self.works
        return self.ratio < self.limit if self.below else self.ratio <= self.limit

    @property
    def target(self) -> str:
        if self.limit is None:
            return "none" if self.works is None else "works"
        number = f"1/{1 / self.limit:.0f}" if self.limit < 1 else f"{self.limit:g}"
        return f"{'<' if self.below else '≤'} {number}"

    def cells(self) -> list[str]:
        figures = ["", "", ""]
        if self.ratio is not None:
            figures = [self._amount(self.talos), f"{self.against}: {self._amount(self.other)}", f"{self.ratio:.2f}"]
        return [self.measure, *figures, self.target, {True: "yes", False: "**no**", None: ""}[self.holds]]

    def _amount(self, value: float) -> str:
        return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f} {self.unit}"


def table(lines: list[Line]) -> str:
    rows = [["Measure", "Talos", "Against", "Ratio", "Target", "Holds"], ["---"] * 6, *(one.cells() for one in lines)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def hardware() -> str:
    found = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    processor, kernel = found[1] if found else platform.machine(), platform.release().partition("-")[0]
    return f"{processor}, {len(os.sched_getaffinity(0))} cores, {memory:.0f} GiB, Linux {kernel}"


def chart(lines: list[Line]) -> str:
    """Each ratio as a share of its target, so that one line marks every target."""
    bars = [(line, line.ratio, line.ratio / line.limit) for line in lines if line.ratio and line.limit]
    left, span, top, pitch = 290, 360, 50, 22
    most, bottom = min(3, max(1.25, *(share for _, _, share in bars))), top + pitch * len(bars)
    mark, height = left + math.floor(span / most), bottom + 15
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="860" height="{height}" viewBox="0 0 860 {height}" '
        'font-family="sans-serif" font-size="12" fill="#222" role="img">',
        "<title>Each measure of Talos against its target</title>",
        '<rect width="100%" height="100%" fill="#fff"/>',
        '<text x="12" y="22" font-size="14" font-weight="bold">Talos against its targets: shorter is better</text>',
        f'<text x="{mark}" y="{top - 8}" text-anchor="middle">target</text>',
    ]
    for number, (line, ratio, share) in enumerate(bars):
        y, width = top + pitch * number, span * min(share, most) / most
        name, against = (escape(text.replace("`", "")) for text in (line.measure, line.against))
        colour = "#2a7f9e" if line.holds else "#d1603d"
        parts += [
            f'<text x="{left - 8}" y="{y + 13}" text-anchor="end">{name}</text>',
            f'<rect x="{left}" y="{y + 2}" width="{width:.1f}" height="15" fill="{colour}"/>',
            f'<text x="{left + span + 10}" y="{y + 13}">{ratio:.2f}× {against} ({escape(line.target)})</text>',
        ]
    parts.append(f'<path d="M{mark} {top - 4}V{bottom}" stroke="#222" stroke-dasharray="4 3"/>')
    return "\n".join([*parts, "</svg>\n"])


def write(lines: list[Line], text: str) -> None:
    before, _, rest = PAGE.read_text().partition(_BEGIN)
    picture = "![Each measure against its target](performance.svg)"
    PAGE.with_suffix(".svg").write_text(chart(lines))
    PAGE.write_text(f"{before}{_BEGIN}\n\n{picture}\n\n{text}\n\n{_END}{rest.partition(_END)[2]}")
