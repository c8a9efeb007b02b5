from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import click
import numpy as np

from rbfgen.cli.common import (
    FILE,
    FOLDER,
    error_base,
    json_option,
    model_argument,
    print_json,
    print_table,
    say,
)
from rbfgen.cli.export_options import ExportFlags, export_options
from rbfgen.errors import CheckFailed, InputError
from rbfgen.model import load
from rbfgen.run.cost import WHOLE_PATH_NOTE, Cost
from rbfgen.verify import Verdict, fresh_subject, packed_subject, subject_in, verify


@click.command("verify")
@model_argument
@export_options
@click.option(
    "--source",
    type=FOLDER,
    help="Test the files already exported to this folder, with the options that they record.",
)
@click.option(
    "--params",
    "packed",
    type=FILE,
    help="With --source: run this file from `rbfgen pack`, which holds MODEL, in that export.",
)
@click.option("--cc", metavar="COMPILER", help="A gcc or clang. Default: the target's gcc.")
@click.option("--cflags", default="", metavar="FLAGS", help="Compiler flags, added after -O2.")
@json_option
def command(
    model: Path,
    flags: ExportFlags,
    source: Path | None,
    packed: Path | None,
    cc: str | None,
    cflags: str,
    as_json: bool,
) -> None:
    """Build the C, run it on the host or an emulated chip, and compare it with the model."""
    if packed and not source:
        raise InputError(
            "--params needs --source, the folder of the export that it was packed for."
        )
    network = load(model)
    try:
        if source is None:
            subject = fresh_subject(network, flags.options(model, network))
        else:
            asked = flags.keywords(model, network)
            search = "name" not in flags.given
            if packed:
                subject = packed_subject(source, network, asked, search, packed)
            else:
                subject = subject_in(source, network, asked, search)
        for note in subject.notes:
            say(note)
        verdict = verify(subject, flags.given.get("target"), cc=cc, cflags=cflags)
    except CheckFailed as error:
        if as_json:
            print_json({"passed": False, "failures": [str(error)]})
        raise
    if verdict.refused_rows:
        say(f"The C refuses {verdict.refused_rows} of the rows as out of range; see --range.")
    if as_json:
        print_json(_as_json(verdict))
    else:
        _describe(verdict)
    if not verdict.passed:
        if source:
            fix = "Pack again" if packed else "Export again"
        else:
            fix = "Try without your --cflags, and report it if it stays"
        lines = ["the C does not agree with the model.", *verdict.failures]
        raise CheckFailed("\n  ".join(lines) + f"\n{fix}.")


def _as_json(verdict: Verdict) -> dict[str, Any]:
    result: dict[str, Any] = {
        "passed": verdict.passed,
        "failures": verdict.failures,
        "target": verdict.target.name,
        "precision": verdict.generated.precision,
        "kernel": verdict.kernel,
        "rows": verdict.rows,
        "refused_rows": verdict.refused_rows,
        "cases": verdict.cases,
        "max_error": [error if np.isfinite(error) else None for error in verdict.max_error],
        "costs": list(map(asdict, verdict.costs)),
        "optional_costs": list(map(asdict, verdict.other_costs)),
    }
    if verdict.totals:
        result["total_flash"] = verdict.totals.flash
        if verdict.totals.integer_flash is not None:
            result["total_integer_flash"] = verdict.totals.integer_flash
    if verdict.changed_labels is not None:
        result["changed_labels"] = verdict.changed_labels
    if main := verdict.main_cost:
        result |= {"flash": main.flash, "ram": main.ram, "stack": main.stack}
        result |= {f"mean_{main.unit}": main.mean, f"worst_{main.unit}": main.worst}
        result["timing"] = _timing_note(verdict)
    return result


def _describe(verdict: Verdict) -> None:
    generated = verdict.generated
    click.echo(
        f"{'Passed' if verdict.passed else 'FAILED'}: {generated.name}.c in {generated.precision} "
        f"on {verdict.target.name}, {verdict.kernel or 'unknown'} kernel"
    )
    if verdict.passed:
        exact = generated.program.format.is_fixed_point
        click.echo(
            f"Values and statuses agree on {verdict.cases:,} cases, edge cases included"
            + ("; the _fixed functions are bit-exact" if exact else "")
        )
        if features := verdict.features:
            click.echo(f"Also run and checked: {', '.join(features)}")
    rows = f"{verdict.rows:,} {'probe points' if generated.options.data is None else 'rows'}"
    if verdict.changed_labels is not None:
        click.echo(f"Labels changed: {verdict.changed_labels:.2%} of {rows}")
    for column, error in zip(generated.program.network.outputs, verdict.max_error, strict=False):
        share = f"{100 * error / column.span:.2g}% of {error_base(generated.program.network)}"
        click.echo(f"{column.name}: largest error {error:.3g} ({share}) on {rows}")
    if verdict.costs:
        _describe_costs(verdict)


def _describe_costs(verdict: Verdict) -> None:
    unit = verdict.costs[0].unit
    click.echo()
    costs = [*verdict.costs, *verdict.other_costs]
    path = verdict.main_cost if verdict.generated.program.network.window else None
    print_table(
        ["function", "flash", "static RAM", "stack", f"mean {unit}", f"worst {unit}"],
        map(_cost_row, [*costs, *([replace(path, function="whole path")] if path else [])]),
    )
    if (totals := verdict.totals) and len(costs) > 1:
        click.echo(
            f"Flash of all functions linked together: {totals.flash}"
            + (
                f"; of the integer ones alone: {totals.integer_flash}"
                if totals.integer_flash
                else ""
            )
        )
    if path:
        click.echo(WHOLE_PATH_NOTE)
    batch = " A batch is of one row." if "batch" in verdict.generated.options.features else ""
    click.echo(f"Sizes are in bytes.{batch} {_timing_note(verdict)}")
    for cost in costs:
        if cost.why_no_worst:
            say(f"No worst case for {cost.function}: {cost.why_no_worst}")


def _cost_row(cost: Cost) -> list[object]:
    mean = "-" if cost.mean is None else round(cost.mean)
    figures = [cost.flash, cost.ram, cost.stack, mean, cost.worst]
    return [cost.function, *("unknown" if figure is None else figure for figure in figures)]


def _timing_note(verdict: Verdict) -> str:
    if verdict.target.timing is None:
        return "This target has no timing model, so executed instructions are counted."
    return "Cycles are modelled at zero wait states, not measured on silicon."
