"""The picture of rivals.py: rbfgen's error over the rival's, for each set and seed."""

from pathlib import Path
from typing import Any

import matplotlib as mpl
from matplotlib.figure import Figure

TITLES = {
    "small": "1,000 cycles and 1,200 B\nover the better of trees and MLP",
    "medium": "3,000 cycles and 2,500 B\nover the better of trees and MLP",
    "none": "No budget\nover LightGBM",
}
TICKS = (0.25, 0.5, 1, 2)
AHEAD, BEHIND = "#2a78d6", "#d95926"


def plot(tables: list[list[dict[str, Any]]], path: Path) -> None:
    figure = Figure(
        figsize=(3 * len(tables) + 1, 0.24 * len(tables[0]) + 1.3), layout="constrained"
    )
    panels = figure.subplots(1, len(tables), sharex=True, sharey=True, squeeze=False)[0]
    for panel, rows in zip(panels, tables, strict=True):
        for place, row in enumerate(rows):
            colour = AHEAD if row["ratio"] <= 1 else BEHIND
            panel.barh(place, row["ratio"] - 1, 0.6, left=1, color=colour)
            panel.plot(row["ratios"], [place] * len(row["ratios"]), "k.", markersize=3)
            if place and row["group"] != rows[place - 1]["group"]:
                panel.axhline(place - 0.5, color="0.7", linewidth=0.8)
        panel.axvline(1, color="0.2", linewidth=0.8)
        panel.set_xscale("log")
        panel.set_xticks(TICKS, map(str, TICKS))
        panel.minorticks_off()
        panel.set_yticks(range(len(rows)), [row["set"] for row in rows])
        panel.set_title(TITLES[rows[0]["budget"]], fontsize=10)
        panel.spines[["top", "right"]].set_visible(False)
    panels[0].invert_yaxis()
    figure.supxlabel(
        "rbfgen's test error over the rival's. Left is better; a dot is a seed.", fontsize=10
    )
    with mpl.rc_context({"svg.hashsalt": "rbfgen", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})
