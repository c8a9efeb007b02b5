"""A bearing's anomaly model, beside emlearn's Mahalanobis detector and isolation forests.

python benchmarks/anomaly.py SIGNALS_FOLDER

The peers get the model's own features, and a threshold that flags 1 % of their training windows.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import emlearn
import numpy as np
import pandas as pd
from emlearn.distance import generate_code
from public_sets import M0, M4F, print_rows
from sklearn.covariance import EllipticEnvelope
from sklearn.ensemble import IsolationForest
from sklearn.ensemble._iforest import _average_path_length

import rbfgen
from rbfgen.arrays import Array, Floats
from rbfgen.emit import ExportOptions, Generated, generate
from rbfgen.run import Firmware, measure_cost
from rbfgen.run.stream import push_samples, stream_files

FALSE_ALARMS = 0.01
_LENGTH_SCALE = 256
_SCORE_SHIM = """
#include "model.h"
int detect(const {word} *input, {word} *score)
{{
    (void)model_novelty{suffix}(input, score);
    return *score > MODEL_NOVELTY_THRESHOLD{SUFFIX};
}}
"""
_ENVELOPE_SHIM = """
int detect(const float *input, float *score)
{{
    return eml_elliptic_envelope_predict(&peer_classifier, input, {n_inputs}, score);
}}
"""


def own_detector(generated: Generated) -> dict[str, str]:
    port = generated.program.main_port
    shim = _SCORE_SHIM.format(word=port.type, suffix=port.suffix, SUFFIX=port.suffix.upper())
    return generated.files | {"detect.c": shim}


def envelope(X: Floats) -> dict[str, str]:
    fitted = EllipticEnvelope(contamination=FALSE_ALARMS, random_state=0).fit(X)
    code = generate_code(fitted.location_, fitted.get_precision(), fitted.offset_, "peer")
    return {"detect.c": code + _ENVELOPE_SHIM.format(n_inputs=X.shape[1])}


def forest(X: Floats, n_trees: int) -> dict[str, str]:
    fitted = IsolationForest(n_estimators=n_trees, contamination=FALSE_ALARMS, random_state=0)
    nodes: list[str] = []
    roots = []
    for tree in (each.tree_ for each in fitted.fit(X).estimators_):
        roots.append(len(nodes))
        lengths = tree.compute_node_depths() - 1 + _average_path_length(tree.n_node_samples)
        for index, right in enumerate(tree.children_right):
            leaf = round(_LENGTH_SCALE * lengths[index]), 0, 0
            fork = int(tree.threshold[index]), tree.feature[index], right - index
            nodes.append("{{{}, {}, {}}}".format(*(leaf if right < 0 else fork)))
    usual = n_trees * _average_path_length([fitted.max_samples_])[0]
    tables = (
        f"static const node_t nodes[] = {{{', '.join(nodes)}}};\n"
        f"static const uint16_t roots[] = {{{', '.join(map(str, roots))}}};\n"
        f"#define LEAST_NORMAL_LENGTH {round(-np.log2(-fitted.offset_) * usual * _LENGTH_SCALE)}\n"
    )
    source = Path(__file__).parent / "peers" / "isolation_forest.c"
    return {"forest.inc": tables, "detect.c": source.read_text(encoding="utf-8")}


def features_on_chip(generated: Generated, paths: list[Path]) -> Array:
    """Every raw sample goes through push_fixed, on the host."""
    window = generated.program.network.window
    assert window
    firmware = Firmware(generated.files | stream_files(generated), "host")
    scales = [channel.scale for channel in window.channels]
    recordings = (np.rint(pd.read_csv(path).to_numpy() * scales).astype(int) for path in paths)
    calls = [push_samples(firmware, generated, samples) for samples in recordings]
    return np.vstack([each.outputs[each.returns == 0] for each in calls])


def compare(folder: Path) -> Iterator[list[object]]:
    training = folder / "healthy.train.csv"
    network = rbfgen.RBFAnomalyDetector(window=256).fit(pd.read_csv(training)).network_
    in_q15 = generate(network, ExportOptions(M0, "q15"))
    X, healthy, faulty = (
        features_on_chip(in_q15, paths)
        for paths in ([training], [folder / "healthy.test.csv"], sorted(folder.glob("*/*.csv")))
    )
    whole = measure_cost(in_q15, rows=healthy)
    print(f"{len(X)} windows to train on; {len(healthy)} healthy and {len(faulty)} faulty to test")
    print(f"With its features, on an M0+: {whole.flash} B, {whole.mean:.0f} cycles a sample")
    detectors = {
        "rbfgen, q15": (own_detector(in_q15), int),
        "rbfgen, float32": (own_detector(generate(network, ExportOptions(M4F))), float),
        "emlearn's Mahalanobis": (envelope(X), float),
        "isolation forest, 100 trees": (forest(X, 100), int),
        "isolation forest, 10 trees": (forest(X, 10), int),
    }
    for name, (sources, word) in detectors.items():
        host, *chips = (
            Firmware(sources, target, cflags=[f"-I{emlearn.includedir}"])
            for target in ("host", M0, M4F)
        )
        shares = [host.call("detect", rows.astype(word), 1).returns for rows in (faulty, healthy)]
        row: list[object] = [name, *(f"{100 * flags.mean():.1f}" for flags in shares)]
        for chip in chips:
            cycles = chip.call("detect", healthy[:16].astype(word), 1, timed=True).costs.mean()
            row += [chip.image("detect").flash, round(cycles)]
        yield row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds bearing/")
    rows = list(compare(parser.parse_args().folder / "bearing"))
    costs = [f"{core} {cost}" for core in ("M0+", "M4F") for cost in ("flash", "cycles")]
    print_rows(["detector", "faults flagged (%)", "healthy flagged (%)", *costs], rows)


if __name__ == "__main__":
    main()
