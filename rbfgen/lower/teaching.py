"""The examples that a chip is taught, and the way back from them to a Network."""

import zlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rbfgen.arrays import Array
from rbfgen.errors import InputError
from rbfgen.lower.learning import State, StateMember
from rbfgen.lower.novelty import Matrices, Novelty
from rbfgen.lower.program import Program
from rbfgen.lower.tables import ConstTable
from rbfgen.model import Network
from rbfgen.model.ellipsoids import from_blocks, in_blocks, inverse_triangles, whiten
from rbfgen.model.limits import MAX_OUTPUTS, MAX_VOTING_CLASSES
from rbfgen.model.teaching import (
    MAX_AVERAGED,
    MAX_TEACHABLE,
    taught_matrix,
    unused_labels,
    with_classes,
    with_examples,
)


@dataclass(frozen=True)
class Teaching(State):
    program: Program
    novelty: Novelty
    room: int

    max_teachable, max_averaged = MAX_TEACHABLE, MAX_AVERAGED

    @property
    def max_class(self) -> int:
        """The highest index that can be taught, so that the state still reads back as a model."""
        classes = self.program.network.classes
        if classes is None:
            return 0
        return (MAX_VOTING_CLASSES if classes.rule == "vote" else MAX_OUTPUTS) - 1

    @cached_property
    def shape(self) -> Matrices:
        """That of every example, about x = 0."""
        novelty = self.novelty
        matrix = taught_matrix(novelty.ellipsoids)
        return novelty.lowered(matrix[None], np.zeros((1, novelty.n_used)))

    def points(self, x: Array) -> Array:
        """As the state holds them."""
        return np.asarray(self.novelty.residuals(self.shape, x)[:, 0])

    @cached_property
    def saved(self) -> list[StateMember]:
        number, size = self.program.format.number_type, self.room * self.novelty.n_axes
        return [
            StateMember("example", number, size, "each one's place, on axes of their own"),
            StateMember("label", "uint32_t", self.room, "its class"),
            StateMember(
                "count", "uint32_t", self.room, "the inputs that it is the mean of; 0 if unused"
            ),
        ]

    @property
    def scratch(self) -> list[StateMember]:
        return []

    @cached_property
    def identity(self) -> int:
        words = self.tables()[0].words.tolist()
        axes = [self.novelty.middle.tolist(), self.novelty.gain.tolist()]
        meaning = [self.program.network.fingerprint, self.room, words, axes]
        return zlib.crc32(repr(meaning).encode())

    def tables(self) -> list[ConstTable]:
        purpose = "The matrix that all taught examples share."
        return self.novelty.matrix_tables("novelty_shape", purpose, self.shape, ["about x = 0"])

    def network_of(self, members: dict[str, Array]) -> Network:
        novelty, network = self.novelty, self.program.network
        count = int(np.argmin(np.append(members["count"], 0) != 0))
        classes = members["label"][:count].tolist()
        points = members["example"].reshape(self.room, -1)[:count].astype(np.float64)
        if max(classes, default=0) > self.max_class or not np.isfinite(points).all():
            raise InputError("the state holds an example that `teach` cannot have written.")
        matrix = self.shape.real[0]
        matrix = matrix + np.eye(novelty.block) * ~matrix.any(axis=2)[..., None]  # the padding
        x = whiten(in_blocks(points, novelty.block), inverse_triangles(matrix))
        rows = np.tile(network.ellipsoids.offset, (count, 1))
        rows[:, novelty.inputs[0].slots] = (
            from_blocks(x, novelty.n_used) / novelty.gain + novelty.middle
        )
        if network.classes:
            n_new = max(0, max(classes, default=0) + 1 - network.n_outputs)
            labels = [*network.classes.labels, *unused_labels(network.classes, n_new)]
            network = with_classes(network, labels)
        return with_examples(network, network.ellipsoids.points(rows), classes)
