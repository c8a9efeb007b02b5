"""A weighted sum of basis functions in any coordinates, and its cheapest form as a Layer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from rbfgen.arrays import Floats, Ints
from rbfgen.errors import InputError
from rbfgen.model.classes import Classes, Label
from rbfgen.model.layer import Layer
from rbfgen.model.limits import frozen_array
from rbfgen.model.sample import Sample

_ROUNDING = 1e-12  # numbers this close differ only by the rounding of float64


@dataclass(frozen=True, eq=False)
class Expansion:
    """A function of d, the raw inputs less the middle of their range.

    s[i] = sum over j of (((d @ matrix)[j] - centers[i, j]) * inverse_widths[i, j]) ** 2
    sums = basis(s) @ weights + d @ slopes + bias
    """

    matrix: Floats
    centers: Floats
    inverse_widths: Floats  # anything that broadcasts to `centers`
    weights: Floats
    bias: Floats
    slopes: Floats
    basis: str = "gaussian"
    classes: Classes | None = None
    output_names: tuple[str, ...] | None = None

    def mixed(self, mixture: Floats) -> "Expansion":
        """The expansion whose sums are `sums @ mixture`."""
        return replace(
            self,
            weights=self.weights @ mixture,
            bias=self.bias @ mixture,
            slopes=self.slopes @ mixture,
            output_names=None,
        )


def plain_expansion(
    sample: Sample,
    centers: ArrayLike,
    widths: ArrayLike,
    weights: ArrayLike,
    bias: ArrayLike,
    linear: ArrayLike | None,
    basis: str,
    labels: Sequence[Label] | None,
) -> Expansion:
    """The arguments of Network.from_arrays, checked."""
    n_inputs = len(sample.columns)
    k = len(np.atleast_1d(frozen_array("centers", centers)))
    points = frozen_array("centers", centers, (k, n_inputs))
    sigmas = frozen_array("widths", widths, (), (k,), (1, 1), (k, 1), (1, n_inputs), (k, n_inputs))
    if (sigmas <= 0).any():
        raise InputError("widths must be positive.")
    given = frozen_array("weights", weights)
    n_sums = given.shape[1] if given.ndim == 2 else 1
    if given.shape not in ((k,), (k, n_sums)) or not n_sums:
        raise InputError(f"weights has shape {given.shape}; it must be ({k},) or ({k}, outputs).")
    offsets = frozen_array("bias", bias, (), (n_sums,), (n_sums, 1), (1, n_sums)).ravel()
    slopes = np.zeros((n_inputs, n_sums))
    if linear is not None:
        flat = [(n_inputs,)] if n_sums == 1 else []
        slopes = frozen_array("linear", linear, slopes.shape, *flat).reshape(slopes.shape)
    classes = None
    if labels is not None:
        classes = Classes("class", tuple(labels), "binary" if n_sums == 1 else "argmax")
        if classes.n_sums != n_sums:
            raise InputError(f"there are {len(labels)} labels, but weights has {n_sums} columns.")
    return Expansion(
        matrix=np.eye(n_inputs),
        centers=points - sample.middle,
        inverse_widths=1 / (sigmas if sigmas.ndim == 2 else sigmas.reshape(-1, 1)),
        weights=given.reshape(k, n_sums),
        bias=offsets + sample.middle @ slopes,
        slopes=slopes,
        basis=basis,
        classes=classes,
    )


def add(terms: Sequence[Expansion]) -> Expansion:
    """The sum of regression expansions. A centre that several of them share is kept once."""
    bases = sorted({term.basis for term in terms})
    if len(bases) > 1:
        raise InputError(
            f"one network cannot mix the bases {' and '.join(bases)}. Import each output alone."
        )
    terms = [_plain_axes(term) for term in terms]
    directions = np.hstack([term.matrix for term in terms]).T
    first_axes, axis_numbers = _distinct(directions)
    ends = np.cumsum([term.matrix.shape[1] for term in terms])
    shapes = []  # a term is infinitely wide along the axes that it lacks
    for term, axes in zip(terms, np.split(axis_numbers, ends[:-1]), strict=True):
        shape = np.zeros((len(term.centers), 2, len(first_axes)))
        shape[:, 0, axes], shape[:, 1, axes] = term.centers, term.inverse_widths
        shapes.append(shape)
    stacked = np.concatenate(shapes)
    first_centers, center_numbers = _distinct(stacked)
    weights = np.zeros((len(first_centers), len(terms[0].bias)))
    np.add.at(weights, center_numbers, np.vstack([term.weights for term in terms]))
    return Expansion(
        matrix=directions[first_axes].T,
        centers=stacked[first_centers, 0],
        inverse_widths=stacked[first_centers, 1],
        weights=weights,
        bias=np.sum([term.bias for term in terms], axis=0),
        slopes=np.sum([term.slopes for term in terms], axis=0),
        basis=bases[0],
    )


def cheapest_layer(source: Expansion, middle: Floats, spans: Floats) -> tuple[Layer, Floats | None]:
    """The Layer with the fewest widths and no needless projection, and the linear term over it."""
    source = _plain_axes(source)
    # What the centres' widths along an axis have in common moves into the axis itself.
    common = source.inverse_widths.max(axis=0, initial=0)
    common = np.where(common > 0, common, 1 / (spans @ np.abs(source.matrix)))
    matrix, centers = source.matrix * common, source.centers * common
    inverse_widths = _fewest(source.inverse_widths / common)

    axes_per_input = np.count_nonzero(matrix, axis=1)
    if (np.count_nonzero(matrix, axis=0) == 1).all() and (axes_per_input <= 1).all():
        # Each axis is one input. An input without an axis keeps its slot, unused.
        slots = (matrix != 0).T.astype(np.float64)
        if inverse_widths.shape[1] > 1:
            inverse_widths = inverse_widths @ slots
        layer = Layer(middle, matrix.sum(axis=1), centers @ slots, inverse_widths)
    else:
        scale = matrix.any(axis=1) / spans
        layer = Layer(middle, scale, centers, inverse_widths, matrix * spans[:, None])
    if not source.slopes.any():
        return layer, None
    linear = np.linalg.lstsq(layer.matrix * spans[:, None], source.slopes * spans[:, None])[0]
    return layer, linear * layer.used_axes[:, None]


def _plain_axes(source: Expansion) -> Expansion:
    """The same function with no idle axis, and with 1 as the largest entry of each other one."""
    matrix, centers = source.matrix, source.centers
    if source.inverse_widths.shape[1] == 1:
        matrix, centers = _without_rotation(matrix, centers)
    inverse_widths = np.broadcast_to(source.inverse_widths, centers.shape)
    used = matrix.any(axis=0)
    if inverse_widths.any() and not source.slopes.any():
        used = used & inverse_widths.any(axis=0)
    matrix, centers, inverse_widths = matrix[:, used], centers[:, used], inverse_widths[:, used]
    largest = matrix[np.abs(matrix).argmax(axis=0), np.arange(matrix.shape[1])]
    return replace(
        source,
        matrix=matrix / largest,
        centers=centers / largest,
        inverse_widths=inverse_widths * np.abs(largest),
    )


def _without_rotation(matrix: Floats, centers: Floats) -> tuple[Floats, Floats]:
    """Round basis functions cannot see a rotation, such as a PCA that keeps every component."""
    lengths = np.linalg.norm(matrix, axis=1)
    if len(matrix) == matrix.shape[1] and lengths.all():
        rotation = matrix / lengths[:, None]
        if np.allclose(rotation @ rotation.T, np.eye(len(matrix)), rtol=0, atol=_ROUNDING):
            return np.diag(lengths), centers @ rotation.T
    return matrix, centers


def _fewest(inverse_widths: Floats) -> Floats:
    if not inverse_widths.size:
        return np.ones((1, 1))
    for fewer in (inverse_widths[:1, :1], inverse_widths[:, :1]):
        if np.allclose(inverse_widths, fewer, rtol=_ROUNDING, atol=0):
            return fewer
    return inverse_widths


def _distinct(items: Floats) -> tuple[Ints, Ints]:
    """Where each distinct item first occurs, in order, and each item's number among them."""
    numbers: dict[bytes, int] = {}
    # Adding 0 makes -0.0 the same bytes as 0.0.
    found = [numbers.setdefault((item + 0.0).tobytes(), len(numbers)) for item in items]
    numbered = np.array(found, dtype=np.int64)
    return np.unique(numbered, return_index=True)[1], numbered
