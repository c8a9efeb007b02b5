"""The model.json format, as docs/model-format.md describes it."""

import codecs
import dataclasses
import json
import re
import textwrap
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias, TypeVar

import msgspec
import numpy as np

from rbfgen.arrays import Floats
from rbfgen.errors import InputError
from rbfgen.files import check_replaceable
from rbfgen.model import limits
from rbfgen.model.bases import BASES
from rbfgen.model.classes import Classes, Label
from rbfgen.model.columns import Column
from rbfgen.model.curve import Curve, through_curves
from rbfgen.model.ellipsoids import Ellipsoids
from rbfgen.model.layer import Layer
from rbfgen.model.provenance import HeldOut, TrainedFor, Validation
from rbfgen.model.specification import ErrorLimit
from rbfgen.model.window import Channel, Window
from rbfgen.model.window_features import Feature, Measure

FORMAT = "rbfgen"
VERSION = 2

Matrix: TypeAlias = list[list[float]]
Count: TypeAlias = Annotated[int, msgspec.Meta(ge=0)]
Built = TypeVar("Built")


class _Stamp(msgspec.Struct):
    format: str
    version: int


class _Strict(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True):
    """A misspelt field is an error: ignoring it would load another model."""


class _Column(_Strict):
    name: str
    low: float
    high: float
    whole: bool = False
    accepted: Annotated[tuple[float, ...], msgspec.Meta(min_length=2, max_length=2)] = ()
    clips: bool = False
    monotone: Literal[-1, 0, 1] = 0
    categories: tuple[str, ...] = ()


class _Classes(_Strict):
    column: str
    labels: list[Label]
    rule: Literal["argmax", "binary", "vote"]
    probabilities: bool
    center_counts: list[Count] = []
    log_priors: list[float] = []
    one_class: bool = False
    from_file_names: bool = False


class _Curve(_Strict):
    knots: list[float]
    values: list[float]
    slopes: list[float] | None = None


class _Layer(_Strict):
    offset: list[float]
    scale: list[float]
    centers: Matrix
    inverse_widths: Matrix
    projection: Matrix | None = None
    curves: list[_Curve | None] = []


class _Channel(_Strict):
    name: str
    scale: float
    low: int
    high: int


class _Feature(_Strict):
    channel: int
    measure: Measure
    quarter: int | None = None
    band: tuple[int, int] | None = None


class _Window(_Strict):
    length: int
    hop: int
    channels: list[_Channel]
    features: list[_Feature]


class _Ellipsoids(_Strict):
    offset: list[float]
    scale: list[float]
    centers: Matrix
    inverse_widths: Matrix
    block: int = 1
    couplings: Matrix | None = None
    taught: list[Count] = []


class _Validation(_Strict):
    held_out: HeldOut
    description: str
    rmse: list[float] = []
    worst_error: list[float] = []
    accuracy: float | None = None
    flagged: float | None = None


class _ErrorLimit(_Strict):
    size: Annotated[float, msgspec.Meta(gt=0)]
    is_relative: bool = False


class _TrainedFor(_Strict):
    target: str | None = None
    precision: Literal["float32", "q15", "q31", "auto"] | None = None
    form: Literal["centers", "table"] | None = None
    table_errors: list[_ErrorLimit] = []


class _Document(_Strict, kw_only=True):
    format: str
    version: int
    inputs: list[_Column]
    outputs: list[_Column] = []
    classes: _Classes | None = None
    lags: Count = 0
    anomaly: bool = False
    window: _Window | None = None
    basis: str
    layer: _Layer
    weights: Matrix
    bias: list[float]
    linear: Matrix | None = None
    output_curves: list[_Curve | None] = []
    novelty_layer: _Ellipsoids | None = msgspec.field(default=None, name="familiar")
    typical_rows: Matrix | None = None
    validation: _Validation | None = None
    trained_for: _TrainedFor | None = None


_BUILDERS: dict[type, Callable[..., Any]] = {
    _Column: Column,
    _Classes: Classes,
    _Curve: Curve,
    _Ellipsoids: Ellipsoids,
    _ErrorLimit: ErrorLimit,
    _Layer: Layer,
    _Channel: Channel,
    _Feature: Feature,
    _Window: Window,
    _Validation: Validation,
    _TrainedFor: TrainedFor,
}


def canonical(network: Any, version: int = VERSION) -> bytes:
    """The model as compact JSON, whose bytes depend on nothing else. Defaults are left out."""
    fields = msgspec.to_builtins(dataclasses.asdict(network), enc_hook=np.ndarray.tolist)
    fields["familiar"] = fields.pop("novelty_layer")
    for column, stored in zip(
        network.inputs + network.outputs, fields["inputs"] + fields["outputs"], strict=True
    ):
        if column.accepted == column.default_accepted:
            del stored["accepted"]
    if network.trained_for == TrainedFor():
        del fields["trained_for"]
    stamped = {"format": FORMAT, "version": version, **fields}
    return msgspec.json.encode(msgspec.convert(stamped, _Document))


def encode(network: Any) -> str:
    text = msgspec.json.format(canonical(network), indent=1).decode()
    # One line for each row of numbers. No string can match: JSON escapes its line breaks.
    text = re.sub(r'\[\n([^]["{]*)\]', lambda row: f"[{' '.join(row[1].split())}]", text) + "\n"
    _check_size(text.encode())
    return text


def read(path: Path, build: Callable[..., Built]) -> Built:
    try:
        with path.open("rb") as stream:
            raw = stream.read(limits.MAX_MODEL_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from None
    try:
        _check_size(raw)
        text = raw.decode("utf-8-sig")
        _check_stamp(msgspec.json.decode(text, type=_Stamp))
        fields = _fields(msgspec.json.decode(text, type=_Document))
        del fields["format"], fields["version"]
        network = build(**fields)
        # msgspec keeps the last of two equal keys. This pass needs no numbers, so it builds none.
        json.loads(text, object_pairs_hook=_check_keys, parse_float=bool, parse_int=bool)
        _check_overflow(network)
        return network
    except InputError as error:
        raise InputError(f"cannot load {path}: {error}") from None
    except MemoryError:
        raise InputError(f"cannot load {path}: it does not fit in memory.") from None
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        raise InputError(
            f"{path} is not a valid model file: {_cause(error, raw)}. Restore it, or train again."
        ) from None


def check_destination(path: Path, *sources: Path) -> None:
    """A model may replace only another, and not one that it is made from."""
    check_replaceable(path, "a model", _is_model, sources)


def _is_model(raw: bytes) -> bool:
    """Whether rbfgen wrote this as a model, whatever has happened to it since."""
    raw = raw.removeprefix(codecs.BOM_UTF8)
    # A file may be cut short, or open with the mark of a merge conflict.
    start = re.sub(rb"\A<<<<<<<.*|\s", b"", raw[:1000])
    opening = f'{{"format":"{FORMAT}"'.encode()
    if start.startswith(opening) or opening.startswith(start):
        return True
    try:  # a formatter may have sorted the keys
        return msgspec.json.decode(raw, type=_Stamp).format == FORMAT
    except (msgspec.DecodeError, ValueError, RecursionError):
        return False


def _cause(error: Exception, raw: bytes) -> str:
    if isinstance(error, RecursionError):
        return "it is nested too deeply"
    if isinstance(error, UnicodeDecodeError):
        return "it is not UTF-8 text"

    def as_line(offset: re.Match[str]) -> str:
        text, at = raw.removeprefix(codecs.BOM_UTF8), int(offset[1])
        line = text.count(b"\n", 0, at) + 1
        return f"on line {line}, at {text[at : at + 12].decode(errors='replace')!r}"

    return re.sub(r"\(byte (\d+)\)$", as_line, textwrap.shorten(str(error), 200))


def _check_size(raw: bytes) -> None:
    if len(raw) > limits.MAX_MODEL_FILE_BYTES:
        raise InputError(
            f"the model is past the file limit of {limits.MAX_MODEL_FILE_BYTES >> 20} MB."
        )
    limits.check_count("values in a model file", raw.count(b","), limits.MAX_MODEL_FILE_VALUES)
    brackets = raw.count(b"[") + raw.count(b"{")
    limits.check_count(
        "arrays and objects in a model file", brackets, limits.MAX_MODEL_FILE_BRACKETS
    )


def _check_keys(pairs: list[tuple[str, Any]]) -> None:
    keys = [key for key, _ in pairs]
    if len(set(keys)) < len(keys):
        repeated = Counter(keys).most_common(1)[0][0]
        raise InputError(f"the field {repeated!r} is given twice. Delete one of them.")


def _check_overflow(network: Any) -> None:
    """Finite numbers can still be too large to compute with. Bound each step over the range."""
    with np.errstate(all="ignore"):
        ranges = np.array([column.accepted for column in network.inputs])
        points, distance = _largest_steps(network.layer, ranges)
        value = max(1.0, abs(BASES[network.basis].value(distance)))
        sums = value * np.abs(network.weights).sum() + np.abs(network.bias).sum()
        if network.linear is not None:
            sums += (points @ np.abs(network.linear)).sum()
        bounds = [distance, 2 * sums, *(np.ptp(column.accepted) for column in network.outputs)]
        if (cover := network.novelty_layer) is not None:
            apart = np.abs(cover.points(ranges.T)).max() + np.abs(cover.centers).max()
            bounds.append(np.square(apart * np.abs(cover.matrices).sum()))
    if not np.isfinite(bounds).all():
        raise InputError("its numbers are so large that predictions overflow. Train it again.")


def _largest_steps(layer: Layer, ranges: Floats) -> tuple[Floats, Floats]:
    """Bounds on each transformed input, and on any squared distance."""
    reach = np.abs(through_curves(layer.curves, ranges.T) - layer.offset).max(axis=0)
    points = np.where(layer.used_inputs, reach, 0.0) @ np.abs(layer.matrix)
    apart = 2 * (points + np.abs(layer.centers).max(axis=0, initial=0.0))
    return points, (np.square(apart) * np.square(layer.inverse_widths.max(initial=0.0))).sum()


def _check_stamp(stamp: _Stamp) -> None:
    if stamp.format != FORMAT or stamp.version < 1:
        raise InputError("it is not an rbfgen model.")
    if stamp.version > VERSION:
        raise InputError(
            f"it has format version {stamp.version}, and this rbfgen reads up to {VERSION}. "
            "Upgrade rbfgen."
        )


def _fields(struct: msgspec.Struct) -> dict[str, Any]:
    def build(value: Any) -> Any:
        if isinstance(value, msgspec.Struct):
            return _BUILDERS[type(value)](**_fields(value))
        if isinstance(value, list) and value and isinstance(value[0], msgspec.Struct | None):
            return tuple(map(build, value))
        return value

    given = msgspec.structs.asdict(struct).items()
    return {name: build(value) for name, value in given if value is not None}
