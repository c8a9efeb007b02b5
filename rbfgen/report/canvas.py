"""What the plots share: panels, labels, and the way from a figure to the page."""

import base64
import io
import math
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rbfgen.arrays import Ints
from rbfgen.model import Network
from rbfgen.report.tables import printable

MAX_PANELS = 12
_MAX_POINTS = 3000
_LONGEST_LABEL = 32


@dataclass(frozen=True)
class Plot:
    title: str
    caption: str
    svg_base64: str


def finish(figure: Figure, title: str, caption: str) -> Plot:
    stream = io.BytesIO()
    figure.savefig(stream, format="svg", dpi=130, metadata={"Date": None, "Creator": None})
    return Plot(title, caption, base64.b64encode(stream.getvalue()).decode())


def panel(width: float = 7.5, height: float = 4.2) -> tuple[Figure, Axes]:
    figure = Figure((width, height), layout="constrained")
    return figure, figure.add_subplot()


def output_panels(network: Network, gap: float = 0.42) -> tuple[Figure, list[Axes], str]:
    """A panel for each output, and a sentence if there is no room for them all."""
    shown = min(network.n_outputs, MAX_PANELS)
    if shown == 1:
        figure, axes = panel()
        return figure, [axes], ""
    columns = 2 if shown in (2, 4) else 3
    rows = math.ceil(shown / columns)
    height = rows * (3.7 if columns == 2 else 2.8)
    figure = Figure((11, height))
    # Fixed margins, since a solved layout of a dozen panels takes seconds.
    figure.subplots_adjust(0.09, 0.55 / height, 0.94, 1 - 0.3 / height, gap, 0.45)
    panels = [figure.add_subplot(rows, columns, index + 1) for index in range(shown)]
    for axes in panels:
        axes.locator_params(nbins=3 if columns == 3 else 5)
    rest = f" The first {shown} of {network.n_outputs} outputs are shown."
    return figure, panels, rest if shown < network.n_outputs else ""


def label(name: object) -> str:
    text = printable(name)
    text = text if len(text) <= _LONGEST_LABEL else f"{text[: _LONGEST_LABEL - 1]}…"
    return f" {text}" if text.startswith("_") else text  # which a legend would leave out


def some_rows(count: int) -> Ints:
    """As many as a scatter plot can show."""
    return np.random.default_rng(0).permutation(count)[:_MAX_POINTS]


def dots(axes: Axes, x: np.ndarray, y: np.ndarray, color: str = "C0") -> None:
    sparse = len(x) < 300
    size, alpha = (14, 0.7) if sparse else (7, 0.4)
    axes.scatter(x, y, s=size, color=color, alpha=alpha, linewidths=0, rasterized=not sparse)
