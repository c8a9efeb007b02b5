"""The plots of a model that raises alarms: what another threshold would catch, and at what cost."""

import numpy as np
from matplotlib.ticker import NullFormatter, StrMethodFormatter

from rbfgen.arrays import Floats
from rbfgen.model import Network
from rbfgen.report.canvas import Plot, dots, finish, label, panel, some_rows
from rbfgen.report.sample import ReportRows

_CURVE_POINTS = 300
_MIN_SCORE = 1e-3  # a logarithmic axis cannot show 0


def alarm_plots(network: Network, sample: ReportRows) -> list[Plot]:
    if network.anomaly and sample.is_data:
        scores = np.clip(network.novelty(sample.X), _MIN_SCORE, 1e30)
        return [_trend(scores, sample), _flagged_by_threshold(scores, sample)]
    if network.head == "binary" and sample.truth is not None and {0, 1} <= set(sample.truth):
        return [_recall_against_false_alarms(network, sample)]
    return []


def _trend(scores: Floats, sample: ReportRows) -> Plot:
    figure, axes = panel(height=3.6)
    rows = some_rows(len(scores))
    dots(axes, rows, scores[rows])
    axes.axhline(1, color="0.3", linestyle="--", linewidth=0.8)
    axes.set(yscale="log", xlabel="row", ylabel="novelty")
    axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.yaxis.set_minor_formatter(NullFormatter())
    caption = f"The score of {sample.description}, in order. Above the dashes is an anomaly."
    return finish(figure, "Novelty", caption)


def _flagged_by_threshold(scores: Floats, sample: ReportRows) -> Plot:
    figure, axes = panel(height=3.6)
    thresholds = np.geomspace(min(scores.min(), 0.5), max(scores.max(), 2), _CURVE_POINTS)
    axes.plot(thresholds, 100 * _share_above(scores, thresholds))
    flagged = float(np.mean(scores > 1))
    axes.plot(1, 100 * flagged, "o", color="C3")
    axes.set(xscale="log", xlabel="threshold", ylabel="rows flagged (%)")
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    caption = (
        f"The dot is the model's threshold, which flags {flagged:.2%} of {sample.description}. "
        "On normal data these are false alarms, and on a fault's data they are the recall."
    )
    return finish(figure, "Trade-off", caption)


def _recall_against_false_alarms(network: Network, sample: ReportRows) -> Plot:
    assert network.classes and sample.truth is not None
    rare = int(np.sum(sample.truth == 1) <= np.sum(sample.truth == 0))
    scores = network.sums(sample.X)[:, 0] * (1 if rare else -1)
    faults, normal = scores[sample.truth == rare], scores[sample.truth == 1 - rare]
    # One false alarm, then more and more of them: the low end is where a threshold is chosen.
    counts = np.unique(np.geomspace(1, len(normal), _CURVE_POINTS).round().astype(int))
    thresholds = np.nextafter(np.sort(normal)[-counts], -np.inf)
    figure, axes = panel(height=3.8)
    axes.plot(100 * counts / len(normal), 100 * _share_above(faults, thresholds))
    false_alarms, recall = np.mean(normal > 0), np.mean(faults > 0)
    axes.plot(100 * max(false_alarms, 1 / len(normal)), 100 * recall, "o", color="C3")
    name = label(network.classes.labels[rare])
    axes.set(xscale="log", xlabel="false alarms (%)", ylabel=f"recall of {name} (%)")
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    caption = (
        f"What each threshold would give on {sample.description}. The dot is the model's: a recall "
        f"of {recall:.1%}, with {false_alarms:.2%} false alarms. To move it, train with "
        "--false-alarms."
    )
    return finish(figure, "Trade-off", caption)


def _share_above(scores: Floats, thresholds: Floats) -> Floats:
    return np.asarray(1 - np.searchsorted(np.sort(scores), thresholds, "right") / len(scores))
