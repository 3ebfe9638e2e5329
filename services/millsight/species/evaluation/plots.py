"""The confusion matrix, and whether probabilities mean what they say."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from millsight.species.evaluation.scoring import Outcome

_EDGES = np.array([0.2, 0.4, 0.6, 0.8, 0.9, 0.97])


def draw_plots(outcomes: Mapping[str, Sequence[Outcome]], folder: Path) -> list[Path]:
    """A confusion matrix for each method, and one plot of their calibration."""
    figures = {
        f"confusion-{method.replace(' ', '-')}.png": _confusion(method, found)
        for method, found in outcomes.items()
    }
    figures["calibration.png"] = _calibration(outcomes)
    folder.mkdir(parents=True, exist_ok=True)
    for name, figure in figures.items():
        figure.savefig(folder / name, dpi=110)
    return [folder / name for name in figures]


def _confusion(method: str, outcomes: Sequence[Outcome]) -> Figure:
    names = sorted({name for outcome in outcomes for name in (outcome.truth, outcome.first)})
    counts = np.zeros((len(names), len(names) + 1), int)
    for outcome in outcomes:
        counts[
            names.index(outcome.truth), -1 if outcome.rejection else names.index(outcome.first)
        ] += 1
    side = min(4 + 0.28 * len(names), 40)
    figure = Figure((side, side), layout="constrained")
    axes = figure.add_subplot(title=f"Confusion: {method}", xlabel="Answer", ylabel="True species")
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    # A dollar sign in a folder's name is not mathematics.
    axes.set_xticks(range(len(names) + 1), [*names, "unknown"], rotation=90, parse_math=False)
    axes.set_yticks(range(len(names)), names, parse_math=False)
    for row, column in np.argwhere(counts):
        colour = "white" if shares[row, column] > 0.5 else "black"
        axes.text(column, row, counts[row, column], ha="center", va="center", color=colour, size=8)
    return figure


def _calibration(outcomes: Mapping[str, Sequence[Outcome]]) -> Figure:
    figure = Figure((6, 6), layout="constrained")
    axes = figure.add_subplot(
        title="Calibration (a larger dot holds more pictures)",
        xlabel="Probability of the first candidate",
        ylabel="Share right",
    )
    axes.plot([0, 1], [0, 1], "--", color="grey", label="calibrated")
    for method, found in outcomes.items():
        said = np.array([outcome.probability for outcome in found if outcome.taught])
        right = np.array([outcome.first == outcome.truth for outcome in found if outcome.taught])
        bins = np.digitize(said, _EDGES)
        members = [bins == number for number in np.unique(bins)]
        x, y = ([values[rows].mean() for rows in members] for values in (said, right))
        [line] = axes.plot(x, y, label=method)
        axes.scatter(x, y, [10 + 300 * rows.mean() for rows in members], color=line.get_color())
    axes.legend(loc="lower right")
    return figure
