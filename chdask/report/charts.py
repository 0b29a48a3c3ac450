"""Charts for pages. Their text is HTML and their lines are SVG, so they fit any width."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

_SIDE = 1000
"""Of the SVG's square, which is stretched over the chart."""


class Axis(NamedTuple):
    """A linear scale from the left or the bottom, with its title and the text of its ticks."""

    low: float
    high: float
    title: str
    ticks: Mapping[Any, str]

    def percent(self, value: float) -> float:
        """How far along the axis a value lies."""
        return round(100 * (float(value) - self.low) / (self.high - self.low), 2)


class Mark(NamedTuple):
    """Text at a place."""

    x: float
    y: float
    text: str
    style: str


class Link(NamedTuple):
    """A strip of a chart that leads to a page."""

    start: float
    stop: float
    target: str
    title: str


def rounded_axis(low: float, high: float, title: str) -> Axis:
    """An axis from `low` to the first round number that is at least `high`."""
    rough = (high - low if high > low else 1) / 5
    power = 10 ** np.floor(np.log10(rough))
    step = next(each * power for each in (1, 2, 5, 10) if each * power >= rough)
    values = low + step * np.arange(max(np.ceil((high - low) / step), 1) + 1)
    return Axis(low, values[-1], title, {value: f"{value:g}" for value in values.tolist()})


def runs(selected: np.ndarray) -> list[slice]:
    """The unbroken stretches of True."""
    edges = np.flatnonzero(np.diff(selected, prepend=False, append=False)).tolist()
    return [slice(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True)]


@dataclass
class Chart:
    """What the macro `chart` draws. A style is a class of `style.css`."""

    description: str
    x: Axis
    y: Axis
    image: str = ""
    paths: list[tuple[str, str]] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)
    links: list[Link] = field(default_factory=list)

    def _points(self, x: np.ndarray, y: np.ndarray) -> str:
        across = _SIDE * (x - self.x.low) / (self.x.high - self.x.low)
        down = _SIDE * (self.y.high - y) / (self.y.high - self.y.low)
        pairs = zip(across.tolist(), down.tolist(), strict=True)
        return " ".join(f"{a:.1f},{b:.0f}" for a, b in pairs)

    def line(self, x: np.ndarray, y: np.ndarray, style: str) -> None:
        """A line with gaps at NaN. A lone value is a dot."""
        pieces = [f"M{self._points(x[run], y[run])}h0" for run in runs(np.isfinite(y))]
        self.paths.append((style, "".join(pieces)))

    def band(self, x: np.ndarray, low: np.ndarray, high: np.ndarray, style: str) -> None:
        """The area between two lines."""
        pieces = [
            f"M{self._points(x[run], low[run])} {self._points(x[run][::-1], high[run][::-1])}z"
            for run in runs(np.isfinite(low + high))
        ]
        self.paths.append((style, "".join(pieces)))

    def box(self, start: float, stop: float, low: float, high: float, style: str) -> None:
        """A rectangle."""
        corners = np.array([start, stop, stop, start]), np.array([low, low, high, high])
        self.paths.append((style, f"M{self._points(*corners)}z"))

    def rule(self, x: float, style: str) -> None:
        """A line from the bottom to the top."""
        self.line(np.array([x, x]), np.array([self.y.low, self.y.high]), style)
