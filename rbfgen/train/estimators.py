"""The trainer as scikit-learn estimators."""

from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import check_random_state
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from rbfgen.arrays import Array, Floats, Ints
from rbfgen.errors import InputError
from rbfgen.model import Network, describe_columns
from rbfgen.model.sentinels import find_sentinel
from rbfgen.model.specification import MaxError
from rbfgen.model.window import Framing, Window, framing_of
from rbfgen.train.examples import Examples, one_hot
from rbfgen.train.fit import train
from rbfgen.train.golden import refit
from rbfgen.train.online import adapt_classifier, adapt_regressor
from rbfgen.train.python_names import errors_in_python, in_python, warn_of
from rbfgen.train.settings import Settings


class RBFEstimator(BaseEstimator):  # type: ignore[misc]
    def __init__(
        self,
        n_centers: int | Literal["auto"] = "auto",
        *,
        method: str = "refined",
        init: str = "auto",
        n_init: int | Literal["auto"] = "auto",
        basis: str = "gaussian",
        sigma: float | str = "auto",
        ridge: float | Literal["auto"] = "auto",
        widths: str = "auto",
        standardize: bool = True,
        drop_inputs: bool = True,
        linear: bool | Literal["auto"] = "auto",
        projection: str | None = None,
        n_axes: int | Literal["auto"] = "auto",
        curves: bool = True,
        from_model: Network | None = None,
        time_ordered: bool = False,
        window: int | None = None,
        hop: int | None = None,
        clip: dict[str, tuple[float, float]] | tuple[float, float] | None = None,
        max_error: MaxError | None = None,
        monotone: dict[str, str] | None = None,
        target: str | None = None,
        precision: str | None = None,
        max_cycles: int | None = None,
        max_flash: int | None = None,
        max_ram: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def _keep(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's arguments untouched, as scikit-learn requires."""
        for name in self._get_param_names():
            setattr(self, name, arguments[name])

    @errors_in_python()
    def _train(
        self,
        X: Floats,
        y: Array,
        given_y: Any,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
        labels: Array | None = None,
    ) -> None:
        options = self.get_params()
        clip, golden = options.pop("clip", None), options.pop("from_model", None)
        framing = framing_of(options.pop("window"), options.pop("hop"))
        if isinstance(options.get("class_weight"), dict):
            by_class = compute_sample_weight(options.pop("class_weight"), y)
            sample_weight = by_class if sample_weight is None else by_class * sample_weight
        seed = options.pop("random_state")
        draw = check_random_state(seed).randint(2**31)
        settings = Settings(seed=int(seed if isinstance(seed, Integral) else draw), **options)
        named = [given_y.name] if isinstance(getattr(given_y, "name", None), str) else []
        names = getattr(self, "feature_names_in_", None)
        weights = None if sample_weight is None else np.asarray(sample_weight, np.float64)
        groups = None if groups is None else np.asarray(groups)
        window = starts = None
        if framing:
            check_consistent_length(X, weights, groups)
            window = Window.offering(
                framing, X, [c.name for c in describe_columns(X, names)], not y.size
            )
            starts = window.thinned(self._starts(framing, y, groups))
            X, names, last = (
                window.inputs(X, starts),
                window.input_names,
                starts + window.length - 1,
            )
            y, weights = y[last], None if weights is None else weights[last]
            groups = None if groups is None else groups[last]
        examples = Examples.from_arrays(
            X,
            y,
            classify=isinstance(self, ClassifierMixin),
            sample_weight=weights,
            input_names=names,
            output_names=[str(name) for name in getattr(given_y, "columns", named)] or None,
            labels=labels,
            groups=groups,
            clip=clip,
            window=window,
            starts=starts,
        )
        trained = train(examples, settings) if golden is None else refit(golden, examples, settings)
        self.network_ = trained.network
        diagnoses = tuple(map(in_python, (*_sentinels(examples), *trained.summary.diagnoses)))
        self.summary_ = replace(trained.summary, diagnoses=diagnoses)

    def _rows(self, X: ArrayLike) -> Floats:
        check_is_fitted(self, "network_")
        rows = np.asarray(validate_data(self, X, dtype=np.float64, reset=False))
        return self.network_.window.inputs(rows) if self.network_.window else rows

    def _starts(self, framing: Framing, y: Array, groups: Array | None = None) -> Ints:
        """No window spans a change of label or of group."""
        breaks = np.zeros(len(y), bool)
        for steady in (y if isinstance(self, ClassifierMixin) else None, groups):
            if steady is not None:
                breaks[1:] |= steady[1:] != steady[:-1]
        if not len(starts := framing.starts(np.ones_like(breaks), breaks)):
            raise InputError(
                f"a window needs {framing.length:,} samples in succession, with no change of "
                "label or group. Give X a row for each sample, in the order of time."
            )
        return starts

    def _labelled_rows(self, X: Floats, y: Array) -> tuple[Floats, Array, Ints]:
        """The network's inputs and their true values, and the row of X that each belongs to."""
        if not (window := self.network_.window):
            return X, y, np.arange(len(X))
        starts = self._starts(window, y)
        last = starts + window.length - 1
        return window.inputs(X, starts), y[last], last

    def _score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None) -> float:
        check_is_fitted(self, "network_")
        check_consistent_length(X, y, sample_weight)
        given = validate_data(self, X, dtype=np.float64, reset=False)
        rows, truth, places = self._labelled_rows(given, np.asarray(y))
        weights = None if sample_weight is None else np.asarray(sample_weight)[places]
        measure = accuracy_score if self.network_.classes else r2_score
        return float(measure(truth, self.network_.predict(rows), sample_weight=weights))


def _sentinels(examples: Examples) -> Iterator[str]:
    if examples.window:
        return
    columns = zip(examples.inputs + examples.outputs, (*examples.X.T, *examples.y.T), strict=False)
    for column, values in columns:
        if found := find_sentinel(values):
            yield (
                f"{column.name!r} holds {found[0]:g}, far from its other values, which run from "
                f"about {found[1]:.4g} to {found[2]:.4g}. If it marks a failed reading, remove "
                "those rows."
            )


class RBFRegressor(MultiOutputMixin, RegressorMixin, RBFEstimator):  # type: ignore[misc]
    """An RBF network for one or many outputs. docs/training.md describes the parameters.

    After `fit`, `network_` is the `rbfgen.Network` to save or export, and `summary_` holds its
    training and validation scores and any diagnoses.
    """

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        rows, values = self._table(X, y, reset=True)
        self._train(rows, values, y, sample_weight, groups)
        warn_of(self.summary_.diagnoses, stacklevel=2)
        self._output_shape = values.shape[1:]
        return self

    def partial_fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train on the first batch. Later ones adapt the weights, as `--with learn` does."""
        if not hasattr(self, "network_"):
            return self.fit(X, y)
        rows, values, _ = self._labelled_rows(*self._table(X, y, reset=False))
        self.network_ = adapt_regressor(self.network_, rows, values)
        return self

    def _table(self, X: ArrayLike, y: ArrayLike, reset: bool) -> tuple[Floats, Floats]:
        rows, values = validate_data(
            self, X, y, reset=reset, dtype=np.float64, multi_output=True, y_numeric=True
        )
        return rows, values

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R², over the windows if X is samples."""
        return self._score(X, y, sample_weight)

    def predict(self, X: ArrayLike) -> Floats:
        rows = self._rows(X)
        return self.network_.scores(rows).reshape(len(rows), *self._output_shape)


class RBFClassifier(ClassifierMixin, RBFEstimator):  # type: ignore[misc]
    """An RBF network for any labels. docs/training.md describes the parameters.

    After `fit`, `network_` is the `rbfgen.Network` to save or export, and `summary_` holds its
    training and validation accuracy and any diagnoses.
    """

    classes_: Array

    def __init__(
        self,
        n_centers: int | Literal["auto"] = "auto",
        *,
        class_weight: Literal["balanced"] | dict[Any, float] | None = None,
        false_alarms: float | None = None,
        method: str = "refined",
        init: str = "auto",
        n_init: int | Literal["auto"] = "auto",
        basis: str = "gaussian",
        sigma: float | str = "auto",
        ridge: float | Literal["auto"] = "auto",
        widths: str = "auto",
        standardize: bool = True,
        drop_inputs: bool = True,
        linear: bool | Literal["auto"] = "auto",
        projection: str | None = None,
        n_axes: int | Literal["auto"] = "auto",
        curves: bool = True,
        from_model: Network | None = None,
        time_ordered: bool = False,
        window: int | None = None,
        hop: int | None = None,
        target: str | None = None,
        precision: str | None = None,
        max_cycles: int | None = None,
        max_flash: int | None = None,
        max_ram: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        return self._fit(X, y, sample_weight, groups, classes=None)

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Train on the first batch, with `classes` if it lacks any. Later ones adapt the
        weights, and a new label's rows are taught as examples, as `teach` does in the C."""
        known = None if classes is None else np.unique(classes)
        if not hasattr(self, "network_"):
            return self._fit(X, y, None, None, known)
        if known is not None and not np.isin(self.classes_, known).all():
            raise InputError(f"the classes are {self.classes_.tolist()}, and none can be dropped.")
        rows, labels, _ = self._labelled_rows(*self._table(X, y, reset=False))
        every = unique_labels(self.classes_, labels)
        targets = one_hot(labels, every if known is None else np.intersect1d(every, known))
        self.network_ = adapt_classifier(self.network_, rows, targets, every.tolist())
        self.classes_ = every
        return self

    def _table(self, X: ArrayLike, y: ArrayLike, reset: bool) -> tuple[Floats, Array]:
        rows, labels = validate_data(self, X, y, reset=reset, dtype=np.float64)
        check_classification_targets(labels)
        return rows, labels

    def _fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        groups: ArrayLike | None,
        classes: Array | None,
    ) -> Self:
        rows, labels = self._table(X, y, reset=True)
        self._train(rows, labels, y, sample_weight, groups, classes)
        warn_of(self.summary_.diagnoses, stacklevel=3)
        assert self.network_.classes is not None
        self.classes_ = np.array(
            self.network_.classes.labels, (labels if classes is None else classes).dtype
        )
        return self

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Accuracy, over the windows if X is samples."""
        return self._score(X, y, sample_weight)

    def decision_function(self, X: ArrayLike) -> Floats:
        """The class scores; for two classes, that of the second."""
        rows = self._rows(X)
        scores = self.network_.scores(rows)
        return (scores[:, 1] - scores[:, 0]) / 2 if len(self.classes_) == 2 else scores

    def predict_proba(self, X: ArrayLike) -> Floats:
        rows = self._rows(X)
        return self.network_.predict_proba(rows)

    def predict(self, X: ArrayLike) -> Array:
        rows = self._rows(X)
        return self.network_.predict(rows).astype(self.classes_.dtype)
