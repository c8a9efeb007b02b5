"""rbfgen beside trees and an MLP within the same cycles and flash, and beside LightGBM without.

Every model is chosen by validation, built for a Cortex-M0+, and scored on the test rows.
"""

import argparse
import json
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Memory
from public_sets import (
    M0,
    MODELLED,
    SETS,
    PublicSet,
    argument_parser,
    print_rows,
    read_sets,
    shape,
    timed,
)
from rivals_contest import Entry, Limits, best_within, in_integers
from rivals_mlp import mlp_recipes
from rivals_plot import plot
from rivals_sets import added_sets
from rivals_trees import fit_lightgbm, tree_recipes
from scipy.stats import gmean
from sklearn.exceptions import ConvergenceWarning

BUDGETS = {"small": Limits(1000, 1200), "medium": Limits(3000, 2500)}
RIVALS = {"trees": tree_recipes, "mlp": mlp_recipes}
# Added to both errors of a classifier, so that a ratio does not hang on one test row.
EXTRA_ROWS = 2
BUILD = Path(__file__).resolve().parents[1] / "build" / "rivals"
cached = Memory(BUILD, verbose=0).cache


@cached
def rival(data: PublicSet, kind: str, budget: str) -> Entry | None:
    data, limits = in_integers(data), BUDGETS[budget]
    return best_within(data, RIVALS[kind](data, limits), limits)


@cached
def lightgbm_error(data: PublicSet) -> float:
    """With its defaults."""
    predicted = [
        model.predict(data.test_X) for model in fit_lightgbm(data.classify, data.X, data.y)
    ]
    return data.error(np.column_stack(predicted).reshape(data.test_y.shape))


def ours(data: PublicSet, budget: str, seed: int) -> dict[str, Any]:
    options: dict[str, Any] = {"random_state": seed}
    if limits := BUDGETS.get(budget):
        options |= {"target": M0, "precision": "q15"}
        options |= {"max_cycles": limits.cycles, "max_flash": limits.flash}
    network, _, seconds = timed(lambda: data.train(**options))
    error, cost = data.in_c(network, M0, "q15" if limits else "auto")
    if limits and (cost.worst is None or cost.worst > limits.cycles or cost.flash > limits.flash):
        raise RuntimeError(f"{data.name} takes {cost.worst} cycles and {cost.flash} B of {limits}")
    return Entry(shape(network), error, cost.worst or 0, cost.flash)._asdict() | {
        "seconds": seconds
    }


def runs(sets: list[PublicSet], options: argparse.Namespace) -> pd.DataFrame:
    """rbfgen's, which are logged as they end so that `--resume` can go on from there."""
    log = BUILD / "rbfgen.jsonl"
    if not options.resume:
        log.write_text("", encoding="utf-8")
    records = [json.loads(line) for line in log.read_text(encoding="utf-8").splitlines()]
    done = {(record["set"], record["budget"], record["seed"]) for record in records}
    for seed in range(options.seed, options.seed + options.seeds):
        for data in sets:
            for budget in options.budgets:
                if (data.name, budget, seed) not in done:
                    record = {"set": data.name, "budget": budget, "seed": seed}
                    records.append(record | ours(data, budget, seed))
                    with log.open("a", encoding="utf-8") as file:
                        print(json.dumps(records[-1]), file=file)
    return pd.DataFrame(records)


def comparisons(
    sets: list[PublicSet], records: pd.DataFrame, budget: str
) -> Iterator[dict[str, Any]]:
    for data in sets:
        own = records[(records["set"] == data.name) & (records["budget"] == budget)]
        if budget in BUDGETS:
            entries = {kind: rival(data, kind, budget) for kind in RIVALS}
            errors = {kind: entry.error if entry else np.nan for kind, entry in entries.items()}
        else:
            errors = {"lightgbm": lightgbm_error(data)}
        extra = data.classify * EXTRA_ROWS / len(data.test_y)
        best = np.nanmin(list(errors.values())) + extra
        yield {
            "set": data.name,
            "group": "the seven" if data.name in SETS else "added",
            "budget": budget,
            "errors": {"rbfgen": own["error"].mean(), **errors},
            "ratio": (own["error"].mean() + extra) / best,
            "ratios": ((own["error"] + extra) / best).tolist(),
            "cycles": own["cycles"],
            "flash": own["flash"],
            "seconds": own["seconds"].mean(),
        }


def report(rows: list[dict[str, Any]]) -> None:
    header = ["Set", *rows[0]["errors"], "Ratio", "Cycles", "Most over least", "Flash", "CPU s"]
    print(f"\nBudget: {rows[0]['budget']}. Errors and seconds are means, and costs medians.\n")
    cells = (
        [
            row["set"],
            *(f"{error:.4f}" for error in row["errors"].values()),
            f"{row['ratio']:.2f}",
            f"{row['cycles'].median():,.0f}",
            f"{row['cycles'].max() / row['cycles'].min():.1f}",
            f"{row['flash'].median():,.0f}",
            f"{row['seconds']:.1f}",
        ]
        for row in rows
    )
    print_rows(header, cells)
    for group, ratios in pd.DataFrame(rows).groupby("group")["ratio"]:
        print(f"Ratio on {group}: geometric mean {gmean(ratios):.2f}, worst {ratios.max():.2f}")


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--gas", type=Path, help="holds gas.train.csv and gas.test.csv")
    parser.add_argument("--seeds", type=int, default=3, help="how many, from --seed on")
    names = [*BUDGETS, "none"]
    parser.add_argument("--budgets", nargs="+", choices=names, default=names)
    parser.add_argument("--resume", action="store_true", help="keep rbfgen's earlier runs")
    parser.add_argument("--plot", type=Path, help="an SVG file to write")
    options = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    wanted, options.sets = options.sets, None
    sets = [*read_sets(options), *added_sets(options.gas)]
    sets = [data for data in sets if not wanted or data.name in wanted]
    records = runs(sets, options)
    tables = [list(comparisons(sets, records, budget)) for budget in options.budgets]
    for table in tables:
        report(table)
    if options.plot:
        plot(tables, options.plot)
    print(MODELLED)


if __name__ == "__main__":
    main()
