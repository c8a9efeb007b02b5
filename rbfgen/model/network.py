"""The network: the one thing that is stored, and the one place where it predicts in float64."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rbfgen.arrays import Array, Floats, Ints, map_chunks, softmax
from rbfgen.errors import InputError
from rbfgen.files import write_together
from rbfgen.model import storage
from rbfgen.model.bases import BASES
from rbfgen.model.classes import Classes, Label
from rbfgen.model.columns import Column, clip_limits, describe_columns
from rbfgen.model.curve import Curves, checked_curves, curve_slopes, through_curves
from rbfgen.model.ellipsoids import JUST_NOVEL, NO_CLASS, Ellipsoids
from rbfgen.model.expansion import Expansion, cheapest_layer, plain_expansion
from rbfgen.model.layer import Layer
from rbfgen.model.limits import MAX_OUTPUTS, check_count, frozen_array
from rbfgen.model.novelty import fit_novelty_layer
from rbfgen.model.provenance import TrainedFor, Validation
from rbfgen.model.ranges import with_output_ranges
from rbfgen.model.sample import Sample, read_sample
from rbfgen.model.typical import typical_rows
from rbfgen.model.window import Window
from rbfgen.portable import matmul


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """An immutable RBF network: raw units in, raw units or labels out.

        sums = output_curves(basis(s) @ weights + z @ linear + bias)

    with z and s from `layer`. A regressor has `outputs`, and a classifier has `classes`.
    """

    inputs: tuple[Column, ...]
    layer: Layer
    weights: Floats
    bias: Floats
    outputs: tuple[Column, ...] = ()
    classes: Classes | None = None
    basis: str = "gaussian"
    linear: Floats | None = None
    output_curves: Curves = ()
    # Covers the training data: an input is novel when it lies outside all of these.
    novelty_layer: Ellipsoids | None = None
    # If not 0, `inputs` is this many past samples, newest first. Each ends with the outputs.
    lags: int = 0
    anomaly: bool = False  # it has no centres, and its one output is its novelty
    window: Window | None = None  # if given, the inputs are its features
    # Rows like those of training, on which export counts the labels that rounding changes.
    typical_rows: Floats | None = None
    validation: Validation | None = None
    trained_for: TrainedFor = field(default_factory=TrainedFor)

    def __post_init__(self) -> None:
        object.__setattr__(self, "inputs", tuple(self.inputs))
        object.__setattr__(self, "outputs", tuple(self.outputs))
        object.__setattr__(
            self, "output_curves", checked_curves(self.output_curves, len(self.outputs))
        )
        self._check_structure()
        n_weights = len(self.classes.labels) - 1 if self.head == "vote" and self.classes else None
        shapes = {
            "weights": (self.n_centers, n_weights or self.n_sums),
            "bias": (self.n_sums,),
            "linear": (self.layer.n_axes, self.n_sums),
            "typical_rows": (
                1 if self.typical_rows is None else len(self.typical_rows) or 1,
                self.n_inputs,
            ),
        }
        for name, shape in shapes.items():
            if name in ("weights", "bias") or getattr(self, name) is not None:
                object.__setattr__(self, name, frozen_array(name, getattr(self, name), shape))

    def _check_structure(self) -> None:
        if self.basis not in BASES:
            raise InputError(f"unknown basis {self.basis!r}. Choose from: {', '.join(BASES)}.")
        if bool(self.outputs) == (self.classes is not None):
            raise InputError("a network has either outputs or classes.")
        check_count("outputs", len(self.outputs), MAX_OUTPUTS)
        for layer in (self.layer, self.novelty_layer):
            if layer is not None and len(layer.offset) != self.n_inputs:
                raise InputError(
                    f"{self.n_inputs} inputs are named, but offset has {len(layer.offset)}."
                )
        if self.anomaly and (self.n_centers or len(self.outputs) != 1 or not self.novelty_layer):
            raise InputError("an anomaly model has `familiar`, one output and no centres.")
        taught = self.novelty_layer.taught if self.novelty_layer else ()
        if taught and not ((self.classes or self.anomaly) and max(taught) < self.n_outputs):
            raise InputError("taught names a class that the model does not have.")
        for names in (self.input_names, self.output_names):
            if len(set(names)) != len(names):
                repeated = next(name for name in names if names.count(name) > 1)
                raise InputError(f"two columns are named {repeated!r}. Rename one of them.")
        if self.classes and self.head == "vote":
            if sum(self.classes.center_counts) != self.n_centers:
                raise InputError("center_counts must add up to the number of centres.")
            if self.linear is not None:
                raise InputError("the vote rule takes no linear term.")
        if (found := self.validation) and not (
            len(found.rmse) == len(found.worst_error) == len(self.outputs) - self.anomaly
            and (found.accuracy is None) == (self.classes is None)
            and not (self.anomaly and found.flagged is None)
        ):
            raise InputError("validation needs an accuracy, or both errors of each output.")
        if self.window and (self.lags or self.window.input_names != self.input_names):
            raise InputError("the inputs are not the features of the window.")
        if self.lags and (
            self.classes
            or self.n_inputs % self.lags
            or self.n_inputs // self.lags < len(self.outputs)
        ):
            raise InputError(f"the inputs are not {self.lags} past samples of a regressor.")

    @classmethod
    def from_arrays(
        cls,
        centers: ArrayLike,
        widths: ArrayLike,
        weights: ArrayLike,
        bias: ArrayLike = 0.0,
        *,
        X: ArrayLike,
        basis: str = "gaussian",
        linear: ArrayLike | None = None,
        labels: Sequence[Label] | None = None,
        input_names: Sequence[str] | None = None,
        output_names: Sequence[str] | None = None,
    ) -> "Network":
        """A network from plain arrays in raw units. The Gaussian is exp(-s / 2).

            s[i] = sum(((x - centers[i]) / widths[i]) ** 2)
            y    = basis(s) @ weights + x @ linear + bias

        `widths` is a number, or has shape (centres,), (1, inputs) or (centres, inputs). `X` holds
        typical rows, which set the ranges. With `labels` the largest y names the class; if there
        is one y, the second label is chosen where y >= 0.
        """
        sample = read_sample(X, input_names)
        source = plain_expansion(sample, centers, widths, weights, bias, linear, basis, labels)
        return cls.from_expansion(source, sample, output_names)

    @classmethod
    def from_expansion(
        cls, source: Expansion, sample: Sample, output_names: Sequence[str] | None
    ) -> "Network":
        """The network of `source`, with its ranges and novelty threshold taken from `sample`."""
        classes, n_sums = source.classes, len(source.bias)
        names = source.output_names if output_names is None else output_names
        names = [names] if isinstance(names, str) else names
        if names is not None and len(names) != (wanted := 1 if classes else n_sums):
            raise InputError(f"output_names has {len(names)} names, but the model needs {wanted}.")
        layer, linear = cheapest_layer(source, sample.middle, sample.spans)
        network = cls(
            inputs=sample.columns,
            layer=layer,
            weights=source.weights,
            bias=source.bias,
            outputs=() if classes else describe_columns(np.zeros((1, n_sums))),
            classes=replace(classes, column=names[0]) if classes and names else classes,
            basis=source.basis,
            linear=linear,
            typical_rows=typical_rows(sample.rows) if classes else None,
        )
        labels = classes.choose(network.sums(sample.rows)) if classes else None
        cover = fit_novelty_layer(sample.rows, hold_out=sample.hold_out, labels=labels)
        network = replace(network, novelty_layer=cover)
        if classes:
            return network
        y = network.sums(sample.rows)
        outputs = with_output_ranges(describe_columns(y, names, "y"), y, 0.0, sample.hold_out)
        return replace(network, outputs=outputs)

    def __repr__(self) -> str:
        if self.anomaly:
            return f"Network({self.n_inputs} inputs, {self.ellipsoids.n_centers} ellipsoids)"
        return (
            f"Network({self.n_inputs} inputs, {self.n_centers} {self.basis} centres, "
            f"{self.n_outputs} {'classes' if self.classes else 'outputs'})"
        )

    @property
    def head(self) -> str:
        return self.classes.rule if self.classes else "anomaly" if self.anomaly else "regression"

    @property
    def detects_anomalies(self) -> bool:
        """If so, an input beyond its range is an anomaly, and no error."""
        return self.anomaly or bool(self.classes and self.classes.one_class)

    @property
    def recalls(self) -> bool:
        """Whether it is a classifier with taught examples, which overrule its sums."""
        return bool(self.classes and self.novelty_layer and self.novelty_layer.taught)

    @property
    def n_inputs(self) -> int:
        return len(self.inputs)

    @property
    def n_centers(self) -> int:
        return self.layer.n_centers

    @property
    def n_outputs(self) -> int:
        """Regression outputs, or classes."""
        return len(self.classes.labels if self.classes else self.outputs)

    @property
    def n_sums(self) -> int:
        return self.classes.n_sums if self.classes else len(self.outputs)

    @property
    def input_names(self) -> list[str]:
        return [column.name for column in self.inputs]

    @property
    def output_names(self) -> list[str]:
        """The predicted columns of the table."""
        return [self.classes.column] if self.classes else [column.name for column in self.outputs]

    @cached_property
    def fingerprint(self) -> int:
        """32 bits that identify this model in deployed firmware."""
        # Always stamped as version 1, so that a newer format leaves a model's hash as it was.
        digest = hashlib.sha256(storage.canonical(self, version=1)).digest()
        return int.from_bytes(digest[:4], "big")

    @cached_property
    def dense_weights(self) -> Floats:
        """One column for each sum, which differs from `weights` only under the vote rule."""
        return np.asarray(self.spread(self.weights))

    def spread(self, weights: Array) -> Array:
        """An array laid out like `weights`, with each entry moved to the sum that it feeds."""
        if self.classes is None or self.head != "vote":
            return weights
        dense = np.zeros((self.n_centers, self.n_sums), weights.dtype)
        ends = np.cumsum([0, *self.classes.center_counts])
        for index in range(self.n_outputs):
            rows = slice(ends[index], ends[index + 1])
            dense[rows, self.classes.pairs_of(index)] = weights[rows]
        return dense

    def as_rows(self, X: ArrayLike) -> Floats:
        """X as a float64 matrix in input order. A DataFrame's columns are matched by name."""
        frame: Any = X
        names = {str(name): name for name in getattr(frame, "columns", ())}
        if names and names.keys() >= set(self.input_names):
            frame = frame[[names[name] for name in self.input_names]]
            for column in filter(lambda column: column.categories, self.inputs):
                frame = frame.copy()
                frame[names[column.name]] = column.numbers_of(list(frame[names[column.name]]))
        elif names.keys() & set(self.input_names):
            missing = [name for name in self.input_names if name not in names]
            raise InputError(f"X lacks the input columns {', '.join(missing)}.")
        try:
            rows = np.asarray(frame.toarray() if hasattr(frame, "toarray") else frame, np.float64)
        except (TypeError, ValueError) as error:
            raise InputError(f"X must hold only numbers: {error}") from None
        if rows.ndim != 2 or rows.shape[1] != self.n_inputs:
            raise InputError(f"X has shape {rows.shape}; it must be (rows, {self.n_inputs}).")
        return rows

    def _finite_rows(self, X: ArrayLike, layer: Layer | Ellipsoids) -> Floats:
        rows = self.as_rows(X)
        bad = ~np.isfinite(rows) & layer.used_inputs
        if bad.any():
            row, column = np.argwhere(bad)[0]
            raise InputError(f"X[{row}] holds NaN or infinity for {self.inputs[column].name!r}.")
        return rows

    def activations(self, X: ArrayLike) -> Floats:
        """The basis value of each row and centre."""
        points = self.layer.transform(self._finite_rows(X, self.layer))
        return BASES[self.basis].value(self.layer.squared_distances(points))

    def sums(self, X: ArrayLike) -> Floats:
        """The weighted sums in raw units, before the head: shape (rows, n_sums)."""
        if self.anomaly:
            return self.novelty(X)[:, None]
        return through_curves(self.output_curves, self.uncurved_sums(X))

    def uncurved_sums(self, X: ArrayLike) -> Floats:
        """The same before the output curves, and so linear in the weights."""

        def chunk_sums(rows: Floats) -> Floats:
            points = self.layer.transform(rows)
            values = BASES[self.basis].value(self.layer.squared_distances(points))
            sums = matmul(values, self.dense_weights) + self.bias
            return sums if self.linear is None else sums + matmul(points, self.linear)

        rows = self._finite_rows(X, self.layer)
        return map_chunks(chunk_sums, rows, self.n_centers + self.n_inputs)

    def scores(self, X: ArrayLike) -> Floats:
        """What the C's `predict` gives, outputs or class scores: shape (rows, n_outputs)."""
        sums = self.sums(X)
        if not self.classes:
            return self.clipped(sums)
        recalled = self.recall(X)[:, None]
        sure = self.classes.sure_score * (recalled == np.arange(self.n_outputs))
        return np.where(recalled == NO_CLASS, self.classes.scores(sums), sure)

    def recall(self, X: ArrayLike) -> Ints:
        """The class index that each row was taught, or NO_CLASS."""
        if not self.recalls:
            return np.full(len(self.as_rows(X)), NO_CLASS)
        return self.ellipsoids.recall(self._finite_rows(X, self.ellipsoids))

    def class_indices(self, X: ArrayLike) -> Ints:
        assert self.classes is not None
        recalled = self.recall(X)
        return np.where(recalled == NO_CLASS, self.classes.choose(self.sums(X)), recalled)

    def clipped(self, sums: Floats) -> Floats:
        """A regressor's sums, with each output that saturates held within its limits."""
        return np.asarray(np.clip(sums, *clip_limits(self.outputs)))

    def predict(self, X: ArrayLike) -> Array:
        """Labels, or outputs: shape (rows,) for one output, and else (rows, outputs)."""
        if self.classes:
            return np.array(self.classes.labels)[self.class_indices(X)]
        outputs = self.scores(X)
        return outputs[:, 0] if self.n_outputs == 1 else outputs

    def jacobian(self, X: ArrayLike) -> Floats:
        """Each sum's derivative by each raw input: shape (rows, n_sums, n_inputs)."""
        if self.anomaly:
            raise InputError("an anomaly model has no Jacobian. `blame` names the input at fault.")
        layer = self.layer

        def chunk_jacobian(rows: Floats) -> Floats:
            points = layer.transform(rows)
            slopes = BASES[self.basis].slope(layer.squared_distances(points))
            rises = 2 * (points[:, None] - layer.centers) * np.square(layer.inverse_widths)
            along_axes = self.dense_weights.T @ (slopes[:, :, None] * rises)
            tail = 0.0 if self.linear is None else self.linear.T
            return np.asarray((along_axes + tail) @ layer.matrix.T)

        rows = self._finite_rows(X, layer)
        jacobian = map_chunks(chunk_jacobian, rows, layer.centers.size)
        if self.output_curves:
            jacobian *= curve_slopes(self.output_curves, self.uncurved_sums(rows))[:, :, None]
        return np.asarray(jacobian * curve_slopes(layer.curves, rows)[:, None])

    def predict_proba(self, X: ArrayLike) -> Floats:
        if not (self.classes and self.classes.probabilities):
            raise InputError(
                "this model has no class probabilities. Classifiers trained by rbfgen have them."
            )
        return softmax(self.scores(X) + (self.classes.log_priors or 0))

    @property
    def ellipsoids(self) -> Ellipsoids:
        if self.novelty_layer is None:
            raise InputError(
                "this model does not describe its training data, so it has no novelty. "
                "Train it again, or import it with typical rows."
            )
        return self.novelty_layer

    def novelty(self, X: ArrayLike) -> Floats:
        """How far each row lies from the training data. Above 1, it is novel."""
        scores = self.ellipsoids.nearest(self._finite_rows(X, self.ellipsoids)).scores
        if not (self.classes and self.classes.one_class):
            return scores
        # The machine says on which side of the threshold a row is, and the ellipsoids how far.
        is_inlier = self.class_indices(X) == 1
        return np.where(is_inlier, np.minimum(scores, 1), np.maximum(scores, JUST_NOVEL))

    def blame(self, X: ArrayLike) -> Ints:
        """For each row, the input that would lower its novelty most if it alone were put right."""
        relief = self.ellipsoids.relief(self._finite_rows(X, self.ellipsoids))
        return np.asarray(relief.argmax(axis=1))

    def save(self, path: str | PathLike[str]) -> None:
        """Write a model.json. It replaces an earlier model, and no other file."""
        storage.check_destination(Path(path))
        write_together({Path(path): storage.encode(self)})


def load(path: str | PathLike[str]) -> Network:
    """Read and validate a model.json."""
    return storage.read(Path(path), Network)
