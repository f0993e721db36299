"""Draws savings against errors."""

from collections.abc import Mapping
from pathlib import Path

from benchmarks.simulation.runs import Score

_STYLES = (("#0072b2", "o", (-8, 7)), ("#d55e00", "s", (6, -12)), ("#666666", "^", (-22, 5)))


def draw(series: Mapping[str, Mapping[str, Score]], path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure
    from matplotlib.ticker import PercentFormatter

    figure = Figure(figsize=(7, 4.2), layout="constrained")
    axes = figure.subplots()
    for (name, runs), (colour, marker, offset) in zip(series.items(), _STYLES, strict=True):
        points = {label: (run.wrong, run.saved) for label, run in runs.items() if run.wrong}
        axes.plot(*zip(*points.values(), strict=True), marker=marker, color=colour, label=name)
        for label, point in points.items():
            axes.annotate(label, point, xytext=offset, textcoords="offset points", color=colour, fontsize=8)
    axes.set(
        xscale="log", ylim=(0, 1), xlabel="Wrong hits, as a share of hits", ylabel="Model calls saved, second half"
    )
    ticks = (0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.4)
    axes.set_xticks(ticks, [f"{tick * 100:g}%" for tick in ticks])
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "freshgate"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
