from pathlib import Path

import click

from rbfgen.cli.common import FILE, json_option, model_argument, print_json, say
from rbfgen.cli.export import accuracy_json, describe_accuracy
from rbfgen.cli.export_options import ExportFlags, pack_options
from rbfgen.emit.block import ParameterBlock
from rbfgen.emit.pack import lower_like
from rbfgen.files import check_replaceable, write_together
from rbfgen.model import load


@click.command("pack")
@model_argument
@click.option(
    "--like",
    "header",
    type=FILE,
    required=True,
    help="The firmware's NAME.h, which was exported with --with params.",
)
@click.option("-o", "--output", type=FILE, required=True, help="The file to write.")
@pack_options
@click.option("--big-endian", is_flag=True, help="For a chip of that byte order.")
@json_option
def command(
    model: Path, header: Path, output: Path, flags: ExportFlags, big_endian: bool, as_json: bool
) -> None:
    """Write the bytes of one NAME_params_t, if the compiled code can run this model.

    The export's --range and --tolerance hold unless others are given.
    """
    check_replaceable(output, "a packed model", lambda old: bool(ParameterBlock.find(old)))
    network = load(model)
    generated = lower_like(network, header, flags.keywords(model, network))
    content = generated.block.to_bytes(big_endian)
    write_together({output: content})
    if refused := generated.accuracy.refused_rows:
        say(f"The C will refuse {refused} of the rows as out of range; see --range.")
    if as_json:
        print_json({"file": str(output), "bytes": len(content), **accuracy_json(generated)})
    else:
        click.echo(f"Wrote {output} ({len(content):,} bytes, {generated.precision})")
        describe_accuracy(generated)
