"""Spending by day and model, as stacked bars."""

from collections import Counter
from typing import NamedTuple

from talos_cloud._core.clock import DAY, written

DAYS = 30
_COLOURS = 6
_OTHERS = "all others"


class Series(NamedTuple):
    label: str
    colour: int
    total: int


class Block(NamedTuple):
    series: Series
    date: str
    amount: int
    left: float  # These three are in percent of the chart.
    top: float
    height: float


class Chart(NamedTuple):
    series: list[Series]
    blocks: list[Block]
    ceiling: int
    dates: list[str]  # The first, the middle and the last.


def chart_of(spent: dict[tuple[int, str], int], first_day: int) -> Chart:
    totals: Counter[str] = Counter()
    for (_, label), amount in spent.items():
        totals[label] += amount
    named = [label for label, _ in totals.most_common(_COLOURS if len(totals) <= _COLOURS else _COLOURS - 1)]
    merged: Counter[tuple[int, str]] = Counter()
    for (day, label), amount in spent.items():
        merged[day, label if label in named else _OTHERS] += amount
    days = range(first_day, first_day + DAYS)
    labels = [*named, *[_OTHERS] * (len(named) < len(totals))]
    series = [Series(label, index, sum(merged[day, label] for day in days)) for index, label in enumerate(labels)]
    ceiling = _round_up(max(sum(merged[day, label] for label in labels) for day in days))
    blocks = []
    for index, day in enumerate(days):
        top = 100.0
        for one in series:
            if amount := merged[day, one.label]:
                top -= (height := amount * 100 / ceiling)
                blocks.append(Block(one, _date(day), amount, index * 100 / DAYS, top, height))
    return Chart(series, blocks, ceiling, [_date(day) for day in (days[0], days[DAYS // 2], days[-1])])


def _date(day: int) -> str:
    return written(day * DAY, "%b %d")


def _round_up(amount: int) -> int:
    unit: int = 10 ** (len(str(amount := max(amount, 10))) - 1)
    return next(step * unit for step in (1, 2, 4, 6, 8, 10) if step * unit >= amount)
