"""Training an anomaly model: ellipsoids around normal rows, with a threshold for later ones."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from rbfgen.arrays import Bools, Floats, Ints
from rbfgen.emit import generate
from rbfgen.errors import InputError
from rbfgen.model import Column, Layer, Network, describe_columns
from rbfgen.model.cover import Cover
from rbfgen.model.drift import Drift, find_drift
from rbfgen.model.ellipsoids import Ellipsoids
from rbfgen.model.hold_out import HoldOut, of_windows
from rbfgen.model.likeness import memory_of_log
from rbfgen.model.novelty import Survey
from rbfgen.model.thresholds import DEFAULT_FALSE_ALARMS, cautious_share, threshold_for
from rbfgen.model.window import Window
from rbfgen.train.anomaly_features import ranked_features
from rbfgen.train.budget import BudgetMeter
from rbfgen.train.examples import Examples
from rbfgen.train.search import progress
from rbfgen.train.settings import BUDGETS, Settings
from rbfgen.train.summary import Summary
from rbfgen.train.trained import Trained, for_chip

SCORE_NAME = "novelty"

_MIN_ROWS = 5
_MIN_GAIN = 0.05  # in held-out log-likelihood for each row, to be worth more ellipsoids
# A drifting column's deviation is widened by this many times its drift, and the threshold is set
# as if the held-out rows had drifted that much further.
_DRIFT_AHEAD = 1.5
_MIN_RADIUS_WITH_DRIFT = 3.0  # in deviations: a column may always go 4 times its drift further
_RANGE_MARGIN = 0.02  # of the ellipsoids' extent, so that a row beyond a range is clearly novel
_LOOSE = 2.0  # times the radius that the training rows alone would give
_MAX_NAMES = 6


@dataclass(frozen=True)
class _Size:
    inputs: Bools  # those that are kept, of a window's features
    count: int  # of ellipsoids
    block: int


def train_anomaly(examples: Examples, settings: Settings) -> Trained:
    _check(examples, settings)
    kept = np.ones(len(examples.inputs), bool)
    ranking = np.arange(0)
    if examples.window:
        ranking = ranked_features(examples.window, len(examples.X))
        kept = np.isin(np.arange(len(kept)), ranking)
    trained = _fit(examples, settings, kept)
    if not settings.has_budget:
        return replace(trained, network=for_chip(trained.network, settings, None))
    meter, full = BudgetMeter(settings), trained.network.ellipsoids
    sizes = _smaller(_Size(kept, full.n_centers, full.block), ranking, settings)
    while meter.share(cost := meter.cost(generate(trained.network, meter.options))) > 1:
        if (size := next(sizes, None)) is None:
            raise meter.refusal(cost)
        progress.info("trying %d ellipsoids on %d inputs", size.count, size.inputs.sum())
        trained = _fit(examples, settings, size.inputs, size)
    return Trained(for_chip(trained.network, settings, cost), replace(trained.summary, cost=cost))


def _check(examples: Examples, settings: Settings) -> None:
    if len(examples.X) < _MIN_ROWS:
        raise InputError(f"an anomaly model needs at least {_MIN_ROWS} rows or windows.")
    if examples.sample_weight is not None:
        raise InputError("an anomaly model counts every row the same, so leave out --weight.")
    settings.refuse_all_but(
        ("n_centers", "false_alarms", *BUDGETS), "an anomaly model, which has no network"
    )


def _smaller(size: _Size, ranking: Ints, settings: Settings) -> Iterator[_Size]:
    """Fewer ellipsoids first, and then fewer of a window's features, or fewer correlations."""
    while size.count > 1 and settings.n_centers == "auto":
        yield (size := replace(size, count=size.count * 2 // 3))
    count = len(ranking)
    while count > 1:
        count = count * 7 // 8
        yield replace(size, inputs=np.isin(np.arange(len(size.inputs)), ranking[:count]))
    while size.block > 2 and not len(ranking):
        yield (size := replace(size, block=max(2, size.block // 4 * 2)))


def _fit(examples: Examples, settings: Settings, kept: Bools, size: _Size | None = None) -> Trained:
    X, share = examples.X[:, kept], settings.false_alarms or DEFAULT_FALSE_ALARMS
    names = [column.name for column, is_kept in zip(examples.inputs, kept, strict=True) if is_kept]
    drifts = find_drift(X)
    moves = np.reshape([drift.moves for drift in drifts], (-1, X.shape[1]))
    # Between them, the drifts may add 1 to the squared radius.
    survey = Survey.of(X, settings.seed, slack=_DRIFT_AHEAD * moves * np.sqrt(len(drifts)))
    hold_outs = _hold_outs(examples, X, settings.time_ordered or bool(drifts))
    cover = survey.cover
    if size:
        cover = replace(cover, count=size.count, block=min(size.block, cover.block))
    elif settings.n_centers == "auto":
        cover = _fewest_that_fit(cover, hold_outs[0].take(survey.chosen))
    else:
        cover = cover.with_count(min(settings.n_centers, len(X) // 2))
    survey = replace(survey, cover=cover)

    held_out = [np.hypot(survey.held_out_radii(each), bool(drifts)) for each in hold_outs]
    least = _MIN_RADIUS_WITH_DRIFT if drifts else 1.0
    radius = max(
        threshold_for(held_out[0], cautious_share(share, len(held_out[0]))),
        threshold_for(held_out[-1], share),
        least,
    )
    gaussians = cover.fit()
    window = examples.window.with_only(kept) if examples.window else None
    network = _network(survey.ellipsoids(gaussians, radius), describe_columns(X, names), window)
    diagnoses = (
        _drifting(network, drifts),
        _too_few_rows(len(held_out[0]), share),
        _loose(radius / max(least, threshold_for(survey.radii(gaussians), share))),
    )
    summary = Summary(
        training={"flagged": float(np.mean(network.novelty(X) > 1))},
        validation={
            "flagged": float(np.mean(held_out[-1] > radius)),
            "held_out": hold_outs[-1].kind,
            "description": hold_outs[-1].description,
        },
        validation_rows=len(held_out[-1]),
        dropped_inputs=(),
        diagnoses=tuple(filter(None, diagnoses)),
        cost=None,
    )
    return Trained(replace(network, validation=summary.as_stored), summary)


def _hold_outs(examples: Examples, X: Floats, is_log: bool) -> list[HoldOut]:
    """Every block of time or group in turn; and for a log, the later rows after the earlier."""
    one_class = np.zeros(len(X), np.int64)
    starts, length = np.arange(len(X)), 1
    if examples.window and examples.starts is not None:
        starts, length, is_log = examples.starts, examples.window.length, True
    is_log = is_log or memory_of_log(X, np.ones(X.shape[1], bool), one_class) > 0
    orders = (False, True) if is_log else (False,)
    return [of_windows(starts, length, one_class, examples.groups, order) for order in orders]


def _fewest_that_fit(cover: Cover, hold_out: HoldOut) -> Cover:
    def likelihood(count: int) -> float:
        values = [
            cover.with_count(count).fit(trained).log_likelihood(cover.points[held])
            for trained, held in zip(hold_out.trained.T, hold_out.held.T, strict=True)
            if trained.any()
        ]
        # A few far rows, as of a mode that a fold lacks, must not outweigh all the others.
        every = np.concatenate(values)
        return float(np.maximum(every, np.quantile(every, 0.02)).mean())

    counts = sorted({min(count, cover.count) for count in (1, 2, 3, 4, 6, 10, 16)})
    likelihoods = np.array([likelihood(count) for count in counts])
    return cover.with_count(counts[np.argmax(likelihoods >= likelihoods.max() - _MIN_GAIN)])


def _network(ellipsoids: Ellipsoids, columns: tuple[Column, ...], window: Window | None) -> Network:
    """It has no centres. Its ranges lie just outside the ellipsoids."""
    box = ellipsoids.box
    box = box + _RANGE_MARGIN * np.ptp(box, axis=1, keepdims=True) * [-1, 1]
    no_centers = np.zeros((0, len(columns)))
    return Network(
        inputs=tuple(replace(c, accepted=tuple(r)) for c, r in zip(columns, box, strict=True)),
        layer=Layer(ellipsoids.offset, ellipsoids.scale, no_centers, np.ones((1, 1))),
        weights=np.zeros((0, 1)),
        bias=np.zeros(1),
        outputs=(Column(SCORE_NAME, 0, 1),),
        novelty_layer=ellipsoids,
        window=window,
        anomaly=True,
    )


def _drifting(network: Network, drifts: list[Drift]) -> str | None:
    sizes = np.abs([drift.moves for drift in drifts]).sum(axis=0)
    columns = [(network.inputs[index], sizes[index]) for index in np.flatnonzero(sizes)]
    if not columns:
        return None
    listed = [f"{column.name!r} by {size:.3g}" for column, size in columns[:_MAX_NAMES]]
    listed += [f"and {len(columns) - _MAX_NAMES} more"] * (len(columns) > _MAX_NAMES)
    return (
        f"Drift: from the first rows to the last, these move steadily: {', '.join(listed)}. Each "
        "may go several times as far again without an alarm. To set a limit of your own, export "
        "with --range; or train on a log in which the machine has settled."
    )


def _too_few_rows(n_rows: int, share: float) -> str | None:
    if n_rows * share >= 1:
        return None
    return (
        f"Few rows: {n_rows:,} cannot show one false alarm in {1 / share:,.0f}, so the threshold "
        "is a cautious guess, and misses more. Record for longer."
    )


def _loose(ratio: float) -> str | None:
    if ratio < _LOOSE:
        return None
    return (
        "Held-out rows were unlike the others, so the threshold lies "
        f"{ratio:.1f} times as far out as the training rows need, and misses more. Check that all "
        "rows are normal, and record each way of running at several times."
    )
