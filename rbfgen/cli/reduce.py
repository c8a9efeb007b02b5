"""rbfgen reduce"""

from pathlib import Path
from typing import Any

import click

from rbfgen.cli.common import (
    FILE,
    data_argument,
    json_option,
    model_argument,
    print_json,
    print_table,
    say,
)
from rbfgen.cli.progress import showing_progress
from rbfgen.cli.size_options import size_options
from rbfgen.cli.table_options import table_options
from rbfgen.cli.training_summary import describe, print_next_command, print_summary
from rbfgen.model import Network, load
from rbfgen.model.storage import check_destination
from rbfgen.table import ReadOptions, read_model_data
from rbfgen.train import Settings, agreement, fit_to_network


@click.command()
@model_argument
@data_argument
@click.option("-o", "--output", type=FILE, required=True, help="Where the small model goes.")
@size_options
@click.option("--inputs-only", is_flag=True, help="Follow MODEL even if DATA has true outputs.")
@table_options
@json_option
def command(
    model: Path,
    data: tuple[Path, ...],
    output: Path,
    inputs_only: bool,
    reading: ReadOptions,
    as_json: bool,
    **options: Any,
) -> None:
    """Fit a small network to the large one in MODEL, on inputs like those in the table DATA.

    DATA needs only typical inputs. If it has the true outputs too, they count for more than
    MODEL's own. The result has small weights, so this also mends a model whose weights cancel.
    """
    settings = Settings(**options)
    check_destination(output, model, *data)
    large = load(model)
    table = read_model_data(data, large, reading=reading, with_outputs=not inputs_only)
    for note in table.notes:
        say(note)
    truth = "" if table.y is None else " and to the table's true outputs"
    say(f"Fitting to the {large.n_centers:,} centres of {model}{truth}.")
    with showing_progress():
        small = fit_to_network(large, table.X, table.y, settings)
    small.network.save(output)
    result = describe(small.network, small.summary, len(table.X), output) | {
        "source_centers": large.n_centers,
        "used_true_outputs": table.y is not None,
        "agreement": (agreed := agreement(small.network, large, table.X)),
    }
    if as_json:
        print_json(result)
        return
    print_summary(result)
    if table.y is None:
        names = ", ".join(map(repr, large.output_names))
        click.echo(f"\nThose scores are against {model}'s answers, not true values of {names}.")
    _print_agreement(agreed, large, model)
    print_next_command(small.network, output)


def _print_agreement(agreed: dict[str, Any], large: Network, model: Path) -> None:
    if large.classes:
        click.echo(f"\nAgreement with {model}: {100 * agreed['labels']:.2f} % of the labels.")
        return
    click.echo(f"\nAgreement with {model} on the table's rows:")
    print_table(
        ["output", "RMSE", "worst difference", "worst, of the range"],
        [
            [column.name, f"{rmse:.5g}", f"{worst:.5g}", f"{100 * worst / column.span:.2f} %"]
            for column, rmse, worst in zip(large.outputs, *agreed.values(), strict=True)
        ],
    )
