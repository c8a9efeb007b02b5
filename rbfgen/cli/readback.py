from pathlib import Path
from typing import BinaryIO

import click

from rbfgen.cli.common import FILE, json_option, model_argument, print_json
from rbfgen.emit.readback import readback
from rbfgen.lower.learning import MAX_STATE_BYTES
from rbfgen.model import load
from rbfgen.model.storage import check_destination


@click.command("readback")
@model_argument
@click.argument("state", type=click.File("rb"))
@click.option("--header", type=FILE, required=True, help="The NAME.h that the device runs.")
@click.option("-o", "--output", type=FILE, required=True, help="The model file to write.")
@json_option
def command(model: Path, state: BinaryIO, header: Path, output: Path, as_json: bool) -> None:
    """Turn STATE, the bytes of a sealed NAME_state_t, into a model file."""
    check_destination(output, model, header)
    learned = readback(load(model), header, state.read(MAX_STATE_BYTES))
    learned.save(output)
    taught = len(learned.novelty_layer.taught) if learned.novelty_layer else 0
    if as_json:
        print_json({"file": str(output), "centers": learned.n_centers, "examples": taught})
    elif taught:
        click.echo(f"Wrote {output} ({taught} taught examples)")
    else:
        click.echo(f"Wrote {output} ({learned.n_centers} centres)")
