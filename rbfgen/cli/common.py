"""Arguments and output that the commands share."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from rbfgen.targets import TARGETS

if TYPE_CHECKING:
    from rbfgen.model import Network

FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
TARGET = click.Choice(list(TARGETS), case_sensitive=False)
PRECISION = click.Choice(["float32", "q15", "q31", "auto"], case_sensitive=False)

model_argument = click.argument("model", type=FILE)
data_argument = click.argument("data", nargs=-1, required=True, type=click.Path(path_type=Path))
json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON object in place of the text."
)


def say(message: str) -> None:
    """Progress and remarks go to stderr, so that stdout holds only the result."""
    click.echo(message, err=True)


def print_json(result: Mapping[str, Any]) -> None:
    click.echo(json.dumps(result, allow_nan=False))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Plain aligned columns, never wrapped or cut: scripts read them too."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    table = Table(*(Column(Text(title)) for title in header), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(str(cell)) for cell in row))
    console = Console(width=100_000)
    with console.capture() as captured:
        console.print(table)
    click.echo(captured.get(), nl=False)  # unlike rich, click copes with an ASCII locale


def error_base(network: "Network") -> str:
    """What an output's error is a share of."""
    return "the threshold, or of a larger score" if network.anomaly else "its range"
