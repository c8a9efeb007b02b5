"""rbfgen train"""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import click
import numpy as np

from rbfgen.cli.column_options import by_column, low_and_high
from rbfgen.cli.common import FILE, data_argument, json_option, print_json, say
from rbfgen.cli.option_groups import TRAIN_GROUPS, GroupedCommand
from rbfgen.cli.progress import showing_progress
from rbfgen.cli.size_options import NumberOr, size_options
from rbfgen.cli.table_options import table_options
from rbfgen.cli.training_summary import describe, print_next_command, print_summary
from rbfgen.errors import InputError
from rbfgen.model import Network, load
from rbfgen.model.storage import check_destination
from rbfgen.model.window import framing_of
from rbfgen.table import ReadOptions, TrainingData, read_training_data
from rbfgen.train import Examples, Settings, refit, train
from rbfgen.train.anomaly import SCORE_NAME
from rbfgen.train.golden import check_refittable
from rbfgen.train.settings import CHOICES, WIDTH_RULES


class _Word(click.Choice[str]):
    """One of a setting's choices, spelled with underscores or hyphens."""

    def __init__(self, setting: str) -> None:
        super().__init__([word for word in CHOICES[setting] if isinstance(word, str)])

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return super().convert(value.replace("-", "_"), param, ctx)


@dataclass(frozen=True)
class _ColumnFlags:
    """The options that say what each column of the table is for."""

    predict: tuple[str, ...]
    features: tuple[str, ...]
    ignore: tuple[str, ...]
    task: str
    weight: str | None
    group: str | None
    clip: tuple[str, ...]
    keep_outliers: bool
    lags: int
    window: int | None
    hop: int | None
    label_from_name: bool


@click.command(cls=GroupedCommand, groups=TRAIN_GROUPS)
@data_argument
@click.option(
    "-o", "--output", type=FILE, default="model.json", help="The model. Default: model.json."
)
@click.option(
    "--predict", multiple=True, metavar="COL", help="A column to predict. Default: the last."
)
@click.option("--features", multiple=True, metavar="COL,...", help="Use only these inputs.")
@click.option("--ignore", multiple=True, metavar="COL", help="Leave this column out.")
@click.option(
    "--task",
    type=click.Choice(["auto", "regression", "classification", "anomaly"]),
    default="auto",
    help="With anomaly, every row is normal and there is no output.",
)
@click.option(
    "--false-alarms",
    type=float,
    metavar="SHARE",
    help="The share of normal rows that may be flagged: by an anomaly model (default 0.01), or "
    "as the rarer of two classes.",
)
@click.option("--weight", metavar="COL", help="The column that says how much each row counts.")
@click.option("--balanced", is_flag=True, help="Count every class the same, however rare.")
@click.option(
    "--time-ordered", is_flag=True, help="Validate only on later rows than are trained on."
)
@click.option("--group", metavar="COL", help="Rows that share a value are held out together.")
@click.option(
    "--clip", multiple=True, metavar="COL=LO:HI", help="This output saturates at LO and HI."
)
@click.option(
    "--keep-outliers", is_flag=True, help="Train on a value far from all others; do not stop at it."
)
@click.option(
    "--lags",
    type=click.IntRange(0, 1024),
    default=0,
    metavar="N",
    help="Predict the next outputs from the last N samples of inputs and outputs, fitted to free "
    "runs. For an output that the device cannot measure, use --window.",
)
@click.option(
    "--window",
    type=int,
    metavar="N",
    help="Rows are raw samples: learn from features of N at a time.",
)
@click.option("--hop", type=int, metavar="N", help="Samples from window to window; by default N.")
@click.option("--label-from-name", is_flag=True, help="The class is the file's name, up to a dot.")
@click.option(
    "--max-error",
    multiple=True,
    metavar="[COL=]E",
    help="Find the cheapest C within this error: in the output's units, or such as 0.5%.",
)
@click.option(
    "--monotone",
    multiple=True,
    metavar="COL=up|down",
    help="Every output rises, or falls, with this input.",
)
@click.option("--from", "golden", type=FILE, help="Refit this model to DATA, and keep its shape.")
@size_options
@click.option(
    "--method",
    type=_Word("method"),
    default="refined",
    help="refined, the default, moves the centres to fit. classic solves only for the weights.",
)
@click.option("--init", type=_Word("init"), default="auto", help="How centres are first placed.")
@click.option(
    "--starts",
    "n_init",
    type=NumberOr(int, "auto"),
    default="auto",
    help="How many times k-means is tried.",
)
@click.option(
    "--basis",
    type=_Word("basis"),
    default="gaussian",
    help="The shape around a centre. Only gaussian, the default, has fixed point.",
)
@click.option(
    "--sigma",
    type=NumberOr(float, *WIDTH_RULES),
    default="auto",
    help="Hold the width at this many standard deviations, or set it by this rule.",
)
@click.option(
    "--ridge", type=NumberOr(float, "auto"), default="auto", help="The penalty on large weights."
)
@click.option("--widths", type=_Word("widths"), default="auto", help="What may have its own width.")
@click.option(
    "--standardize/--no-standardize",
    default=True,
    help="Give each input a standard deviation of 1. The default.",
)
@click.option(
    "--drop-inputs/--keep-inputs",
    default=True,
    help="Drop inputs that do not matter. The default, except with --lags.",
)
@click.option("--linear/--no-linear", default=None, help="Add a linear term to the centres' sum.")
@click.option(
    "--curves/--no-curves", default=True, help="Let a column have a curve, such as a logarithm."
)
@click.option("--projection", type=_Word("projection"), help="Map wide inputs to fewer axes.")
@click.option(
    "--axes",
    "n_axes",
    type=NumberOr(int, "auto"),
    default="auto",
    help="How many axes --projection gives.",
)
@table_options
@json_option
def command(
    data: tuple[Path, ...],
    output: Path,
    balanced: bool,
    max_error: tuple[str, ...],
    monotone: tuple[str, ...],
    golden: Path | None,
    linear: bool | None,
    reading: ReadOptions,
    as_json: bool,
    **options: Any,
) -> None:
    """Fit a network to DATA, which is tables or folders of them.

    With no options, it finds the smallest network within noise of the best validation error.
    With a budget such as --max-flash, it finds the most accurate one that fits the --target.
    """
    flags = _ColumnFlags(**{field.name: options.pop(field.name) for field in fields(_ColumnFlags)})
    settings = Settings(
        class_weight="balanced" if balanced else None,
        linear="auto" if linear is None else linear,
        **options,
    )
    if flags.task == "anomaly" and (max_error or monotone or flags.clip or golden):
        raise InputError(
            "an anomaly model has no output, so it takes none of --max-error, --monotone, --clip "
            "and --from."
        )
    if (max_error or monotone) and (flags.lags or flags.window):
        raise InputError("--max-error and --monotone do not go with --lags or --window.")
    check_destination(output, *data, *filter(None, [golden]))
    start = load(golden) if golden else None
    table = _read(data, _with_columns_of(start, flags) if start else flags, reading, start)
    if balanced and table.task != "classification":
        raise InputError("--balanced is for classes. Give --task classification, or --weight.")
    examples = _examples(table, flags, start)
    settings = replace(
        settings,
        max_error=by_column("--max-error", "[COL=]E", max_error, table.output_names, str) or None,
        monotone=by_column("--monotone", "COL=up|down", monotone, table.input_names, str.lower)
        or None,
    )
    with showing_progress():
        trained = refit(start, examples, settings) if start else train(examples, settings)
    trained.network.save(output)
    result = describe(trained.network, trained.summary, len(table.X), output)
    if as_json:
        print_json(result)
        return
    print_summary(result)
    print_next_command(trained.network, output)


def _with_columns_of(golden: Network, flags: _ColumnFlags) -> _ColumnFlags:
    check_refittable(golden)
    task = "classification" if golden.classes else "regression"
    chooses_columns = flags.predict or flags.features or flags.clip or flags.lags or flags.window
    if chooses_columns or flags.task not in ("auto", task):
        raise InputError(
            "--from takes its columns from that model. Leave out the other options for them."
        )
    return replace(
        flags, predict=tuple(golden.output_names), features=tuple(golden.input_names), task=task
    )


def _read(
    data: tuple[Path, ...], flags: _ColumnFlags, reading: ReadOptions, golden: Network | None
) -> TrainingData:
    """Read the table, and tell the user how its columns were understood."""
    table = read_training_data(
        data,
        predict=flags.predict,
        features=flags.features,
        ignore=flags.ignore,
        task=flags.task,
        lags=flags.lags,
        framing=framing_of(flags.window, flags.hop),
        label_from_name=flags.label_from_name,
        weight=flags.weight,
        group=flags.group,
        keep_outliers=flags.keep_outliers,
        known_inputs=golden.inputs if golden else (),
        reading=reading,
    )
    if table.window:
        say(f"Channels: {', '.join(table.window.channel_names)}")
    else:
        say(f"Inputs: {', '.join(table.input_names)}")
    say(f"Outputs: {', '.join(table.output_names) or SCORE_NAME} ({table.task})")
    for note in table.notes:
        say(note)
    if flags.label_from_name and not table.window:
        say("Each row is classified by itself. If the rows are raw samples, give --window N.")
    return table


def _examples(table: TrainingData, flags: _ColumnFlags, golden: Network | None) -> Examples:
    examples = Examples.from_arrays(
        table.X,
        table.y,
        classify=table.task == "classification",
        sample_weight=table.sample_weight,
        input_names=table.input_names,
        output_names=table.output_names,
        lags=flags.lags,
        groups=table.groups,
        clip=by_column("--clip", "COL=LO:HI", flags.clip, table.output_names, low_and_high) or None,
        window=table.window,
        starts=table.starts,
        labels=np.array(golden.classes.labels) if golden and golden.classes else None,
    )
    # Rows of zero weight are left out, and the others then no longer match the table's lines.
    if table.sample_weight is None or table.sample_weight.all():
        examples = replace(examples, name_row=table.name_row)
    if flags.label_from_name and examples.classes:
        examples = replace(examples, classes=replace(examples.classes, from_file_names=True))
    inputs = tuple(c.with_categories(table.categories.get(c.name, ())) for c in examples.inputs)
    return replace(examples, inputs=inputs)
