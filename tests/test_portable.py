"""An export has the same bytes whichever code BLAS and NumPy choose for the CPU."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy._core._multiarray_umath import __cpu_dispatch__

from rbfgen import portable
from tests.support import random_network

# The models' own numbers come from files, as making them would depend on the CPU too.
EXPORT_ALL = """
import hashlib, pathlib, sys
import rbfgen
from rbfgen.emit import ExportOptions, generate
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    network = rbfgen.load(path)
    fixed = [("q15", None), ("q31", None)] * (network.basis == "gaussian")
    for precision, exp in [("float32", "poly"), ("float32", "lut"), ("float32", "libm"), *fixed]:
        made = generate(network, ExportOptions(
            target="cortex-m4f", precision=precision, exp=exp, tolerance=1, features=["selftest"]
        ))
        print(path.name, precision, hashlib.sha256(repr(made.files).encode()).hexdigest())
        # Every bit of these must agree, which shows a stray use of BLAS long before the C does.
        print(made.accuracy.max_error.tolist(), precision == "float32" or list(made.accuracy.bound))
"""


def test_an_export_does_not_depend_on_the_cpu(tmp_path):
    shapes = [
        {"n_inputs": 1, "n_centers": 20, "width": 0.2},
        {"n_inputs": 9, "n_centers": 30, "n_outputs": 3, "n_axes": 5, "linear": True},
        {"n_inputs": 5, "n_centers": 17, "n_outputs": 3, "layout": "per_input", "head": "argmax"},
        {"basis": "thin_plate", "layout": "per_center"},
    ]
    for number, shape in enumerate(shapes):
        random_network(**shape)[0].save(tmp_path / f"{number}.json")

    oldest = {
        "OPENBLAS_CORETYPE": "Nehalem",
        "NPY_DISABLE_CPU_FEATURES": " ".join(__cpu_dispatch__),
        "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2,-FMA",
    }
    here, there = (
        subprocess.check_output(
            [sys.executable, "-c", EXPORT_ALL, tmp_path],
            env=os.environ | cpu,
            cwd=Path(__file__).parents[1],
            text=True,
        ).splitlines()
        for cpu in ({}, oldest)
    )
    assert len(here) == 36
    assert here == there


@given(st.integers(1, 9), st.integers(1, 9), st.integers(1, 9), st.integers(0, 99))
def test_the_portable_functions_are_numpys_but_for_rounding(rows, inner, columns, seed):
    rng = np.random.default_rng(seed)
    left, right = rng.normal(size=(rows, inner)), rng.normal(size=(inner, columns))
    powers = np.append(rng.uniform(-1000, 1000, 50), [-np.inf, np.nan, 0])
    sizes = np.append(np.exp2(rng.normal(0, 10, 50)), [1, 8, np.inf])
    square = right.T @ right + np.eye(columns)
    with portable.same_on_every_cpu():
        for a, b in ((left, right), (left[0], right), (left, right[:, 0])):
            np.testing.assert_allclose(portable.matmul(a, b), a @ b, atol=1e-13)
        np.testing.assert_allclose(portable.exp2(powers), np.exp2(powers), rtol=1e-15)
        np.testing.assert_allclose(portable.log2(sizes), np.log2(sizes), rtol=2e-15)
        np.testing.assert_allclose(portable.gram(left), left.T @ left, atol=1e-5)
        np.testing.assert_allclose(left @ portable.pinv(left) @ left, left, atol=1e-5)
        solved = portable.cholesky_solve(portable.cholesky(square), right.T)
        np.testing.assert_allclose(square @ solved, right.T, atol=1e-12)
