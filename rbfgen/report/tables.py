"""A report in words and cells, for the terminal and the page alike."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from rbfgen.lower.front_ends import front_end_of
from rbfgen.model import Network
from rbfgen.report.centers import list_centers
from rbfgen.report.measure import Report, Variant
from rbfgen.report.sample import Score
from rbfgen.run.cost import WHOLE_PATH_NOTE

_NO_FIGURE = "-"


@dataclass(frozen=True)
class TextTable:
    header: list[str]
    rows: list[list[str]]
    notes: list[str]


def printable(name: object) -> str:
    return str(name) if str(name).isprintable() else repr(str(name))


def count(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def describe_model(network: Network) -> str:
    if network.anomaly:
        ellipsoids = count(network.ellipsoids.n_centers, "ellipsoid")
        return f"An anomaly model: {count(network.n_inputs, 'input')}, {ellipsoids}"
    basis = network.basis.replace("_", " ").replace("gaussian", "Gaussian")
    ends = ("class", "classes") if network.classes else ("output",)
    return (
        f"{count(network.n_inputs, 'input')}, {count(network.n_centers, f'{basis} centre')}, "
        f"{count(network.n_outputs, *ends)}"
    )


def score_title(network: Network) -> str:
    if network.classes:
        return "accuracy (%)"
    if network.anomaly:
        return "flagged (%)"
    return "RMSE" if network.n_outputs == 1 else "RMSE (% of range)"


def score_figure(network: Network, score: Score) -> float:
    """Outputs of unlike size are averaged as shares of their ranges."""
    if score.rmse is None:
        return 100 * (score.accuracy or score.flagged or 0)
    if network.n_outputs == 1:
        return score.rmse[0]
    return 100 * float(np.mean(np.divide(score.rmse, [column.span for column in network.outputs])))


def cost_table(report: Report) -> TextTable:
    cells = [_cells(report, variant) for variant in report.variants]
    header = list(dict.fromkeys(title for row in sorted(cells, key=len)[::-1] for title in row))
    rows = [[row.get(title, _NO_FIGURE) for title in header] for row in cells]
    return TextTable(header, rows, _method_notes(report))


def _cells(report: Report, variant: Variant) -> dict[str, str]:
    network = report.network
    cells = {"target": variant.target.name, "precision": variant.precision}
    cells["export"] = "refused" if variant.refusal else "ok"
    if variant.generated is None:
        return cells
    accuracy = variant.generated.accuracy
    if network.n_outputs == 1:
        cells["error"] = f"{accuracy.max_error[0]:.3g}"
    share = "labels changed" if network.classes else "of range" if "error" in cells else "error"
    cells["alarms changed" if network.anomaly else share] = _percent(accuracy.figure)
    if variant.score:
        cells[score_title(network)] = f"{score_figure(network, variant.score):.5g}"
    sizes = {
        "flash": variant.figure("flash"),
        "RAM": variant.figure("ram"),
        "stack": variant.figure("stack"),
    }
    if any(other.tables and other.figure("flash") is None for other in report.variants):
        cells["tables"] = _whole(variant.tables)
    cells |= {title: _whole(size) for title, size in sizes.items()}
    times = {"mean": variant.figure("mean"), "worst": variant.figure("worst")}
    unit = " instr" if variant.target.unit == "instructions" else ""
    cells |= {f"{kind} cycles": _whole(cost, unit) for kind, cost in times.items()}
    if report.clock:
        cells |= {f"{k} time": _duration(report.seconds(variant, c)) for k, c in times.items()}
    return cells


def _method_notes(report: Report) -> list[str]:
    network, rows = report.network, report.sample.description
    if network.classes:
        notes = [f"Labels changed are those where the C differs from the model, on {rows}."]
    elif network.anomaly:
        notes = [
            f"Error is the C's largest difference from the model's score on {rows}, or past the "
            "threshold that share of the score."
        ]
    else:
        whose = "" if network.n_outputs == 1 else ", as a share of that output's range"
        notes = [f"Error is the C's largest difference from the model on {rows}{whose}."]
    if report.score and network.anomaly:
        notes.append(f"The model itself flags {score_figure(network, report.score):.5g} %.")
    elif report.score:
        ahead = front_end_of(network).horizon
        notes.append(
            f"Against the true outputs{ahead}, the model's own {score_title(network)} is "
            f"{score_figure(network, report.score):.5g}."
        )
    measured = [variant for variant in report.variants if variant.figure("flash") is not None]
    if measured:
        notes.append("Sizes are bytes, at -O2. In q15 and q31, costs are of the _fixed functions.")
    if measured and network.window:
        notes.append(WHOLE_PATH_NOTE)
    if any(variant.tables and variant not in measured for variant in report.variants):
        notes.append("Tables are the bytes of constant data; flash adds the code to them.")
    units = {variant.target.unit for variant in measured}
    if "cycles" in units:
        clock = f" Times are at {report.clock / 1e6:g} MHz." if report.clock else ""
        notes.append(f"Cycles are modelled at zero wait states, not measured on silicon.{clock}")
    if "instructions" in units:
        notes.append("instr: the core has no timing model, so executed instructions are counted.")
    return notes


def remarks(report: Report) -> list[str]:
    """What was refused, left out or could not be measured, each said once."""
    affected: dict[tuple[str, str], list[Variant]] = defaultdict(list)
    for variant in report.variants:
        for what, why in (
            ("Export refuses", variant.refusal),
            ("Figures missing for", variant.gap),
        ):
            if why:
                affected[what, why].append(variant)
    return report.sample.notes + [
        f"{what} {_name_together(variants, report.variants)}: {why}"
        for (what, why), variants in affected.items()
    ]


def _name_together(some: list[Variant], every: list[Variant]) -> str:
    for names in ([v.precision for v in every], [v.target.name for v in every]):
        chosen = dict.fromkeys(n for n, v in zip(names, every, strict=True) if v in some)
        if sum(name in chosen for name in names) == len(some) and len(chosen) < len(set(names)):
            return ", ".join(chosen)
    if len(some) == len(every):
        return ", ".join(dict.fromkeys(variant.target.name for variant in every))
    return ", ".join(f"{variant.precision} on {variant.target.name}" for variant in some)


def center_table(network: Network) -> TextTable:
    listing = list_centers(network)
    used = np.flatnonzero(network.layer.used_inputs)
    names = [printable(network.inputs[slot].name) for slot in used]
    header = ["centre", *names, *(f"width {name}" for name in names)]
    header += [f"weight {printable(name)}" for name in listing.sum_names]
    # A pressure of 101325 +- 50 needs more digits than its width does.
    sizes = [max(1, abs(network.inputs[slot].high) / network.inputs[slot].span) for slot in used]
    digits = [6 + int(math.log10(size)) for size in sizes]
    others = np.hstack([listing.widths[:, used], listing.weights])
    rows = [
        [str(index), *(f"{x:.{n}g}" for x, n in zip(center, digits, strict=True)), *_numbers(rest)]
        for index, (center, rest) in enumerate(zip(listing.centers[:, used], others, strict=True))
    ]
    if network.anomaly:
        reach = "A width is how far the ellipsoid reaches along that input, in the input's units."
        return TextTable(header, rows, [reach])
    blank = [""] * (2 * len(used))
    rows.append(["bias", *blank, *_numbers(listing.bias)])
    if listing.linear is not None:
        for name, slopes in zip(names, listing.linear[used], strict=True):
            rows.append([f"slope {name}", *blank, *_numbers(slopes)])
    notes = ["Centres, widths and weights are in the units of the table's columns."]
    if network.basis == "gaussian":
        notes.append("One width from its centre, a Gaussian has fallen to 61% of its weight.")
    if network.layer.projection is not None:
        notes.append(
            "This model mixes its inputs first. Each centre is shown as one input that lands on "
            "it, and each width holds for a change in that input alone."
        )
    return TextTable(header, rows, notes)


def _numbers(values: Iterable[float]) -> list[str]:
    return [f"{value:.6g}" if math.isfinite(value) else _NO_FIGURE for value in values]


def _percent(share: float) -> str:
    digits = np.format_float_positional(100 * share, 2, unique=False, fractional=False, trim="-")
    return f"{digits}%"


def _whole(value: float | None, unit: str = "") -> str:
    return _NO_FIGURE if value is None else f"{round(value):,}{unit}"


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return _NO_FIGURE
    unit, size = ("us", 1e-6) if seconds < 1e-3 else ("ms", 1e-3) if seconds < 1 else ("s", 1)
    return f"{seconds / size:.4g} {unit}"
