"""The options of every command that reads a table."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import click

from rbfgen.table.options import SEPARATORS, ReadOptions


class _Separator(click.Choice[str]):
    """Takes the character as well as its name."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        names = {character: name for name, character in SEPARATORS.items()} | {r"\t": "tab"}
        return super().convert(names.get(value, value), param, ctx)


_OPTIONS = (
    click.option(
        "--drop-missing", is_flag=True, help="Leave out rows that lack a value, and say which."
    ),
    click.option(
        "--missing",
        multiple=True,
        metavar="TEXT",
        help="One more spelling of a missing value, such as ERR or -999.",
    ),
    click.option(
        "--separator", type=_Separator(list(SEPARATORS)), help="What stands between the cells."
    ),
    click.option(
        "--decimal",
        type=click.Choice(["point", "comma"]),
        help="The decimal mark, where 1,234 or 1.234 is in doubt.",
    ),
    click.option(
        "--header-line",
        type=click.IntRange(0, 100_000),
        metavar="N",
        help="The line that holds the column names.",
    ),
    click.option("--no-header", is_flag=True, help="No line holds names: number the columns."),
    click.option(
        "--grid/--no-grid",
        default=None,
        help="Whether numbers along the top are the values of an input, or only names.",
    ),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook, by name or number."),
    click.option(
        "--encoding",
        default=ReadOptions.encoding,
        show_default=True,
        metavar="NAME",
        help="The encoding of a text table.",
    ),
)


def table_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options to a command function, which gets them as one `reading` argument."""

    @functools.wraps(command)
    def with_reading(*arguments: Any, no_header: bool, **options: Any) -> Any:
        chosen = {field.name: options.pop(field.name) for field in dataclasses.fields(ReadOptions)}
        if no_header:
            if chosen["header_line"]:
                raise click.UsageError("give --header-line or --no-header, not both.")
            chosen["header_line"] = 0
        return command(*arguments, reading=ReadOptions(**chosen), **options)

    for option in reversed(_OPTIONS):
        with_reading = option(with_reading)
    return with_reading
