"""--help for a command with many options: grouped by job, with the few that matter first."""

from collections.abc import Mapping
from typing import Any

import click

# Each title leads to the flags under it, in the order shown.
_READING = {
    "Reading a file that is not recognised": "--drop-missing --missing --separator --decimal "
    "--header-line --no-header --grid --sheet --encoding"
}
TRAIN_GROUPS = {
    "Main options": "--output --predict --task --target --precision",
    "Fitting a budget": "--max-cycles --max-flash --max-ram",
    "Calibrating a sensor": "--max-error --monotone --clip --from",
    "Recordings and time series": "--window --hop --label-from-name --lags",
    "Faults and rare classes": "--false-alarms --balanced",
    "Columns, rows and validation": "--features --ignore --weight --keep-outliers --group "
    "--time-ordered",
    **_READING,
    "Shaping the network by hand": "--centers --method --init --starts --basis --sigma --widths "
    "--ridge --linear --curves --standardize --drop-inputs --projection --axes",
    "Running": "--seed --jobs --json --help",
}
EXPORT_GROUPS = {
    "Main options": "--target --precision --output --name --with",
    "Ranges and scales": "--range --scale --new-interface",
    "Accuracy and speed": "--form --tolerance --data --exp",
    "Your build": "--package --section --check",
    "Learning on the device (--with learn)": "--learn-method --learn-rate --forgetting --grow",
    **_READING,
    "Running": "--json --help",
}
UNGROUPED = "Other options"


class GroupedCommand(click.Command):
    def __init__(self, *, groups: Mapping[str, str], **arguments: Any) -> None:
        super().__init__(**arguments)
        self.groups = groups

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        lines = {
            max(option.opts, key=len): line
            for option in self.get_params(ctx)
            if isinstance(option, click.Option) and (line := option.get_help_record(ctx))
        }
        sections = {
            title: [lines.pop(flag) for flag in flags.split() if flag in lines]
            for title, flags in self.groups.items()
        }
        for title, section in {**sections, UNGROUPED: list(lines.values())}.items():
            if section:
                with formatter.section(title):
                    formatter.write_dl(section, col_max=24)
