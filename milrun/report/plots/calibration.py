"""Whether stated probabilities come true as often as they say."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from milrun.core.arrays import Floats, Ints
from milrun.evaluation.intervals import wilson_interval
from milrun.report.plots.style import COLOURS, GUIDE, label, legend_below, panels


def calibration_plot(
    probabilities: Sequence[float] | Floats,
    frequencies: Sequence[float] | Floats,
    counts: Sequence[int] | Ints,
    title: str = "",
) -> Figure:
    """From an entry for each bin: its mean stated probability, its share of positives, and its bags."""
    figure, (panel,) = panels(1, 4.3, 4.7)
    bounds = [wilson_interval(float(share), int(n)) for share, n in zip(frequencies, counts, strict=True)]
    reach = np.abs(np.reshape(bounds, (-1, 2)).T - np.asarray(frequencies))
    panel.plot([0, 1], [0, 1], label="perfect calibration", **GUIDE)
    panel.errorbar(
        probabilities, frequencies, reach, fmt="o-", color=COLOURS[0], markersize=5, linewidth=1.2,
        elinewidth=0.8, capsize=2, label=f"{int(np.sum(counts)):,} bags in bins, with 95% intervals",
    )  # fmt: skip
    panel.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    label(panel, title, "stated probability", "share that were positive")
    legend_below(panel)
    return figure
