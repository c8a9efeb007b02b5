"""An anomaly model as a scikit-learn outlier detector."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin
from sklearn.utils.validation import validate_data

from rbfgen.arrays import Floats, Ints
from rbfgen.model.teaching import teach
from rbfgen.model.thresholds import DEFAULT_FALSE_ALARMS
from rbfgen.train.estimators import RBFEstimator
from rbfgen.train.python_names import warn_of


class RBFAnomalyDetector(OutlierMixin, RBFEstimator):  # type: ignore[misc]
    """Learns what is normal from rows in the order of time. docs/novelty.md describes it.

    After `fit`, `network_` is the `rbfgen.Network` to save or export, and `summary_` holds the
    shares of rows that it flags, and any diagnoses.
    """

    def __init__(
        self,
        n_centers: int | Literal["auto"] = "auto",
        *,
        false_alarms: float = DEFAULT_FALSE_ALARMS,
        time_ordered: bool = False,
        window: int | None = None,
        hop: int | None = None,
        target: str | None = None,
        precision: str | None = None,
        max_cycles: int | None = None,
        max_flash: int | None = None,
        max_ram: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self._keep(locals())

    def fit(self, X: ArrayLike, y: Any = None, groups: ArrayLike | None = None) -> Self:
        """Every row is normal, and `y` is ignored."""
        rows = validate_data(self, X, dtype=np.float64)
        self._train(rows, np.zeros((len(rows), 0)), None, None, groups)
        warn_of(self.summary_.diagnoses, stacklevel=2)
        self.offset_ = -1.0
        return self

    def partial_fit(self, X: ArrayLike, y: Any = None) -> Self:
        """Train on the first batch. Later ones are taught as normal, as `teach` does in the C."""
        if not hasattr(self, "network_"):
            return self.fit(X)
        rows = self._rows(X)
        self.network_ = teach(self.network_, rows, np.zeros(len(rows), np.int64))
        return self

    def score_samples(self, X: ArrayLike) -> Floats:
        """Minus the novelty, so that lower is more abnormal."""
        rows = self._rows(X)
        return -self.network_.novelty(rows)

    def decision_function(self, X: ArrayLike) -> Floats:
        """Negative for an anomaly."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> Ints:
        """1 for a normal row, and -1 for an anomaly."""
        return np.where(self.decision_function(X) < 0, -1, 1)
