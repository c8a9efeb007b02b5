"""The command line. Each command is the `command` of the module of its name."""

import contextlib
import io
import os
import sys
from collections.abc import Iterator
from importlib import import_module
from typing import NoReturn

import click

from rbfgen import __version__
from rbfgen.errors import RbfgenError

# The summaries stand here so that --help imports no command.
_COMMANDS = {
    "train": "Fit a network to a table and write model.json.",
    "predict": "Print a model's predictions for a table, as CSV.",
    "evaluate": "Score a model against a table's true outputs.",
    "export": "Write a model as NAME.h and NAME.c.",
    "pack": "Write a model's numbers for firmware that was exported with params.",
    "verify": "Build the C, run it, and compare it with the model.",
    "report": "Compare error, flash, stack and cycles across targets.",
    "reduce": "Fit a small network to a large one.",
    "readback": "Turn a state that a device has learned into a model.json.",
    "targets": "List the chips that --target takes.",
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        command: click.Command = import_module(f"rbfgen.cli.{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(_COMMANDS.items()))

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _print_in_utf8()
        with _errors_as_messages():  # --help and --version print from here
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> None:
        with _errors_as_messages():
            super().invoke(ctx)


def _print_in_utf8() -> None:
    """Windows redirects output in a code page, which lacks most letters of users' names."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")


@contextlib.contextmanager
def _errors_as_messages() -> Iterator[None]:
    try:
        yield
    except RbfgenError as error:
        _fail(str(error), error.exit_status)
    except OSError as error:  # a full disk or a closed pipe, for the most part
        what = f"use {error.filename}" if error.filename else "write the output"
        _fail(f"cannot {what}: {error.strerror or error}.", RbfgenError.exit_status)


def _fail(message: str, status: int) -> NoReturn:
    with contextlib.suppress(OSError):
        click.echo(f"Error: {message}", err=True)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:  # Python would try again as it exits, and change the status
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(status)


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="rbfgen")
def main() -> None:
    """Train radial-basis-function networks and emit dependency-free C."""
