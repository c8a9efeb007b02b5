"""Checks of the novelty score, of blame, and of what a model was taught before its export."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rbfgen.arrays import Array, Bools, Floats
from rbfgen.emit import Generated
from rbfgen.lower import INVALID_INPUT, OK, Port, Program
from rbfgen.lower.anomaly import AnomalyProgram
from rbfgen.lower.novelty import MAX_RIM_ERROR, Matrices, Novelty
from rbfgen.model.ellipsoids import NO_CLASS, TAUGHT_REACH
from rbfgen.run import Firmware
from rbfgen.run.firmware import as_words
from rbfgen.verify.cases import Cases
from rbfgen.verify.compare import Expectation, unless_all

# Between the float functions and their reference, of 1 + the score. Compilers may fuse and reorder.
FLOAT_ERROR = 5e-3
_N_PROBES, _MAX_PROBES = 64, 400
_NEAR_TIE = 0.1  # two scores, or two inputs' blame, may change places within this share


def novelty_rows(novelty: Novelty, port: Port, count: int, max_radii: float = 3000) -> Array:
    """That port's words, from the centres to beyond where the score saturates."""
    rng = np.random.default_rng(0)
    radii = np.where(
        np.arange(count) % 2, rng.uniform(0, 1.5, count), max_radii ** rng.random(count)
    )
    rows = novelty.ellipsoids.around(count, rng, radii) * port.input_scales
    return as_words(np.rint(rows).clip(1 - 2**31, 2**31 - 1).astype(int) if port.is_exact else rows)


def expect_alarms(program: AnomalyProgram, port: Port, rows: Array) -> Expectation:
    """An anomaly model answers for every input as it is, and not for the nearest accepted one."""
    novelty, reference = program.body.novelty, program.run(port, rows)
    accepted = reference.statuses == OK
    exact = _exact_scores(novelty, port, rows)[:, None]
    everywhere = np.ones(len(rows), bool)
    return Expectation(
        program,
        port,
        rows,
        reference._replace(labels=None),
        accepted,
        everywhere,
        rows / port.input_scales,
        exact,
        None,
        None if port.is_exact else _allowed(program, exact),
        ~everywhere,
    )


def without_taught(novelty: Novelty | None, port: Port, cases: Cases) -> Cases:
    """The cases that a classifier's network answers for. `novelty_faults` tries the others."""
    if not (novelty and novelty.network.recalls):
        return cases
    kept = ~novelty.may_recall(port, cases.rows)
    return replace(cases, rows=cases.rows[kept], n_typical=int(kept[: cases.n_typical].sum()))


def novelty_faults(
    firmware: Firmware, generated: Generated, expected: Expectation
) -> Iterator[str]:
    novelty, port, program = generated.extras.novelty, expected.port, generated.program
    assert novelty is not None
    network, count = program.network, min(_N_PROBES + 4 * novelty.ellipsoids.n_centers, _MAX_PROBES)
    rows = np.vstack([expected.rows, novelty_rows(novelty, port, count)])
    scored = novelty.run(port, rows)
    wanted = novelty.public(port, scored.scores)
    exact = _exact_scores(novelty, port, rows)

    def name(verb: str) -> str:
        return f"{generated.name}_{verb}{port.suffix}"

    if network.classes and network.classes.one_class:
        is_outlier = firmware.call(name("classify"), rows).returns != 1
        sides = np.array([[0, novelty.threshold], [novelty.just_novel, np.inf]])[1 * is_outlier].T
        wanted = novelty.public(port, np.clip(scored.scores, *sides))
        exact = np.clip(exact, *(sides / novelty.threshold))
    for verb in ("novelty", "predict") if network.anomaly else ("novelty",):
        calls = firmware.call(name(verb), rows, 1)
        scores = calls.outputs[:, 0]
        right = same_scores(port, scores, wanted) & (calls.returns == scored.statuses)
        raw = scores / (novelty.threshold if port.is_exact else 1)
        right &= np.abs(raw - exact) <= _allowed(program, exact)
        yield from unless_all(right, name(verb))

    matrices = novelty.matrices.only(scored.ellipsoids)
    residuals = np.array(
        [
            novelty.residuals(matrices.only(slice(i, i + 1)), x[None])[0, 0]
            for i, x in enumerate(scored.x)
        ]
    )
    culprits = firmware.call(name("blame"), rows).returns
    right = right_culprits(novelty, matrices, residuals, culprits)
    if not port.is_exact:
        right |= _is_near_tie(novelty.scores(scored.x))
    right = np.where(scored.statuses == INVALID_INPUT, culprits == INVALID_INPUT, right)
    yield from unless_all(right, name("blame"))

    if network.recalls:
        is_clear = np.abs(scored.scores / novelty.threshold - TAUGHT_REACH) > _NEAR_TIE
        is_clear &= ~_is_near_tie(novelty.scores(scored.x))
        rows = rows[recalled := (scored.recalled != NO_CLASS) & is_clear]
        calls = firmware.call(name("predict"), rows, network.n_outputs)
        right = (calls.returns == OK) & (calls.outputs.argmax(axis=1) == scored.recalled[recalled])
        yield from unless_all(right, f"for what was taught, {name('predict')}")
        right = firmware.call(name("classify"), rows).returns == scored.recalled[recalled]
        yield from unless_all(right, f"for what was taught, {name('classify')}")


def same_scores(port: Port, actual: Array, wanted: Array) -> Bools:
    allowed = 0 if port.is_exact else FLOAT_ERROR * (1 + wanted)
    return np.asarray(np.abs(actual.astype(np.float64) - wanted) <= allowed)


def right_culprits(
    novelty: Novelty, matrices: Matrices, residuals: Array, culprits: Array
) -> Bools:
    """Each row has one of `matrices`, or all have the same."""
    relief = novelty.relief(matrices, residuals)
    named = culprits[:, None] == novelty.inputs[0].slots
    enough = (1 - _NEAR_TIE) * relief.max(axis=1, keepdims=True) - FLOAT_ERROR
    return np.asarray((named & (relief >= enough)).any(axis=1))


def _is_near_tie(scores: Array) -> Bools:
    """Whether rounding could change which ellipsoid is the nearest."""
    return np.asarray(
        (scores <= (1 + FLOAT_ERROR) * scores.min(axis=1, keepdims=True)).sum(axis=1) > 1
    )


def _exact_scores(novelty: Novelty, port: Port, rows: Array) -> Floats:
    """The model's, as far as the C can give them."""
    scored, most = novelty.run(port, rows), novelty.max_score / novelty.threshold
    valid = scored.statuses != INVALID_INPUT
    scores = np.full(len(rows), most)
    scores[valid] = novelty.ellipsoids.nearest(rows[valid] / port.input_scales).scores
    return np.asarray(
        np.clip(scores, scored.is_outside * novelty.just_novel / novelty.threshold, most)
    )


def _allowed(program: Program, exact: Floats) -> Floats:
    """Between the C and the model."""
    share = MAX_RIM_ERROR if program.format.is_fixed_point else FLOAT_ERROR
    return share * (1 + exact)
