"""What each optional function costs on a chip, and how fast the host build predicts.

python benchmarks/features.py [--shape 4x32] [--outputs 1]
"""

import argparse
from dataclasses import replace

import numpy as np
from kernels import parse_shape
from kernels_model import Shape, make_model
from public_sets import timed
from sklearn.svm import SVR

import rbfgen
from rbfgen.cli.common import print_table
from rbfgen.emit import ExportOptions, generate
from rbfgen.model import Classes, Network
from rbfgen.model.novelty import fit_novelty_layer
from rbfgen.run import Firmware

BUILDS = [("cortex-m4f", "float32"), ("cortex-m4f", "q15"), ("cortex-m0plus", "q15")]
BATCH_ROWS = 8
# A row is some inputs, then a target. The first row only prepares the state.
SHIM = """
#include "model.h"
{state}
int shim(const {word} *in, {word} *out)
{{
    static int ready;
    if (!ready) {{ ready = 1; {prepare} return 0; }}
    return {call};
}}
"""
LEARN = "model_learn{s}(&state, in, &in[MODEL_N_INPUTS])"
CALLS: dict[str, tuple[str, dict[str, object]]] = {
    "predict": ("model_predict{s}(in, out)", {}),
    "batch, a row": (
        f"model_predict_batch{{s}}(in, out, NULL, {BATCH_ROWS}u)",
        {"features": "batch"},
    ),
    "novelty": ("model_novelty{s}(in, out)", {"features": "novelty"}),
    "gradient": ("model_gradient(in, out, &out[MODEL_N_OUTPUTS])", {"features": "gradient"}),
    "predict_learned": ("model_predict_learned{s}(&state, in, out)", {"features": "learn"}),
    "learn, nlms": (LEARN, {"features": "learn"}),
    "learn, nlms with growth": (LEARN, {"features": "learn", "grow": 8}),
    "learn, rls": (LEARN, {"features": "learn", "learn_method": "rls"}),
    "step": ("model_step{s}(&history, in, out)", {}),
    "proba, 3 classes": (
        "model_predict_proba((const float *)in, (float *)out)",
        {"features": "proba"},
    ),
    "selftest": ("model_selftest()", {"features": "selftest"}),
}


def model_for(feature: str, shape: Shape, n_outputs: int) -> tuple[Network, np.ndarray]:
    network, rows = make_model(shape, n_outputs=3 if feature.startswith("proba") else n_outputs)
    if feature.startswith("proba"):
        network = replace(network, outputs=(), classes=Classes("y", (0, 1, 2), probabilities=True))
    if feature == "step":
        network = replace(network, lags=max(1, network.n_inputs // (n_outputs + 1)))
    typical = np.random.default_rng(0).normal(size=(1000, network.n_inputs))
    return replace(network, novelty_layer=fit_novelty_layer(typical)), rows


def cycles(feature: str, shape: Shape, n_outputs: int, target: str, precision: str) -> float | None:
    call, options = CALLS[feature]
    try:
        network, rows = model_for(feature, shape, n_outputs)
        generated = generate(network, ExportOptions(target, precision, **options))  # type: ignore[arg-type]
    except rbfgen.InputError:  # not offered at this precision or shape
        return None
    program, targets = generated.program, network.scores(rows)
    integers = program.format.is_fixed_point and not feature.startswith("proba")
    if program.integer_port and integers:
        rows, targets = (
            program.whole_inputs(rows),
            np.rint(targets * program.output_scales).astype(int),
        )
    count = BATCH_ROWS if feature.startswith("batch") else 1
    words = np.hstack([rows, targets]) if count == 1 else rows.reshape(-1, count * network.n_inputs)
    suffix, learns = "_fixed" * integers, "&state" in call

    def cost(expression: str) -> float:
        shim = SHIM.format(
            state="static model_state_t state;" * learns
            + f"static model_history{suffix}_t history;" * bool(network.lags),
            word="int32_t" if integers else "float",
            prepare="model_reset(&state);" * learns,
            call=expression,
        )
        firmware = Firmware(generated.files | {"shim.c": shim}, target)
        room = network.n_outputs * max(count, 1 + network.n_inputs)
        calls = firmware.call("shim", words[:16], room, timed=True)
        settled = slice(1 + network.lags, None)
        if calls.returns[settled].any():
            raise RuntimeError(f"{feature} refused a row, so its time means nothing")
        return float(calls.costs[settled].mean())

    return (cost(call.format(s=suffix)) - cost("0")) / count


def host_table() -> list[list[str]]:
    table = []
    for n_inputs, n_rows in ((2, 100), (8, 1000), (40, 500)):
        rng = np.random.default_rng(0)
        X, rows = rng.uniform(-1, 1, (n_rows, n_inputs)), rng.uniform(-1, 1, (100_000, n_inputs))
        svr = SVR(epsilon=0.01).fit(X, np.sin(2 * X).sum(axis=1))
        compiled = rbfgen.compile(rbfgen.from_estimator(svr, X), ranges={"y0": (-99, 99)})
        theirs, ours = timed(svr.predict, rows)[2], timed(compiled.predict, rows)[2]
        table.append(
            [
                f"{n_inputs}x{len(svr.support_)}",
                f"{theirs:.3f}",
                f"{ours:.3f}",
                f"{theirs / ours:.0f}x",
            ]
        )
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shape", type=parse_shape, default=(4, 32), metavar="INPUTSxCENTRES")
    parser.add_argument("--outputs", type=int, default=1)
    parser.add_argument("--feature", nargs="+", default=list(CALLS), choices=list(CALLS))
    parser.add_argument("--no-host", action="store_true", help="leave out the host's timings")
    options = parser.parse_args()
    print("Mean cycles a call: modelled, not from silicon")
    table = []
    for feature in options.feature:
        costs = [cycles(feature, options.shape, options.outputs, *build) for build in BUILDS]
        table.append([feature, *("-" if cost is None else f"{cost:,.0f}" for cost in costs)])
    print_table(["function", *map(" ".join, BUILDS)], table)
    if not options.no_host:
        print("\nCPU seconds to predict 100,000 rows with an SVR")
        print_table(["shape", "scikit-learn", "rbfgen.compile", "gain"], host_table())


if __name__ == "__main__":
    main()
