"""Checks of the functions that teach, against the Python reference."""

from collections.abc import Iterator

import numpy as np

from rbfgen.arrays import Array, Ints
from rbfgen.lower import OK, OUT_OF_RANGE, Port
from rbfgen.lower.interface import INVALID_STATE, NO_ROOM
from rbfgen.lower.teaching import Teaching
from rbfgen.model.ellipsoids import NO_CLASS
from rbfgen.verify.adapters import Adapters, Command
from rbfgen.verify.compare import Expectation, unless_all
from rbfgen.verify.novelty import novelty_rows, right_culprits, same_scores

_MAX_LESSONS = 24
_MAX_RADII = 8  # of a lesson from the training data


def teaching_faults(adapters: Adapters, expected: Expectation) -> Iterator[str]:
    teaching, port = adapters.generated.extras.learning, expected.port
    assert isinstance(teaching, Teaching)
    network, novelty = teaching.program.network, teaching.novelty
    count = min(2 * teaching.room + 6, _MAX_LESSONS)
    rows = novelty_rows(novelty, port, 3 * count, _MAX_RADII)
    # Each lesson comes twice, moved a little the second time, so that examples are refined too.
    lessons = np.repeat(rows[:count], 2, axis=0)
    lessons[1::2] += ((rows[count : 2 * count] - 1.0 * rows[:count]) / 64).astype(rows.dtype)
    n_classes = min(network.n_outputs + 2, teaching.max_class + 1)
    wanted = np.repeat(np.random.default_rng(0).integers(n_classes, size=count), 2)
    wanted[-2:] = -1, teaching.max_class + 1

    steps = [
        _script(Command.RESET, rows[:1]),
        _script(Command.LEARN, lessons, wanted),
        _script(Command.RELOAD, rows[:1]),
        _script(Command.PREDICT, rows),
        _script(Command.RELOAD_DAMAGED, rows[:1]),
    ]
    calls = adapters.call("teach", np.vstack(steps), 3)
    cuts = np.cumsum([len(step) for step in steps])[:-1]
    _, taught, restored, statuses, damaged = np.split(calls.returns, cuts)
    scores, culprits, labels = np.split(calls.outputs, cuts)[3].T

    device = _Device(teaching, port, adapters)
    right = taught == device.teach(lessons, wanted)
    yield from unless_all(right, f"the status of {adapters.public('teach')}")
    if restored != OK:
        yield f"{adapters.generated.name}_restore refuses a state that has just been sealed."
    if damaged != INVALID_STATE:
        yield f"{adapters.generated.name}_restore takes up a damaged state."
    for verb, right in device.checks(rows, scores, statuses, culprits, labels):
        yield from unless_all(right, f"after teaching, {adapters.public(verb)}")


def _script(command: Command, rows: Array, classes: Ints | int = 0) -> Array:
    columns = (np.full(len(rows), command), rows, np.broadcast_to(classes, len(rows)))
    return np.column_stack(columns).astype(rows.dtype)


class _Device:
    """What the C should do. The trained model's labels come from the C, checked elsewhere."""

    def __init__(self, teaching: Teaching, port: Port, adapters: Adapters) -> None:
        self.teaching, self.novelty, self.port = teaching, teaching.novelty, port
        self.adapters, self.taught = adapters, teaching.novelty.examples(teaching.room)

    def _trained_labels(self, rows: Array) -> Ints:
        if not self.novelty.network.classes:
            return np.zeros(len(rows), np.int64)
        return self.adapters.firmware.call(self.adapters.public("classify"), rows).returns

    def teach(self, rows: Array, classes: Ints) -> Ints:
        scored, statuses = self.novelty.run(self.port, rows), []
        lessons = self.teaching.points(scored.x), scored.scores, self._trained_labels(rows), classes
        for point, score, answer, wanted in zip(*lessons, strict=True):
            is_far = score >= self.teaching.max_teachable * self.novelty.threshold
            if is_far or not 0 <= wanted <= self.teaching.max_class:
                statuses.append(OUT_OF_RANGE)
            else:
                statuses.append(OK if self.taught.teach(point, score, answer, wanted) else NO_ROOM)
        return np.array(statuses)

    def checks(
        self, rows: Array, scores: Array, statuses: Ints, culprits: Array, labels: Array
    ) -> Iterator[tuple[str, Array]]:
        novelty, taught, scored = self.novelty, self.taught, self.novelty.run(self.port, rows)
        points = self.teaching.points(scored.x)
        least, nearest = zip(*map(taught.nearest, points, scored.scores), strict=True)
        recalled = np.array(list(map(taught.recall, points, scored.scores)))
        right = same_scores(self.port, scores, novelty.public(self.port, np.array(least)))
        right &= statuses == np.where(recalled == NO_CLASS, scored.statuses, OK)
        yield "novelty_learned", right
        if novelty.network.classes:
            wanted = np.where(recalled == NO_CLASS, self._trained_labels(rows), recalled)
            yield "classify_learned", labels == wanted
        right = culprits == self.adapters.firmware.call(self.adapters.public("blame"), rows).returns
        for row, index in enumerate(nearest):
            if index is not None:
                offset = points[row, None] - taught.points[index]
                (right[row],) = right_culprits(
                    novelty, self.teaching.shape, offset, culprits[[row]]
                )
        yield "blame_learned", right
