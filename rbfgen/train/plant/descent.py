"""Fitting a model to its free runs, by Levenberg-Marquardt, and adding centres to it.

The loss is, for each output, the logarithm of the mean squared error of the free runs plus that of
single steps. So 1 % of either is worth 1 % of the other, whatever the noise or the sample rate.

The constants were chosen by cross-validation on the Cascaded Tanks' training log, and on simulated
plants. Narrower Gaussians, or freer scales, gave free runs that stuck at false equilibria.
"""

from dataclasses import dataclass, replace

import numpy as np

from rbfgen.arrays import Floats, Ints
from rbfgen.train.plant.log import Log, Runs
from rbfgen.train.plant.model import Model, is_held, run_free, through_time
from rbfgen.train.plant.stability import largest_pole, stabilised

_ROWS_PER_OBSERVATION = 20  # a free run's errors are far from independent
_USUAL_WIDTH = 1.9  # times the typical distance of a row from the mean
# The priors' deviations. That of the weights is in typical changes of the output over one step.
_LINEAR, _BIAS, _WEIGHT, _LOG_SCALE, _CENTER = 3.0, 100.0, 3.0, 0.3, 2.0
# Mean squared errors that are not worth lowering, as shares of the variance.
RUN_FLOOR, STEP_FLOOR = 1e-6, 1e-8

_STEPS, _STEPS_PER_NEW_CENTER = 15, 3
_MIN_GAIN = 0.004  # of the squared error: two steps in succession that gain less end the descent
_FIRST_DAMPING, _TRIES = 10.0, 8  # a step is tried this often, each time more damped
_CANDIDATES = 32


def linear_model(log: Log, rows: Ints) -> Model:
    """The ARX model: least squares for one step ahead, made stable."""
    root = np.sqrt(log.weights[rows])[:, None]
    terms = np.hstack([log.X[rows], np.ones((len(rows), 1))]) * root
    # The change is fitted, so that where the rows say nothing the model repeats the last value.
    solved = np.linalg.lstsq(terms, log.changes[rows] * root, rcond=1e-6)[0]
    solved[log.fed_back[0]] += np.eye(log.n_outputs)
    n_inputs = log.X.shape[1]
    model = Model(
        solved[:-1],
        solved[-1],
        np.zeros((0, log.n_outputs)),
        np.full(n_inputs, _usual_log_scale(log)),
        np.zeros((0, n_inputs)),
    )
    model = stabilised(model, log)
    errors = log.y[rows] - log.X[rows] @ model.linear
    return replace(model, bias=np.average(errors, 0, log.weights[rows]))


def _usual_log_scale(log: Log) -> float:
    return float(-np.log(_USUAL_WIDTH * np.sqrt(np.count_nonzero(log.spread) or 1)))


@dataclass(frozen=True, eq=False)
class _Errors:
    """One of the loss's two terms."""

    X: Floats  # the rows that the model was given
    outputs: Floats
    errors: Floats
    emphasis: Floats  # near here, the term is half the sum of squares of errors * emphasis
    loss: float


@dataclass(frozen=True, eq=False)
class _Point:
    model: Model
    free_run: _Errors
    one_step: _Errors
    loss: float


class Descent:
    def __init__(self, log: Log, runs: Runs) -> None:
        self.log, self.runs = log, runs
        self.rows = runs.distinct_rows
        self.observations = len(self.rows) / _ROWS_PER_OBSERVATION
        self.typical_changes = np.maximum(log.changes[self.rows].std(axis=0), 1e-6)

    def loss(self, model: Model) -> float:
        return self._at(model).loss

    def refined(self, model: Model, steps: int = _STEPS) -> Model:
        point, damping, slow_steps = self._at(model), _FIRST_DAMPING, 0
        for _ in range(steps):
            curvature, gradient = self._normal_equations(point)
            precisions = self._prior(point.model)[1]
            radius, outwards = largest_pole(point.model, self.log)
            for _ in range(_TRIES):
                damped = curvature + np.diag(damping * precisions)
                step, away = np.linalg.solve(damped, np.column_stack([-gradient, outwards])).T
                if outwards.any() and (excess := radius + outwards @ step - 1) > 0:
                    step -= away * excess / (outwards @ away)  # slide along the unit circle
                tried = self._at(stabilised(point.model.moved(step), self.log))
                if tried.loss < point.loss:
                    break
                damping *= 5
            else:
                break
            is_slow = point.loss - tried.loss < _MIN_GAIN * self.observations / 2
            point, damping, slow_steps = tried, damping / 4, (slow_steps + 1) * is_slow
            if slow_steps == 2:
                break
        return point.model

    def grown(self, model: Model, size: int, rng: np.random.Generator) -> Model:
        while len(model) < size:
            candidates = self.log.X[rng.choice(self.rows, _CANDIDATES)]
            count = 1 + len(model) // 8  # a large model would take too long one at a time
            best = np.argsort(-self._gains(model, candidates))[: min(count, size - len(model))]
            model = self.refined(model.with_centers(candidates[best]), _STEPS_PER_NEW_CENTER)
        return self.refined(model)

    def _gains(self, model: Model, candidates: Floats) -> Floats:
        """What a centre at each place would gain, once all other parameters have made way."""
        curvature, gradient = self._normal_equations(self._at(model), candidates)
        old = len(model.vector)
        explained = np.linalg.solve(curvature[:old, :old], curvature[:old, old:])
        left = curvature.diagonal()[old:] - (explained * curvature[:old, old:]).sum(axis=0)
        gains = np.square(gradient[old:] - gradient[:old] @ explained) / np.maximum(left, 1e-12)
        return np.asarray(gains.reshape(len(candidates), -1).sum(axis=1))

    def _prior(self, model: Model) -> tuple[Floats, Floats]:
        """Each parameter's distance from its usual value, and the inverse of its variance."""
        distances = replace(model, log_scales=model.log_scales - _usual_log_scale(self.log))
        deviations = (_LINEAR, _BIAS, _WEIGHT * self.typical_changes, _LOG_SCALE, _CENTER)
        fields = zip(deviations, vars(model).values(), strict=True)
        spread = [np.broadcast_to(deviation, field.shape) for deviation, field in fields]
        return distances.vector, np.concatenate(spread, axis=None) ** -2.0

    def _at(self, model: Model) -> _Point:
        log, predict = self.log, model.predictor(self.log)
        free_run = self._errors(
            *run_free(predict, log.X, log, self.runs), self.runs.rows, RUN_FLOOR
        )
        measured = log.X[self.rows]
        one_step = self._errors(measured, predict(measured), self.rows, STEP_FLOOR)
        distances, precisions = self._prior(model)
        loss = free_run.loss + one_step.loss + precisions @ np.square(distances) / 2
        return _Point(model, free_run, one_step, float(loss))

    def _errors(self, X: Floats, outputs: Floats, rows: Ints, floor: float) -> _Errors:
        mean_squares = self.log.mean_squares(outputs, rows) + floor
        shares = self.log.weights[rows, None] / self.log.weights[rows].sum()
        emphasis = np.sqrt(self.observations * shares / mean_squares)
        loss = self.observations * float(np.log(mean_squares).sum()) / 2
        return _Errors(X, outputs, outputs - self.log.y[rows], emphasis, loss)

    def _normal_equations(
        self, point: _Point, candidates: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """Gauss-Newton's curvature and the gradient. The weights of `candidates` come last."""
        log, model = self.log, point.model
        distances, precisions = self._prior(model)
        if candidates is not None:
            added = np.tile(_WEIGHT * self.typical_changes, len(candidates)) ** -2.0
            distances, precisions = np.r_[distances, 0 * added], np.r_[precisions, added]
        curvature, gradient = np.diag(precisions), precisions * distances
        for term in (point.free_run, point.one_step):
            slopes, by_input = model.derivatives(log, term.X)
            if candidates is not None:
                added = np.kron(model.gaussians(candidates)(term.X)[:, None], np.eye(log.n_outputs))
                slopes = np.dstack([slopes, added * ~is_held(log, term.outputs)[:, :, None]])
            with np.errstate(all="ignore"):
                if term is point.free_run:
                    slopes = through_time(slopes, by_input, log, self.runs)
                weighted = (slopes * term.emphasis[:, :, None]).reshape(term.errors.size, -1)
                products = weighted.T @ weighted
            # A chaotic run's derivatives grow without end, and then tell nothing.
            if (products.diagonal() < 1e14 * precisions).all() or term is point.one_step:
                curvature += products
                gradient += weighted.T @ (term.errors * term.emphasis).ravel()
        # However large the products, rounding must not leave the matrix singular.
        return curvature + np.diag(1e-13 * curvature.diagonal()), gradient
