"""The curve or the surface of a model with one or two inputs, and its centres."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Ellipse, Patch, Rectangle

from rbfgen.arrays import Floats, Ints
from rbfgen.model import Network
from rbfgen.report.canvas import (
    MAX_PANELS,
    Plot,
    dots,
    finish,
    label,
    output_panels,
    panel,
    some_rows,
)
from rbfgen.report.centers import list_centers
from rbfgen.report.sample import ReportRows, model_answers
from rbfgen.report.tables import count

_MAX_WIDTHS = 24  # beyond which they hide the plot
_MAX_KEYS = 20
_MARGIN = 0.05  # around a plot, in spans
_REACH = 0.5  # how far past the data, in spans, a plot goes to take in a centre


class _View:
    """The trained range of the inputs that matter, widened to the centres near it."""

    def __init__(self, network: Network, slots: Ints) -> None:
        self.network, self.slots = network, slots
        columns = [network.inputs[slot] for slot in slots]
        self.names = [label(column.name) for column in columns]
        self.trained = np.array([(column.low, column.high) for column in columns])
        spans = np.array([[column.span] for column in columns])
        listing = list_centers(network)
        centers = listing.centers[:, slots]
        low, high = (self.trained + spans * [-_REACH, _REACH]).T
        inside = ((centers >= low) & (centers <= high)).all(axis=1)
        self.centers, self.widths = centers[inside], listing.widths[:, slots][inside]
        points = np.vstack([self.centers, self.trained.T])
        extremes = np.column_stack([points.min(axis=0), points.max(axis=0)])
        self.is_widened = bool((extremes != self.trained).any())
        self.limits = extremes + spans * [-_MARGIN, _MARGIN]
        self.has_widths = (
            network.n_centers <= _MAX_WIDTHS
            and network.layer.projection is None
            and network.basis != "thin_plate"
        )
        beyond = count(int((~inside).sum()), "more lies", "more lie")
        self.beyond = "" if inside.all() else f" {beyond} beyond the plot."
        self.beyond += " Dashes mark the trained range." * self.is_widened

    def rows(self, points: Floats) -> Floats:
        rows = np.tile(self.network.layer.offset, (len(points), 1))
        rows[:, self.slots] = points
        return rows


def shape_plots(network: Network, sample: ReportRows) -> list[Plot]:
    slots = np.flatnonzero(network.layer.used_inputs)
    if len(slots) not in (1, 2) or network.anomaly:
        return []
    return [(_curve if len(slots) == 1 else _surface)(_View(network, slots), sample)]


def _curve(view: _View, sample: ReportRows) -> Plot:
    network = view.network
    x = np.linspace(view.limits[0, 0], view.limits[0, 1], 600)
    values = network.scores(view.rows(x[:, None]))
    at_centers = network.scores(view.rows(view.centers)) if len(view.centers) else values[:0]
    if network.classes:
        figure, axes = panel()
        for name, scores in zip(network.classes.labels[:MAX_PANELS], values.T, strict=False):
            axes.plot(x, scores, label=label(name))
        figure.legend(loc="outside right upper")
        panels, heights, names = [axes], at_centers.max(axis=1, keepdims=True), ["class score"]
        rest = f" The first {MAX_PANELS} classes are shown." * (network.n_outputs > MAX_PANELS)
    else:
        figure, panels, rest = output_panels(network)
        heights, names = at_centers, list(map(label, network.output_names))
        for index, axes in enumerate(panels):
            if sample.truth is not None:
                rows = some_rows(len(sample.X))
                dots(axes, sample.X[rows, view.slots[0]], sample.truth[rows, index], "0.55")
            axes.plot(x, values[:, index])
    for axes, height, name in zip(panels, heights.T, names, strict=False):
        axes.set(xlim=view.limits[0], xlabel=view.names[0], ylabel=name)
        centers, widths = view.centers[:, 0], np.minimum(view.widths[:, 0], np.ptp(view.limits))
        axes.plot(centers, height, "o", color="C3", markersize=5 if view.has_widths else 3)
        for edge in view.trained[0] if view.is_widened else ():
            axes.axvline(edge, color="0.3", linestyle="--", linewidth=0.8)
        if view.has_widths:
            axes.hlines(height, centers - widths, centers + widths, color="C3", linewidth=0.7)
    bars = ", with a bar one width to each side" if view.has_widths else ""
    return finish(figure, "Curve and centres", f"Red dots are centres{bars}.{view.beyond}{rest}")


def _surface(view: _View, sample: ReportRows) -> Plot:
    network = view.network
    steps = 240 if network.classes and network.n_centers < 1000 else 100
    x, y = np.meshgrid(*(np.linspace(low, high, steps) for low, high in view.limits))
    answers = model_answers(network, view.rows(np.column_stack([x.ravel(), y.ravel()])))
    extent = (view.limits[0, 0], view.limits[0, 1], view.limits[1, 0], view.limits[1, 1])
    if network.classes:
        figure, axes = panel(height=5)
        panels, rest = [axes], ""
        palette = colormaps["tab10" if network.n_outputs <= 10 else "tab20"]
        colors = palette(np.arange(network.n_outputs) % palette.N)
        regions = colors[answers.reshape(x.shape)]
        axes.imshow(
            regions, extent=extent, origin="lower", aspect="auto", alpha=0.25, interpolation="none"
        )
        if sample.truth is not None:
            rows = some_rows(len(sample.X))
            shades = np.vstack([colors, (0.5, 0.5, 0.5, 1)])[sample.truth[rows]]
            points = sample.X[rows][:, view.slots]
            axes.scatter(points[:, 0], points[:, 1], s=10, c=shades, linewidths=0, rasterized=True)
            rest = " Dots are the data, in the colour of their true class."
        if network.n_outputs <= _MAX_KEYS:
            pairs = zip(colors, network.classes.labels, strict=True)
            keys = [Patch(color=color, label=label(name)) for color, name in pairs]
            figure.legend(handles=keys, loc="outside right upper")
    else:
        figure, panels, rest = output_panels(network, gap=0.6)
        bands = ListedColormap(colormaps["viridis"](np.linspace(0.15, 1, 24)))
        for axes, values, name in zip(panels, answers.T, network.output_names, strict=False):
            image = axes.imshow(
                values.reshape(x.shape),
                bands,
                extent=extent,
                origin="lower",
                aspect="auto",
                interpolation="bilinear",
                interpolation_stage="data",
            )
            figure.colorbar(image, ax=axes, label=label(name))
    for axes in panels:
        _mark_centers(axes, view)
    rings = ", each with a ring at one width" if view.has_widths else ""
    title = "Class regions and centres" if network.classes else "Surface and centres"
    return finish(figure, title, f"White dots are centres{rings}.{view.beyond}{rest}")


def _mark_centers(axes: Axes, view: _View) -> None:
    size = 30 if len(view.centers) < 100 else 9
    axes.scatter(
        view.centers[:, 0],
        view.centers[:, 1],
        s=size,
        color="white",
        edgecolors="black",
        linewidths=0.6,
        zorder=3,
    )
    if view.is_widened:
        (left, right), (bottom, top) = view.trained
        axes.add_patch(Rectangle((left, bottom), right - left, top - bottom, fill=False, ls="--"))
    if view.has_widths:
        widths = np.minimum(view.widths, 100 * np.ptp(view.limits, axis=1))
        for center, (wide, high) in zip(view.centers, 2 * widths, strict=True):
            axes.add_patch(Ellipse(center, wide, high, fill=False, linewidth=0.6, alpha=0.45))
    axes.set(xlim=view.limits[0], ylim=view.limits[1], xlabel=view.names[0], ylabel=view.names[1])
