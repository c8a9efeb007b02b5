"""The plots of a report, but for the model's shape."""

import warnings

import matplotlib.style
import numpy as np
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from rbfgen.arrays import Array, Floats
from rbfgen.lower import accepted_ranges
from rbfgen.lower.heads import head_of
from rbfgen.lower.interface import to_float32
from rbfgen.model import Classes, metrics
from rbfgen.report.alarms import alarm_plots
from rbfgen.report.canvas import Plot, dots, finish, label, output_panels, panel, some_rows
from rbfgen.report.measure import PRECISIONS, Report, Variant
from rbfgen.report.sample import model_answers
from rbfgen.report.shape import shape_plots
from rbfgen.report.tables import score_figure, score_title

_STYLE = {
    "text.parse_math": False,  # a $ in a name is a dollar sign
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "svg.hashsalt": "rbfgen",  # the same report gives the same bytes
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "legend.frameon": False,
}
_MARKERS = dict(zip(PRECISIONS, "os^", strict=True))
_MAX_NAMED_CLASSES = 30
_MIN_ERROR = 1e-9  # a logarithmic axis cannot show 0


def draw_plots(report: Report) -> list[Plot]:
    network, sample = report.network, report.sample
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        plots = []
        if sample.truth is not None:
            answers = model_answers(network, sample.X)
            if network.classes:
                plots.append(_confusion(network.classes, sample.truth, answers))
            else:
                plots += _fit_and_residuals(report, sample.truth, answers)
        plots += alarm_plots(network, sample) + shape_plots(network, sample)
        return plots + _quantisation(report) + _accuracy_against_cycles(report)


def _fit_and_residuals(report: Report, truth: Array, answers: Array) -> list[Plot]:
    network, rows = report.network, some_rows(len(truth))
    fit, fit_panels, rest = output_panels(network)
    residuals, residual_panels, _ = output_panels(network)
    measures = zip(metrics.rmse(truth, answers), metrics.r_squared(truth, answers), strict=True)
    for index, (rmse, r_squared) in zip(range(len(fit_panels)), measures, strict=False):
        true, predicted = truth[rows, index], answers[rows, index]
        name, axes = label(network.outputs[index].name), fit_panels[index]
        dots(axes, true, predicted)
        axes.axline((true[0], true[0]), slope=1, color="0.3", linewidth=0.8)
        explained = f", R² {r_squared:.4f}" if np.isfinite(r_squared) else ""
        axes.set(xlabel=f"true {name}", ylabel="predicted")
        axes.set_title(f"RMSE {rmse:.4g}{explained}", fontsize="medium")
        axes = residual_panels[index]
        dots(axes, predicted, true - predicted)
        axes.axhline(0, color="0.3", linewidth=0.8)
        axes.set(xlabel=f"predicted {name}", ylabel="true − predicted")
    shown = f"{len(rows):,} of " * (len(rows) < len(truth)) + report.sample.description
    return [
        finish(fit, "Fit", f"The model on {shown}. A perfect one lies on the line.{rest}"),
        finish(residuals, "Residuals", f"A trend or a bend is something the model missed.{rest}"),
    ]


def _confusion(classes: Classes, truth: Array, answers: Array) -> Plot:
    names = list(map(label, classes.labels))
    counts = metrics.confusion_matrix(truth, answers, [*range(len(names)), -1])[:, :-1]
    true_names = names + ["(unknown)"] * bool(counts[-1].any())
    counts = counts[: len(true_names)]
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    longest = max(map(len, names))
    side = min(10.0, 2.6 + 0.32 * len(names) + 0.06 * longest)
    figure, axes = panel(side + 0.3, side)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none")
    axes.set(xlabel=f"predicted {label(classes.column)}", ylabel="true")
    if len(names) <= _MAX_NAMED_CLASSES:
        slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if longest > 3 else {}
        axes.set_xticks(range(len(names)), names, minor=False, **slant)
        axes.set_yticks(range(len(true_names)), true_names)
        for row, column in np.argwhere(counts):
            color = "white" if shares[row, column] > 0.55 else "black"
            axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=color)
    right = f"{metrics.accuracy(truth, answers):.2%} of {len(truth):,} rows right"
    return finish(figure, "Confusion matrix", f"The model gets {right}. Shade is the row's share.")


def _arithmetics(report: Report) -> dict[str, Variant]:
    """One variant for each way to compute, since targets that share one share its errors."""
    found: dict[str, Variant] = {}
    for variant in report.variants:
        if variant.generated:
            program = variant.generated.program
            method = ""
            has_centers = variant.generated.options.form == "centers" and not report.network.anomaly
            if has_centers and not program.integer_port:
                method = f", {program.body.centers('the report').activation.method}"
            found.setdefault(variant.precision + method, variant)
    return dict(sorted(found.items()))


def _row_errors(report: Report, variant: Variant) -> Floats:
    """Each row's largest. As in the table, only float32 answers for rounding an input to float."""
    network, X = report.network, report.sample.X
    head = head_of(network, accepted_ranges(network))
    exact = head.exact(network.sums(X if variant.precision == "float32" else to_float32(X)))
    assert variant.result
    errors = head.errors(variant.result.outputs, exact.outputs) / head.error_scales(X)
    return np.asarray(errors.max(axis=1))


def _quantisation(report: Report) -> list[Plot]:
    network, title = report.network, "Quantisation error"
    variants = _arithmetics(report)
    if not variants:
        return []
    figure, axes = panel(height=3.6)
    if network.head == "vote":  # its scores are whole votes, with no small errors to show
        figure.set_figheight(0.9 + 0.45 * len(variants))
        changed = [100 * v.generated.accuracy.figure for v in variants.values() if v.generated]
        axes.bar_label(axes.barh(list(variants), changed), fmt="%.2g%%", padding=3)
        axes.set(xlabel="labels changed (%)", xlim=(0, 1.2 * max(*changed, 100 * report.tolerance)))
        caption = f"Where the C's label differs from the model's, on {report.sample.description}."
    else:
        for name, variant in variants.items():
            errors = _row_errors(report, variant)
            shares = np.linspace(0, 1, 201)
            limits = 100 * np.quantile(np.clip(errors, _MIN_ERROR, 1e3), shares)
            axes.plot(limits, 100 * shares, label=name, marker="o", markevery=[-1], markersize=4)
        whole = "the largest score" if network.classes else "the output's range"
        whole = "the score, or of 1" if network.anomaly else whole
        axes.set(xscale="log", xlabel=f"error (% of {whole})", ylabel="rows within it (%)")
        axes.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.xaxis.set_minor_formatter(NullFormatter())
        caption = (
            f"How far the C's float functions are from the model, on {report.sample.description}. "
            "A dot marks the worst row."
        )
    if network.head in ("vote", "regression"):
        axes.axvline(100 * report.tolerance, color="0.3", linestyle="--", label="tolerance")
    figure.legend(loc="outside right upper")
    return [finish(figure, title, caption)]


def _accuracy_against_cycles(report: Report) -> list[Plot]:
    network = report.network
    points = [
        (variant, mean, score_figure(network, variant.score))
        for variant in report.variants
        if variant.score and (mean := variant.figure("mean")) and variant.target.unit == "cycles"
    ]
    if not (points and report.score) or network.anomaly:
        return []
    figure, axes = panel(height=3.8)
    targets = dict.fromkeys(variant.target.name for variant, _, _ in points)
    colors = {target: f"C{index}" for index, target in enumerate(targets)}
    for variant, cycles, achieved in points:
        color, fill = colors[variant.target.name], "none" if variant.refusal else "full"
        marker = _MARKERS[variant.precision]
        axes.plot(cycles, achieved, marker, color=color, markersize=8, fillstyle=fill, alpha=0.85)
    own = score_figure(network, report.score)
    keys = [axes.axhline(own, color="0.3", linestyle="--", linewidth=0.8, label="the model")]
    keys += [Line2D([], [], color=color, linewidth=6, label=name) for name, color in colors.items()]
    keys += [
        Line2D([], [], color="0.3", linestyle="", marker=_MARKERS[name], label=name)
        for name in dict.fromkeys(variant.precision for variant, _, _ in points)
    ]
    # Left to itself the axis would blow up differences in the last digit.
    heights = [own, *(point[2] for point in points)]
    margin = max(0.5 if network.classes else 0.02 * own, 0.1 * np.ptp(heights)) or 1.0
    axes.set_ylim(min(heights) - margin, max(heights) + margin)
    axes.set(xscale="log", xlabel="mean cycles (modelled)", ylabel=score_title(network))
    axes.set_xlim(min(point[1] for point in points) / 1.7, max(point[1] for point in points) * 1.7)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.xaxis.set_minor_formatter(NullFormatter())
    figure.legend(handles=keys, loc="outside right upper")
    caption = f"The C against the true outputs, on {report.sample.description}."
    caption += " Export refuses the hollow ones." * any(v.refusal for v, _, _ in points)
    return [finish(figure, "Accuracy against cycles", caption)]
