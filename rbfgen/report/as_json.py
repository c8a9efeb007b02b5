"""A report for scripts."""

from dataclasses import asdict
from typing import Any

import numpy as np

from rbfgen.arrays import Floats
from rbfgen.model import Network
from rbfgen.report.centers import list_centers
from rbfgen.report.measure import Report, Variant
from rbfgen.report.sample import Score
from rbfgen.report.tables import cost_table, remarks


def report_json(report: Report) -> dict[str, Any]:
    network = report.network
    return {
        "inputs": network.input_names,
        "outputs": network.output_names,
        "n_centers": network.n_centers,
        "rows": len(report.sample.X),
        "tolerance": report.tolerance,
        "clock_hz": report.clock,
        **_score(report.score),
        "results": [_variant(report, variant) for variant in report.variants],
        "notes": cost_table(report).notes + remarks(report),
    }


def centers_json(network: Network) -> dict[str, Any]:
    arrays = vars(list_centers(network))
    return {key: _finite(x) if isinstance(x, np.ndarray) else x for key, x in arrays.items()}


def _variant(report: Report, variant: Variant) -> dict[str, Any]:
    generated = variant.generated
    result: dict[str, Any] = {
        "target": variant.target.name,
        "precision": variant.precision,
        "refused": variant.refusal,
        "max_error": _finite(generated.accuracy.max_error) if generated else None,
    }
    if report.network.head != "regression":
        result["changed_labels"] = generated.accuracy.changed_labels if generated else None
    result |= _score(variant.score)
    result["table_bytes"] = variant.tables
    result |= {
        "flash": variant.figure("flash"),
        "ram": variant.figure("ram"),
        "stack": variant.figure("stack"),
    }
    for kind, cost in (("mean", variant.figure("mean")), ("worst", variant.figure("worst"))):
        result[f"{kind}_{variant.target.unit or 'cycles'}"] = cost
        result[f"{kind}_seconds"] = report.seconds(variant, cost)
    return result | {"missing": variant.gap}


def _score(score: Score | None) -> dict[str, Any]:
    measures = asdict(score) if score else {}
    return {key: _finite(np.array(value)) for key, value in measures.items() if value is not None}


def _finite(values: Floats) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    return np.where(np.isfinite(values), values, np.array(None)).tolist()
