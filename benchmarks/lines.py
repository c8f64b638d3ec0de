"""A measured line, its goal, and the table that shows them."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import floor, log10


@dataclass(frozen=True)
class Figure:
    value: float
    unit: str

    def __str__(self) -> str:
        return f"{_rounded(self.value)} {self.unit}"


@dataclass(frozen=True)
class Goal:
    bound: float
    at_least: bool
    # With a unit it bounds our figure. With none it bounds the ratio to the baseline.
    unit: str = ""

    def __str__(self) -> str:
        return f"{'≥' if self.at_least else '≤'} {self.bound:,g}{f' {self.unit}' if self.unit else '×'}"


def at_least(bound: float, unit: str = "") -> Goal:
    return Goal(bound, True, unit)


def at_most(bound: float, unit: str = "") -> Goal:
    return Goal(bound, False, unit)


@dataclass(frozen=True)
class Line:
    work: str
    ours: Figure
    against: str = ""
    baseline: Figure | None = None
    goal: Goal | None = None

    @property
    def ratio(self) -> float | None:
        return self.ours.value / self.baseline.value if self.baseline else None

    @property
    def verdict(self) -> str:
        if self.goal is None:
            return ""
        judged = self.ours.value if self.goal.unit else self.ratio
        assert judged is not None, "A goal for a ratio needs a baseline."
        met = judged >= self.goal.bound if self.goal.at_least else judged <= self.goal.bound
        return "met" if met else "**missed**"


def rate(count: int, seconds: float, what: str = "rows") -> Figure:
    return Figure(count / seconds, f"{what}/s")


def duration(seconds: float) -> Figure:
    return Figure(seconds, "s")


def growth(work: str, seconds: float, seconds_at_a_tenth: float) -> Line:
    tenth = duration(seconds_at_a_tenth)
    return Line(f"{work}: growth", duration(seconds), "a tenth of the input", tenth, at_most(12))


def table(lines: Iterable[Line]) -> str:
    heading = ("Work", "Rowledger", "Baseline", "Its figure", "Ratio", "Goal", "")
    rule = ("---", "--:", "---", "--:", "--:", "--:", "---")
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (heading, rule, *map(_cells, lines)))


def _cells(line: Line) -> tuple[str, ...]:
    ratio = "" if line.ratio is None else f"{_rounded(line.ratio)}×"
    baseline, goal = str(line.baseline or ""), str(line.goal or "")
    return line.work, str(line.ours), line.against, baseline, ratio, goal, line.verdict


def _rounded(value: float) -> str:
    """To three figures, or to a whole number if that has more."""
    return f"{value:,.{max(0, 2 - floor(log10(value))) if value else 0}f}"
