"""How a classifier's weighted sums become class scores and labels."""

import math
from dataclasses import dataclass
from itertools import combinations
from typing import Literal, TypeAlias

import numpy as np

from rbfgen.arrays import Array, Floats, Ints
from rbfgen.errors import InputError
from rbfgen.model.limits import MAX_NAME_LENGTH, MAX_OUTPUTS, MAX_VOTING_CLASSES, check_count

Label: TypeAlias = bool | int | float | str


@dataclass(frozen=True)
class Classes:
    """The head of a classifier.

    argmax: one sum for each class; the largest wins, and the lowest index wins a tie.
    binary: one sum s; the scores are (-s, s), and s >= 0 means the second class.
    vote:   one sum for each pair i < j, which votes for i if positive and else for j. The
            scores are the votes. Centres are in class order, counted by `center_counts`.
    """

    column: str
    labels: tuple[Label, ...]
    rule: Literal["argmax", "binary", "vote"] = "argmax"
    probabilities: bool = False  # the softmax of the scores is a probability
    center_counts: tuple[int, ...] = ()
    from_file_names: bool = False  # a table's true labels are in its file's name, not in a column
    # What the softmax adds to each score, where the scores were shifted to set a threshold.
    log_priors: tuple[float, ...] = ()
    one_class: bool = False  # the first label is "outlier", and any input beyond a range gets it

    def __post_init__(self) -> None:
        object.__setattr__(self, "log_priors", tuple(map(float, self.log_priors)))
        labels = tuple(x.item() if isinstance(x, np.generic) else x for x in self.labels)
        object.__setattr__(self, "labels", labels)
        object.__setattr__(self, "center_counts", tuple(map(int, self.center_counts)))
        votes = self.rule == "vote"
        check_count("classes", len(labels), MAX_VOTING_CLASSES if votes else MAX_OUTPUTS)
        for label in (self.column, *labels):
            if not isinstance(label, Label) or (type(label) is float and not math.isfinite(label)):
                raise InputError(f"the label {label!r} is neither text nor a finite number.")
            check_count("characters in a label", len(str(label)), MAX_NAME_LENGTH)
        if len({isinstance(label, str) for label in labels}) > 1:
            raise InputError("class labels must be all text or all numbers.")
        if len(set(labels)) != len(labels) or len(labels) < 2:
            raise InputError("a classifier needs at least two labels, all different.")
        if self.rule == "binary" and len(labels) != 2:
            raise InputError("the binary rule needs exactly two labels.")
        counts = self.center_counts
        if len(counts) != (len(labels) if votes else 0) or any(count < 0 for count in counts):
            raise InputError("center_counts needs one count for each class of the vote rule.")
        if len(self.log_priors) not in (0, len(labels)) or not np.isfinite(self.log_priors).all():
            raise InputError("log_priors needs one finite number for each class.")
        if self.one_class and self.rule != "binary":
            raise InputError("one_class goes with the binary rule.")
        if votes and self.probabilities:
            raise InputError("votes are not probabilities; set probabilities to false.")

    @property
    def pairs(self) -> list[tuple[int, int]]:
        return list(combinations(range(len(self.labels)), 2))

    @property
    def n_sums(self) -> int:
        count = len(self.labels)
        return {"argmax": count, "binary": 1, "vote": count * (count - 1) // 2}[self.rule]

    @property
    def sure_score(self) -> float:
        """The score of a row's taught class. The other classes then score 0."""
        if self.rule == "vote":
            return len(self.labels) - 1.0
        return 10.0 + float(np.ptp(self.log_priors or 0))  # over 99.9 % against 20 classes

    def pairs_of(self, index: int) -> list[int]:
        """The sums that the weights of one class's centres feed, in weight order."""
        return [number for number, pair in enumerate(self.pairs) if index in pair]

    def scores(self, sums: Array) -> Array:
        if self.rule == "argmax":
            return sums
        if self.rule == "binary":
            return np.hstack([-sums, sums])
        votes = np.zeros((len(sums), len(self.labels)), sums.dtype)
        for number, (first, second) in enumerate(self.pairs):
            wins = sums[:, number] > 0
            votes[:, first] += wins
            votes[:, second] += ~wins
        return votes

    def choose(self, sums: Array) -> Ints:
        """The class index of each row."""
        chosen = sums[:, 0] >= 0 if self.rule == "binary" else self.scores(sums).argmax(axis=1)
        return np.asarray(chosen, dtype=np.int64)

    def margins(self, sums: Floats) -> Floats:
        """Each row's label survives any error in the sums below half of its margin."""
        if self.rule == "vote":
            return np.asarray(2 * np.abs(sums).min(axis=1))
        best = np.sort(self.scores(sums), axis=1)
        return np.asarray(best[:, -1] - best[:, -2])
