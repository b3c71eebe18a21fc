#!/usr/bin/env python3
"""Draws the benchmark's CSV files: a panel for each operation, and a line for each MPI, path and layout of ranks.

It needs matplotlib. For example: test/bench/plot.py --output speed.svg openmpi.csv mpich.csv
"""

import argparse
import csv
import math
import sys
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

COLUMNS = 4
COLORS = ["#0072b2", "#56b4e9", "#d55e00", "#e69f00", "#009e73", "#cc79a7", "#000000"]
MARKERS = "os^Dv"


class Setting(NamedTuple):
    library: str
    path: str
    layout: str


# By operation, setting and size.
Ratios = dict[str, dict[Setting, dict[int, float]]]


def read_ratios(files: list[Path]) -> Ratios:
    """The fastest baseline's time over coll's."""
    ratios: Ratios = defaultdict(lambda: defaultdict(dict))
    for file in files:
        with file.open(newline="") as lines:
            for row in csv.DictReader(lines, restval=""):
                if row["contestant"] != "coll" and (size := int(row["bytes"])) > 0:
                    line = ratios[row["operation"]][Setting(row["library"], row["path"], row["layout"])]
                    line[size] = min(line.get(size, math.inf), float(row["ratio"]))
    return ratios


def size_text(size: int) -> str:
    power = min((size.bit_length() - 1) // 10, 3)
    return f"{size / 1024**power:.3g} {['B', 'KiB', 'MiB', 'GiB'][power]}"


def draw(ratios: Ratios, operations: list[str]) -> Figure:
    settings = list(dict.fromkeys(setting for name in operations for setting in ratios[name]))
    columns = min(COLUMNS, len(operations))
    rows = -(-len(operations) // columns)
    figure = Figure(figsize=(max(2.3 * columns, 6), 1.9 * rows + 0.7), layout="constrained")
    values = [1, *(ratio for name in operations for line in ratios[name].values() for ratio in line.values())]
    lowest, highest = math.floor(math.log2(min(values) / 1.05)), math.ceil(math.log2(max(values)))
    ticks = [2.0**power for power in range(lowest, highest + 1)]
    legend = {}
    for place, name in enumerate(operations):
        panel = figure.add_subplot(rows, columns, place + 1, title=name, xscale="log", yscale="log")
        panel.axhspan(ticks[0], 1, color="0.9", linewidth=0)
        for setting, line in ratios[name].items():
            k = settings.index(setting)
            label = f"{setting.library}, {setting.layout} ranks" + (", through MPI" if setting.path == "mpi" else "")
            color, marker = COLORS[k % len(COLORS)], MARKERS[k % len(MARKERS)]
            [legend[label]] = panel.plot(*zip(*sorted(line.items())), color=color, marker=marker, markersize=3)
        sizes = sorted({size for line in ratios[name].values() for size in line})
        shown = sorted({sizes[0], sizes[(len(sizes) - 1) // 2], sizes[-1]})
        panel.set_xticks(shown, [size_text(size) for size in shown])
        panel.set_yticks(ticks, [f"{tick:g}" if place % columns == 0 else "" for tick in ticks])
        panel.set_ylim(ticks[0], ticks[-1])
        panel.xaxis.set_minor_locator(NullLocator())
        panel.yaxis.set_minor_locator(NullLocator())
        panel.grid(axis="y", color="0.85", linewidth=0.5)
        panel.spines[["top", "right"]].set_visible(False)
    figure.supylabel("MPI's time over coll's (gray: coll loses)", fontsize="medium")
    # The blank title keeps room for the legend.
    figure.suptitle("\n" * ((len(legend) - 1) // columns) + " ", fontsize="x-large")
    figure.legend(legend.values(), legend.keys(), loc="upper center", ncol=columns, frameon=False)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path, metavar="CSV", help="written by coll_bench --csv")
    parser.add_argument("--output", required=True, type=Path, help="an .svg, .png or .pdf file")
    parser.add_argument("--operations", help="names with commas between them (default: all in the files)")
    chosen = parser.parse_args()
    try:
        ratios = read_ratios(chosen.files)
    except (OSError, KeyError, ValueError) as cause:
        sys.exit(f"cannot read the benchmark's CSV: {type(cause).__name__}: {cause}")
    operations = chosen.operations.split(",") if chosen.operations else list(ratios)
    if not operations or not set(operations) <= set(ratios):
        sys.exit(f"the files have ratios for: {', '.join(ratios) or 'nothing'}")
    # Text stays text, which keeps an SVG small, and its names are the same in every run.
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "coll", "font.size": 9, "lines.linewidth": 1.2})
    try:
        draw(ratios, operations).savefig(chosen.output)
    except (OSError, ValueError) as cause:
        sys.exit(f"cannot write {chosen.output}: {cause}")


if __name__ == "__main__":
    main()
