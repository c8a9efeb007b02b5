"""The options that say what to generate, shared by the commands that generate."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from rbfgen.cli.column_options import by_column, low_and_high
from rbfgen.cli.common import FILE, PRECISION, TARGET, say
from rbfgen.cli.table_options import table_options
from rbfgen.emit import FEATURES, ExportOptions, name_from_stem
from rbfgen.emit.options import DEFAULT_TOLERANCE, EXP_METHODS, FORMS, check_has_target
from rbfgen.emit.pack import PACK_OPTIONS
from rbfgen.errors import InputError
from rbfgen.lower.front_ends import front_end_of
from rbfgen.model import Network
from rbfgen.model.learning import LEARNING_METHODS, LearningRule

if TYPE_CHECKING:
    from rbfgen.table import ReadOptions

Value = TypeVar("Value")
Command = Callable[..., None]

_OPTIONS = {
    "target": click.option(
        "--target",
        type=TARGET,
        metavar="CHIP",
        help="The chip, from `rbfgen targets`. Default: as trained for.",
    ),
    "precision": click.option(
        "--precision",
        type=PRECISION,
        help="auto is the fastest within the tolerance. Default: as trained for, or else float32.",
    ),
    "form": click.option(
        "--form",
        type=click.Choice(FORMS, case_sensitive=False),
        help="table is piecewise polynomials, for up to three inputs. "
        "Default: as trained for, or else centers.",
    ),
    "exp": click.option(
        "--exp",
        type=click.Choice(EXP_METHODS, case_sensitive=False),
        help="How float32 computes the basis. Default: the faster of poly and lut on the target.",
    ),
    "name": click.option(
        "--name",
        metavar="NAME",
        help="Prefix of the files and symbols. Default: the model file's name.",
    ),
    "data": click.option(
        "--data",
        type=FILE,
        help="Compare the C with the model on this table, not on generated inputs.",
    ),
    "tolerance": click.option(
        "--tolerance",
        type=float,
        metavar="FRACTION",
        help="How far the C may differ from the model, as a share of an output's range or of "
        f"the labels. Default: {DEFAULT_TOLERANCE}.",
    ),
    "features": click.option(
        "--with",
        "features",
        multiple=True,
        metavar="FEATURE,...",
        help=f"Add any of: {', '.join(FEATURES)}.",
    ),
    "scales": click.option(
        "--scale",
        "scales",
        multiple=True,
        metavar="COL=N",
        help="In fixed point, the integer is the column's value times N, a power of ten.",
    ),
    "ranges": click.option(
        "--range",
        "ranges",
        multiple=True,
        metavar="COL=LO:HI",
        help="The values that the C accepts. Default: from the training data.",
    ),
    "section": click.option(
        "--section", metavar="NAME", help="Put the tables in this linker section."
    ),
    "learn_method": click.option(
        "--learn-method",
        type=click.Choice(LEARNING_METHODS, case_sensitive=False),
        help="For learn: normalised LMS (default), or recursive least squares.",
    ),
    "learn_rate": click.option(
        "--learn-rate",
        type=float,
        help=f"For nlms: the share of an error to remove. Default: {LearningRule.rate}.",
    ),
    "forgetting": click.option(
        "--forgetting",
        type=float,
        help=f"For rls: the forgetting factor. Default: {LearningRule.forgetting}.",
    ),
    "grow": click.option(
        "--grow",
        type=int,
        metavar="N",
        help="For learn: room for N new centres or taught examples.",
    ),
}


@dataclass(frozen=True)
class ExportFlags:
    """The options that were given, as typed."""

    given: dict[str, Any]
    reading: "ReadOptions"

    def keywords(self, model: Path, network: Network) -> dict[str, Any]:
        """The fields of ExportOptions that the user set, and the name."""
        fields = {"name": name_from_stem(model.stem), **self.given}
        if "features" in fields:
            fields["features"] = ",".join(fields["features"]).lower().replace(" ", "").split(",")
        if "scales" in fields:
            fields["scales"] = _by_column("--scale", "COL=N", fields["scales"], network, float)
        if "ranges" in fields:
            fields["ranges"] = _by_column(
                "--range", "COL=LO:HI", fields["ranges"], network, low_and_high
            )
        if "data" in fields:
            from rbfgen.table import read_model_data

            table = read_model_data(
                fields["data"], network, reading=self.reading, with_outputs=False
            )
            for note in table.notes:
                say(note)
            fields["data"] = table.X
        return fields

    def options(self, model: Path, network: Network) -> ExportOptions:
        check_has_target(network, self.given.get("target"))
        return ExportOptions.of(network, **self.keywords(model, network))


def export_options(command: Command, keys: Sequence[str] = tuple(_OPTIONS)) -> Command:
    """Add these options to a command, which gets them as one `flags` argument."""

    @functools.wraps(command)
    def gather(reading: "ReadOptions", **arguments: Any) -> None:
        values = {key: arguments.pop(key) for key in keys}
        given = {key: value for key, value in values.items() if value not in (None, ())}
        command(flags=ExportFlags(given, reading), **arguments)

    decorated: Command = table_options(gather)
    for key in reversed(keys):
        decorated = _OPTIONS[key](decorated)
    return decorated


def pack_options(command: Command) -> Command:
    """Those that change no code."""
    return export_options(command, PACK_OPTIONS)


def _by_column(
    option: str, form: str, entries: Sequence[str], network: Network, parse: Callable[[str], Value]
) -> dict[str, Value]:
    if unnamed := [entry for entry in entries if "=" not in entry]:
        raise InputError(f"{option} takes {form}, not {unnamed[0]!r}.")
    # A column of a time series' log stands for all of its lags.
    logged = front_end_of(network).channels
    names = dict.fromkeys(logged + network.input_names + network.output_names)
    return by_column(option, form, entries, list(names), parse)
