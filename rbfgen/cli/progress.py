"""Showing the trainer's progress."""

import contextlib
import logging
import time
from collections.abc import Iterator

from rich.console import Console
from rich.text import Text

from rbfgen.cli.common import say
from rbfgen.train.search import progress

_SECONDS_BETWEEN_LINES = 5


@contextlib.contextmanager
def showing_progress() -> Iterator[None]:
    """A spinner on a terminal, and elsewhere a line every few seconds."""
    console = Console(stderr=True)
    last_line = time.monotonic()

    def show(record: logging.LogRecord) -> bool:
        nonlocal last_line
        if console.is_terminal:
            status.update(Text(record.getMessage()))
        elif time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
            say(f"... {record.getMessage()}")
            last_line = time.monotonic()
        return False

    level = progress.level
    progress.setLevel(logging.INFO)
    progress.addFilter(show)
    try:
        with console.status("training") as status:
            yield
    finally:
        progress.removeFilter(show)
        progress.setLevel(level)
