"""What train and reduce print of the model that they wrote."""

import dataclasses
import os
import shlex
from pathlib import Path
from typing import Any

import click

from rbfgen.cli.common import print_table
from rbfgen.model import Network
from rbfgen.targets import find_target
from rbfgen.train import Summary


def describe(network: Network, summary: Summary, n_rows: int, output: Path) -> dict[str, Any]:
    return {
        "model": str(output),
        "rows": n_rows,
        "inputs": network.input_names,
        "outputs": network.output_names,
        "task": "classification" if network.classes else network.head,
        "centers": network.ellipsoids.n_centers if network.anomaly else network.n_centers,
        "basis": network.basis,
        "widths": network.layer.width_layout,
        "form": network.trained_for.form or "centers",
        **dataclasses.asdict(summary),
        **({"window": network.window.length, "hop": network.window.hop} if network.window else {}),
    }


def _titled_scores(result: dict[str, Any]) -> dict[str, Any]:
    training, validation = result["training"], result["validation"]
    if "one_step" not in validation:
        return {"training": training, "validation": validation}
    return {
        "training, free run": training,
        "validation, free run": validation,
        "validation, one step": validation["one_step"],
        "linear ARX, free run": validation["linear"],
        "linear ARX, one step": validation["linear"]["one_step"],
    }


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.2f} %"


def print_summary(result: dict[str, Any]) -> None:
    widths = {
        "shared": "shared widths",
        "per_center": "a width per centre",
        "per_input": "a width per centre and input",
    }[result["widths"]]
    centers = f"{result['centers']} {result['basis']} centre{'s' * (result['centers'] > 1)}"
    shape = f"{centers}, {widths}" if result["centers"] else "a linear model"
    if result["task"] == "anomaly":
        shape = f"an anomaly model of {result['centers']} ellipsoid{'s' * (result['centers'] > 1)}"
    if result["form"] == "table":
        shape += ", to be exported as a table"
    rows = f"{result['rows']:,} {'windows' if 'window' in result else 'rows'}"
    click.echo(f"Wrote {result['model']}: {shape}, from {rows}.")
    if "window" in result:
        click.echo(f"Its inputs are these features of {result['window']:,} samples:")
        click.echo("\n".join(f"  {name}" for name in result["inputs"]))
    if result["dropped_inputs"]:
        click.echo(f"Unused inputs, which keep their slots: {', '.join(result['dropped_inputs'])}")
    click.echo()
    parts = ("training", "validation")
    if result["task"] != "regression":
        rare = result["validation"].get("rare_class")
        titles = {
            "accuracy": "accuracy",
            "flagged": "false alarms",
            "recall": f"recall of {rare!r}",
        }
        print_table(
            ["", *parts],
            [
                [title, *(_percent(result[part].get(key)) for part in parts)]
                for key, title in titles.items()
                if key in result["validation"]
            ],
        )
    else:
        keys = ("rmse", "worst_error", "r2")
        print_table(
            ["output", "", "RMSE", "worst error", "R²"],
            [
                [name, title, *(f"{scores[key][index]:.5g}" for key in keys)]
                for index, name in enumerate(result["outputs"])
                for title, scores in _titled_scores(result).items()
            ],
        )
    click.echo(f"Validated {result['validation']['description']}.")
    if cost := result["cost"]:
        figures = f"{cost['flash']:,} bytes of flash, {cost['ram']:,} of RAM"
        if cost["cycles"] is not None:
            figures += f", at worst {cost['cycles']:,} cycles (modelled, not from silicon)"
        click.echo(f"\nOn {cost['target']} in {cost['precision']}: {figures}.")
    for diagnosis in result["diagnoses"]:
        click.echo(f"\n{diagnosis}")


def print_next_command(network: Network, model: Path) -> None:
    path = f"./{model}" if str(model).startswith("-") else str(model)
    # cmd.exe knows only double quotes, which no name on Windows can hold.
    command = "rbfgen export " + (f'"{path}"' if os.name == "nt" else shlex.quote(path))
    target, precision = network.trained_for.target, network.trained_for.precision
    if not target:
        click.echo("\nNext, write the C (`rbfgen targets` lists the other chips):")
        click.echo(f"  {command} --target cortex-m")
        return
    # Export takes both from the model. Its own default, float32, is slow without an FPU.
    if not precision and not find_target(target).has_fpu:
        command += " --precision auto"
    click.echo(f"\nNext, write the C for {target}:\n  {command}")
