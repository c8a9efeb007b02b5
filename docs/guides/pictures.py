"""Follow each guide, and draw its picture from the files that it leaves.

Usage, from the repository's root: python -m docs.guides.pictures [GUIDE...]
"""

import contextlib
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
from matplotlib import rc_context
from matplotlib.figure import Figure

import rbfgen
from tests.manual import follow

GUIDES = Path(__file__).resolve().parent
BLUE, ORANGE, GREEN, GREY = "#08519c", "#d95f02", "#1b9e77", "#888888"
STYLE = {
    "svg.fonttype": "none",  # text stays text, which keeps the files small
    "svg.hashsalt": "rbfgen",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 11,
    "legend.frameon": False,
}


def read(path: str) -> np.ndarray:
    return np.loadtxt(path, delimiter=",", skiprows=1)


def calibrate(figure: Figure) -> None:
    table = read("pressure.csv")
    X, pressure = table[:, :2], table[:, 2]
    terms = np.column_stack([X, np.ones(len(X))])
    linear = terms @ np.linalg.lstsq(terms, pressure)[0]
    compiled = rbfgen.compile(rbfgen.load("pressure.json"), scales={"temperature (degC)": 100})
    from_c = compiled.predict(X).ravel()
    left, right = figure.subplots(1, 2)
    for axes, estimate, color in ((left, linear, GREY), (right, from_c, BLUE)):
        errors = (estimate - pressure).reshape(len(set(X[:, 1])), -1)
        axes.plot(np.unique(pressure), errors.T, color=color, linewidth=1)
        axes.set_xlabel("pressure (kPa), a line for each temperature")
    left.set(title="A linear fit to counts and temperature", ylabel="error (kPa)")
    right.axhspan(-0.25, 0.25, color=BLUE, alpha=0.1, linewidth=0)
    right.set(title="The generated C, and the error allowed", ylim=(-0.4, 0.4))


def classify(figure: Figure) -> None:
    samples, network = read("new.csv"), rbfgen.load("fan.json")
    labels = network.predict(network.window.inputs(samples))
    colors = {"healthy": GREEN, "unbalanced": BLUE, "rubbing": ORANGE}
    axes, lines = figure.subplots(), {}
    for label, rows in zip(labels, np.arange(len(samples)).reshape(len(labels), -1), strict=True):
        (lines[label],) = axes.plot(rows, samples[rows, 0].round(), color=colors[label], lw=0.7)
        axes.axvline(rows[-1], color=GREY, linewidth=0.4)
    figure.legend(lines.values(), lines, loc="outside right center")
    axes.set(title="new.csv, coloured by the class given to each window", xlim=(0, len(samples)))
    axes.set(xlabel="sample", ylabel="radial (mg)")


def watch(figure: Figure) -> None:
    later, hottest = read("later.csv"), read("normal.csv")[:, 2].max()
    scores = rbfgen.load("motor.json").novelty(later)
    hours = np.arange(len(later)) / 60
    for axes, values, limit, name, remark in zip(
        figure.subplots(2, sharex=True),
        (later[:, 2], scores),
        (hottest, 1),
        ("temperature (°C)", "score"),
        ("the hottest in normal.csv", "threshold"),
        strict=True,
    ):
        axes.plot(hours[::2], values[::2], color=BLUE, linewidth=0.8)  # for a small file
        axes.axhline(limit, color=ORANGE, linestyle="--", linewidth=1)
        axes.text(0, limit, remark, color=ORANGE, va="bottom")
        axes.set_ylabel(name)
    axes.set(yscale="log", xlabel="hours into later.csv; the clogging starts at 10")


def scikit_learn(figure: Figure) -> None:
    axes, valve = figure.subplots(), np.linspace(15, 100, 40)
    for path, style in (("svm.json", {"color": GREY, "lw": 5, "alpha": 0.4}), ("flow.json", {})):
        network = rbfgen.load(path)
        for speed in (1400, 2100, 2800):
            flow = network.predict(np.column_stack(np.broadcast_arrays(speed, valve, 25)))
            (line,) = axes.plot(valve, flow, **{"color": BLUE, "lw": 1, **style})
            if not style:
                axes.text(101, flow[-1].item(), f"{speed} rpm", va="center")
        line.set_label(f"{path}: {network.n_centers} centres")
    axes.legend(loc="upper left")
    axes.set(xlabel="valve (%)", ylabel="flow (L/min) at 25 °C", xlim=(12, 112))


PICTURES = {
    "calibrate": calibrate,
    "classify": classify,
    "watch": watch,
    "scikit-learn": scikit_learn,
}


def draw(guide: str, path: Path) -> None:
    """The current folder must be as the guide left it."""
    with rc_context(STYLE):
        figure = Figure(figsize=(7.5, 3), layout="constrained")
        PICTURES[guide](figure)
        figure.savefig(path, metadata={"Date": None})
    # A tenth of a point is fine enough for a line, and halves the file.
    svg = re.sub(r"(?m)^L (\d+\.\d)\d* (\d+\.\d)\d* $", r"L \1 \2", path.read_text("utf-8"))
    path.write_text(svg, "utf-8")


if __name__ == "__main__":
    for guide in sys.argv[1:] or [page.stem for page in GUIDES.glob("*.md")]:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            follow(GUIDES / f"{guide}.md")
            draw(guide, GUIDES / f"{guide}.svg")
