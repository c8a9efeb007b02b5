"""Teaching by example: a row that the model gets wrong becomes the centre of a new ellipsoid.

The network's weights never change, so nothing that it knew is forgotten away from the examples.
"""

from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from rbfgen.arrays import Array, Floats, Ints
from rbfgen.errors import InputError
from rbfgen.model.classes import Classes, Label
from rbfgen.model.ellipsoids import (
    NO_CLASS,
    TAUGHT_REACH,
    Ellipsoids,
    inverse_triangles,
    last_least,
    whiten,
)
from rbfgen.model.network import Network
from rbfgen.portable import cholesky

MAX_TAUGHT = 256
MAX_TEACHABLE = 1_000_000  # a row that scores this, at 1,000 radii, is a fault and no example
MAX_AVERAGED = 16  # rows that move an example. It then rests, so a slow sweep cannot drag it away
# Of the trained ellipsoids' mean covariance. On the training part of the gas data, 1.0 and 1.4
# recognise 91 and 95 % of a new gas, and take 0.7 and 1.3 % of the old gases' rows.
_TAUGHT_VARIANCE = 1.3
_UNLIKELY = 10.0  # how far a taught class's score lies below the others, where it is not recalled


@dataclass
class Taught:
    """What has been taught so far. Points are whitened, so that a distance needs no matrix."""

    threshold: ClassVar[float] = 1.0

    room: int
    points: list[Array] = field(default_factory=list)
    classes: list[int] = field(default_factory=list)
    counts: list[int] = field(default_factory=list)

    def score(self, offset: Array) -> float:
        return float(np.square(offset).sum())

    def step(self, offset: Array, bits: int) -> Array:
        return np.asarray(offset / 2**bits)

    def nearest(self, point: Array, trained_score: float) -> tuple[float, int | None]:
        """The least score, and the example that gives it if it is not the trained model."""
        scores = [trained_score, *(self.score(point - each) for each in self.points)]
        least = int(last_least(np.array(scores)))
        return scores[least], least - 1 if least else None

    def recall(self, point: Array, trained_score: float) -> int:
        """The class that an example gives the point, or NO_CLASS."""
        score, index = self.nearest(point, trained_score)
        is_near = score <= TAUGHT_REACH * self.threshold
        return self.classes[index] if index is not None and is_near else NO_CLASS

    def teach(self, point: Array, trained_score: float, trained_class: int, wanted: int) -> bool:
        """False, with nothing changed, if the point needs an example and there is no room."""
        score, index = self.nearest(point, trained_score)
        answer = trained_class if index is None else self.classes[index]
        if score <= self.threshold and answer == wanted:
            if index is not None and (count := self.counts[index]) < MAX_AVERAGED:
                # Nearly a running mean, with no division.
                offset = point - self.points[index]
                self.points[index] = self.points[index] + self.step(offset, count.bit_length())
                self.counts[index] += 1
            return True
        if len(self.points) == self.room:
            return False
        self.points.append(point)
        self.classes.append(wanted)
        self.counts.append(1)
        return True


def taught_matrix(ellipsoids: Ellipsoids) -> Floats:
    """The shape of every example, in blocks."""
    trained = ellipsoids.covariances[: ellipsoids.n_trained]
    covariance = _TAUGHT_VARIANCE * trained.mean(axis=0)
    return inverse_triangles(np.array([cholesky(block) for block in covariance]))


def teach(network: Network, X: Floats, classes: Ints) -> Network:
    """As `teach` in the C, with all the room that a model may have. `classes` are indices."""
    ellipsoids, matrix = network.ellipsoids, taught_matrix(network.ellipsoids)
    scores = network.novelty(X)
    if scores.max(initial=0) >= MAX_TEACHABLE:
        raise InputError(f"X[{scores.argmax()}] is too far from the training data to be taught.")
    answers = network.class_indices(X) if network.classes else np.zeros(len(X), np.int64)
    examples = Taught(MAX_TAUGHT - len(ellipsoids.taught))
    for lesson in zip(whiten(ellipsoids.points(X), matrix), scores, answers, classes, strict=True):
        if not examples.teach(*lesson):
            raise InputError(
                f"these rows need more than the {MAX_TAUGHT} examples that a model can be taught. "
                "Fit a new model to all of the rows."
            )
    points = np.reshape(examples.points, (-1, *matrix.shape[:2]))
    return with_examples(network, whiten(points, inverse_triangles(matrix)), examples.classes)


def with_examples(network: Network, centers: Floats, classes: list[int]) -> Network:
    """The network with taught ellipsoids at these centres, which are in blocks."""
    old = network.ellipsoids
    if not classes:
        return network
    matrices = np.concatenate([old.matrices, [taught_matrix(old)] * len(classes)])
    centers = np.concatenate([old.block_centers, centers])
    new = Ellipsoids.of(old.offset, old.scale, centers, matrices, (*old.taught, *classes))
    return replace(network, novelty_layer=new, validation=None)


def unused_labels(classes: Classes, count: int) -> list[Label]:
    """Names for classes that a device knows only by their indices."""
    labels = classes.labels
    if not isinstance(labels[0], str):
        highest = max(label for label in labels if not isinstance(label, str))
        return [highest + step for step in range(1, count + 1)]
    names = (f"class {index}" for index in range(len(labels), 2 * len(labels) + count))
    unused: list[Label] = [name for name in names if name not in labels]
    return unused[:count]


def with_classes(network: Network, labels: list[Label]) -> Network:
    """The classifier with these labels, in this order. Only an example can give a new one."""
    old = network.classes
    assert old is not None
    if tuple(labels) == old.labels:
        return network
    if old.rule == "vote":
        return _with_voters(network, old, labels)
    sources = [old.labels.index(label) if label in old.labels else -1 for label in labels]

    def by_class(values: Floats) -> Floats:
        """A new class gets the mean of the scores, which never beats the best of them."""
        scores = old.scores(np.atleast_2d(values))
        return np.column_stack([scores, scores.mean(axis=1)])[:, sources]

    margin = _UNLIKELY if old.probabilities else _UNLIKELY / 100
    shifts = tuple((*old.log_priors, 0.0)[source] for source in sources) if old.log_priors else ()
    taught = tuple(sources.index(index) for index in network.ellipsoids.taught)
    return replace(
        network,
        classes=replace(old, labels=tuple(labels), rule="argmax", log_priors=shifts),
        weights=by_class(network.weights),
        bias=by_class(network.bias)[0] - margin * (np.array(sources) < 0),
        linear=None if network.linear is None else by_class(network.linear),
        novelty_layer=replace(network.ellipsoids, taught=taught),
    )


def _with_voters(network: Network, old: Classes, labels: list[Label]) -> Network:
    """New classes follow the old ones, have no centres, and lose every vote against them."""
    n_new = len(labels) - len(old.labels)
    classes = replace(old, labels=tuple(labels), center_counts=old.center_counts + (0,) * n_new)
    biases = dict(zip(old.pairs, network.bias, strict=True))
    return replace(
        network,
        classes=classes,
        weights=np.pad(network.weights, ((0, 0), (0, n_new))),
        bias=np.array([biases.get(pair, 1.0) for pair in classes.pairs]),
    )
