"""The coordinates that one stage of a pipeline sees, as a function of the raw inputs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import issparse

from rbfgen.arrays import Floats
from rbfgen.errors import InputError
from rbfgen.model.columns import accepted_limits
from rbfgen.model.expansion import Expansion
from rbfgen.model.limits import MAX_CENTERS, check_count
from rbfgen.model.sample import Sample


@dataclass(frozen=True, eq=False)
class Space:
    """u = d @ matrix + origin, where d is the raw inputs less the middle of their range."""

    matrix: Floats
    origin: Floats
    reach: Floats  # the largest accepted |d| of each input

    @classmethod
    def of(cls, sample: Sample) -> "Space":
        limits = accepted_limits(sample.columns)
        reach = np.abs(limits - sample.middle).max(axis=0)
        return cls(np.eye(len(reach)), sample.middle, reach)

    @property
    def bounds(self) -> tuple[Floats, Floats]:
        """The least and greatest u of any accepted input."""
        radius = self.reach @ np.abs(self.matrix)
        return self.origin - radius, self.origin + radius

    def times(self, matrix: Floats) -> "Space":
        return Space(self.matrix @ matrix, self.origin @ matrix, self.reach)

    def require_width(self, source: Any, n_inputs: int) -> None:
        if n_inputs != len(self.origin):
            raise InputError(
                f"{type(source).__name__} was fitted on {n_inputs} inputs, but X gives it "
                f"{len(self.origin)}. Pass X with the columns of the training data."
            )

    def expansion(
        self,
        centers: Floats,
        inverse_widths: Floats | float,
        weights: Floats,
        bias: Floats | float = 0.0,
        *,
        linear: Floats | None = None,
        basis: str = "gaussian",
    ) -> Expansion:
        """basis(|(u - centers) * inverse_widths|²) @ weights + u @ linear + bias."""
        check_count("centres", len(centers), MAX_CENTERS)
        weights = weights[:, None] if weights.ndim == 1 else weights
        if linear is None:
            linear = np.zeros((len(self.origin), max(np.size(bias), weights.shape[1])))
        return Expansion(
            matrix=self.matrix,
            centers=centers - self.origin,
            inverse_widths=np.atleast_2d(inverse_widths),
            weights=weights,
            bias=bias + self.origin @ linear,
            slopes=self.matrix @ linear,
            basis=basis,
        )


def dense(values: Any) -> Floats:
    """A fitted attribute as float64. Training on sparse data leaves sparse ones."""
    return np.asarray(values.toarray() if issparse(values) else values, dtype=np.float64)
