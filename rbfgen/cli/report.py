import re
from pathlib import Path
from typing import Any

import click

from rbfgen.cli.common import (
    FILE,
    TARGET,
    json_option,
    model_argument,
    print_json,
    print_table,
    say,
)
from rbfgen.cli.table_options import table_options
from rbfgen.emit.options import DEFAULT_TOLERANCE, FORMS
from rbfgen.files import write_together
from rbfgen.model import load
from rbfgen.report import check_page_destination, measure_report, render_page
from rbfgen.report.as_json import centers_json, report_json
from rbfgen.report.measure import DEFAULT_TARGETS, PRECISIONS
from rbfgen.report.page import NO_PLOTS, can_plot
from rbfgen.report.tables import TextTable, center_table, cost_table, describe_model, remarks
from rbfgen.table import ReadOptions, read_model_data

_HERTZ = {"hz": 1.0, "k": 1e3, "khz": 1e3, "m": 1e6, "mhz": 1e6, "g": 1e9, "ghz": 1e9}


class _Clock(click.ParamType):  # type: ignore[type-arg]  # generic only in newer click
    name = "MHZ"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        found = re.fullmatch(r"(\d*\.?\d+(?:e\+?\d+)?) ?([kmg]?hz|[kmg])?", str(value).lower())
        # No chip runs at 10 GHz, nor much below 10 kHz, so a bare number is never in doubt.
        unit = found and (found[2] or ("mhz" if float(found[1]) < 10_000 else "hz"))
        hertz = float(found[1]) * _HERTZ[unit] if found and unit else 0.0
        if not 1 <= hertz <= 1e10:
            self.fail(f"{value!r} is not a clock rate such as 48, 48MHz or 32768Hz.", param, ctx)
        return hertz


@click.command("report")
@model_argument
@click.option(
    "--target",
    "targets",
    type=TARGET,
    multiple=True,
    help=f"A chip; may be repeated. Default: as trained for, or {', '.join(DEFAULT_TARGETS)}.",
)
@click.option(
    "--precision",
    "precisions",
    type=click.Choice(PRECISIONS, case_sensitive=False),
    multiple=True,
    help="May be repeated. Default: as trained for, or all.",
)
@click.option("--form", type=click.Choice(FORMS, case_sensitive=False), help="As for export.")
@click.option("--clock", type=_Clock(), help="Add the time of a call at this rate: 48, or 48MHz.")
@click.option("--data", type=FILE, help="Measure on this table, and against its true outputs.")
@click.option(
    "--tolerance",
    type=float,
    default=DEFAULT_TOLERANCE,
    show_default=True,
    metavar="FRACTION",
    help="As for export.",
)
@click.option("--centers", is_flag=True, help="List centres, widths and weights in raw units.")
@click.option("--html", type=FILE, help="Also write the report, with plots, as one page.")
@table_options
@json_option
def command(
    model: Path,
    targets: tuple[str, ...],
    precisions: tuple[str, ...],
    form: str | None,
    clock: float | None,
    data: Path | None,
    tolerance: float,
    centers: bool,
    html: Path | None,
    reading: ReadOptions,
    as_json: bool,
) -> None:
    """Compare error, flash, RAM, stack and modelled cycles across targets and precisions."""
    network, X, y = load(model), None, None
    if html:
        check_page_destination(html)
    if data:
        table = read_model_data(data, network, reading=reading)
        X, y = table.X, table.y
        for note in table.notes:
            say(note)
    report = measure_report(
        network,
        targets,
        precisions,
        X=X,
        y=y,
        tolerance=tolerance,
        form=form,
        clock=clock,
        progress=say,
    )
    if html:
        write_together({html: render_page(report, model.name)})

    if as_json:
        print_json(report_json(report) | (centers_json(network) if centers else {}))
    else:
        click.echo(describe_model(network))
        _print(cost_table(report))
        if centers:
            _print(center_table(network))
    for remark in remarks(report):
        say(remark)
    if html:
        say(f"Wrote {html}." if can_plot() else f"Wrote {html}. {NO_PLOTS}")


def _print(table: TextTable) -> None:
    click.echo()
    print_table(table.header, table.rows)
    click.echo("\n" + "\n".join(table.notes))
