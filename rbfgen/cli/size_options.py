"""The options for a network's size and its chip, which train and reduce share."""

from collections.abc import Callable
from typing import Any

import click

from rbfgen.cli.common import PRECISION, TARGET


class NumberOr(click.ParamType):  # type: ignore[type-arg]  # generic only in newer click
    """A number, or one of some words."""

    def __init__(self, kind: type[float], *words: str) -> None:
        self.kind, self.words = kind, words
        self.name = "|".join(("N" if kind is int else "X", *words))

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        return self.name

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return value if value in self.words else self.kind(value)
        except ValueError:
            number = "a whole number" if self.kind is int else "a number"
            self.fail(f"{value!r} is not {number} or {' or '.join(self.words)}.", param, ctx)


_SIZE_OPTIONS = (
    click.option(
        "--centers",
        "n_centers",
        type=NumberOr(int, "auto"),
        default="auto",
        help="How many. Default: the fewest within noise of the best validation error.",
    ),
    click.option(
        "--target",
        type=TARGET,
        metavar="CHIP",
        help="The chip, from `rbfgen targets`. A budget needs it, and export remembers it.",
    ),
    click.option(
        "--precision",
        type=PRECISION,
        help="The arithmetic of the C: q15 suits a chip with no FPU. A budget assumes float32.",
    ),
    click.option(
        "--max-cycles",
        type=click.IntRange(1),
        metavar="N",
        help="Cycles of the slowest call, as modelled.",
    ),
    click.option(
        "--max-flash", type=click.IntRange(1), metavar="BYTES", help="Flash for code and tables."
    ),
    click.option(
        "--max-ram", type=click.IntRange(1), metavar="BYTES", help="RAM for state and stack."
    ),
    click.option(
        "--seed",
        type=click.IntRange(0, 2**32 - 1),
        default=0,
        metavar="N",
        help="The same seed gives the same file.",
    ),
    click.option(
        "--jobs",
        "n_jobs",
        type=click.IntRange(1, 1024),
        metavar="N",
        help="Worker processes. They never change the result.",
    ),
)


def size_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_SIZE_OPTIONS):
        command = option(command)
    return command
