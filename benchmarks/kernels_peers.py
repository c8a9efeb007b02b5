"""CMSIS-DSP's kernel and m2cgen's output for the benchmark's model, with results kept on disk."""

import hashlib
import json
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import asdict
from functools import cache
from pathlib import Path

import numpy as np
from kernels_model import TIMED_ROWS, Figures, Shape, make_model, relative_error, worst_cost

import rbfgen.run
from rbfgen.arrays import Floats
from rbfgen.model import Network
from rbfgen.run import Firmware
from rbfgen.run.tools import run_build_step
from rbfgen.targets import find_target

HERE = Path(__file__).resolve().parent
CACHE = HERE.parent / "build" / "benchmarks"
CMSIS_VERSION = "1.10.3"
CMSIS_FLAGS = ("-O2", "-O3 -ffast-math", "-O3 -ffast-math -funroll-loops")


def measure_peer(peer: str, shape: Shape, target: str, seed: int) -> Figures:
    key = hashlib.sha256(repr((peer, shape, seed, _setup(target))).encode()).hexdigest()
    path = CACHE / f"{peer}-{key[:16]}.json"
    if not path.exists():
        print(f"Measuring {peer} at {shape[0]}x{shape[1]} on {target}", file=sys.stderr)
        network, rows = make_model(shape, seed=seed)
        figures = PEERS[peer](network, rows, target)
        CACHE.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(asdict(figures)), encoding="utf-8")
    return Figures(**json.loads(path.read_text(encoding="utf-8")))


@cache
def _setup(target: str) -> tuple[object, ...]:
    """All else that a peer's figures depend on."""
    chip = find_target(target)
    files = [Path(__file__), HERE / "kernels_model.py", HERE / "peers/cmsis_dsp.c"]
    files.append(HERE / "peers/m2cgen.c")
    if chip.timing:  # so that a new timing model prices the peers again
        files.append(Path(rbfgen.run.__file__).with_name("timing.py"))
    version = run_build_step([chip.compiler, "--version"])
    return chip.flags, version, [path.read_bytes() for path in files]


def cmsis_folder() -> Path:
    """Arm's source, from the sdist of their Python wrapper."""
    folder = CACHE / f"cmsisdsp-{CMSIS_VERSION}"
    if not folder.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps"]
            download += ["--no-binary", "cmsisdsp", f"cmsisdsp=={CMSIS_VERSION}", "-d", scratch]
            subprocess.run(download, check=True)
            with tarfile.open(next(Path(scratch).glob("*.tar.gz"))) as archive:
                archive.extractall(scratch, filter="data")
            (Path(scratch) / folder.name).rename(folder)
    return folder


def _literals(values: Iterable[float]) -> str:
    return ", ".join(f"{float(value).hex()}f" for value in values)


def cmsis_firmware(network: Network, target: str, flags: str) -> Firmware:
    folder = cmsis_folder()
    gamma = 1 / network.n_inputs
    sources = {
        "model.inc": f"enum {{ N_INPUTS = {network.n_inputs}, N_CENTERS = {network.n_centers} }};\n"
        f"#define BIAS {_literals(network.bias)}\n#define GAMMA {_literals([gamma])}\n"
        f"static const float weights[] = {{{_literals(network.weights.flat)}}};\n"
        f"static const float centers[] = {{{_literals(network.layer.centers.flat)}}};\n",
        "call.c": (HERE / "peers" / "cmsis_dsp.c").read_text(encoding="utf-8"),
    }
    if "-DKEEP_SUM" not in flags:
        sources["kernel.c"] = '#include "SVMFunctions/arm_svm_rbf_predict_f32.c"\n'
    if find_target(target).core == "m55":
        sources["tables.c"] = '#include "CommonTables/arm_common_tables.c"\n'
    includes = [f"-I{folder / name}" for name in ("Include", "PrivateInclude", "Source")]
    options = ["-D__GNUC_PYTHON__", "-flax-vector-conversions", *includes, *flags.split()]
    return Firmware(sources, target, cflags=options)


def _measure_cmsis(network: Network, rows: Floats, target: str) -> Figures:
    builds = {flags: cmsis_firmware(network, target, flags) for flags in CMSIS_FLAGS}
    best = min(
        builds, key=lambda flags: builds[flags].call("predict", rows[:2], 1, timed=True).costs.sum()
    )
    sums = cmsis_firmware(network, target, f"{best} -DKEEP_SUM").call("predict", rows, 1).outputs
    if find_target(target).core == "m55" and builds[best].macro("ARM_MATH_MVEF") is None:
        raise RuntimeError("CMSIS-DSP did not take its Helium path")
    return _figures(builds[best], rows, relative_error(network, rows, sums), best)


def _measure_m2cgen(network: Network, rows: Floats, target: str) -> Figures:
    import m2cgen
    from sklearn.svm import SVR

    svr = SVR()
    svr._gamma = 1 / network.n_inputs
    svr.support_vectors_ = network.layer.centers
    svr.dual_coef_, svr.intercept_ = network.weights.T, network.bias
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 20 * np.size(svr.support_vectors_)))
    sources = {
        "score.c": m2cgen.export_to_c(svr),
        "call.c": (HERE / "peers" / "m2cgen.c").read_text(encoding="utf-8"),
    }
    firmware = Firmware(sources, target, cflags=[f"-DN_INPUTS={network.n_inputs}"])
    error = relative_error(network, rows, firmware.call("predict", rows, 1).outputs)
    return _figures(firmware, rows, error, "-O2")


def _figures(firmware: Firmware, rows: Floats, error: float, flags: str) -> Figures:
    if not error < 1e-4:
        raise RuntimeError(f"a peer is off by {error:.1e}, so it is not running the same model")
    costs = firmware.call("predict", rows[:TIMED_ROWS], 1, timed=True).costs
    worst = worst_cost(firmware, "predict")
    return Figures(float(costs.mean()), worst, firmware.image("predict").flash, error, flags)


PEERS: dict[str, Callable[[Network, Floats, str], Figures]] = {
    "CMSIS-DSP": _measure_cmsis,
    "m2cgen": _measure_m2cgen,
}
