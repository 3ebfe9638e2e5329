"""How recall trades against false positives on patches, as figures and as ROC and DET plots."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from millsight.detector.boxes import Scores

QUOTED_FALSE_RATE = 0.001
PUBLISHED_RECALL = 0.954


@dataclass(frozen=True)
class Curve:
    """One point for each threshold, from the strictest."""

    false_rates: NDArray[np.float64]
    recalls: NDArray[np.float64]
    positives: int
    negatives: int

    @classmethod
    def of(cls, scores: Scores, is_end: NDArray[np.bool_]) -> Self:
        from sklearn.metrics import roc_curve

        false_rates, recalls, _ = roc_curve(is_end, scores, drop_intermediate=False)
        return cls(false_rates, recalls, int(is_end.sum()), int((~is_end).sum()))

    @property
    def area(self) -> float:
        return float(np.trapezoid(self.recalls, self.false_rates))

    @property
    def quoted_recall(self) -> float:
        """At the best threshold that keeps within the quoted rate; nothing is interpolated."""
        return float(self.recalls[self.false_rates <= QUOTED_FALSE_RATE].max())

    def figures(self) -> dict[str, float]:
        return {
            "positives": self.positives,
            "negatives": self.negatives,
            "roc_area": round(self.area, 5),
            "recall_at_fpr_0.001": round(self.quoted_recall, 4),
        }


def plot_curves(curves: Mapping[str, Curve], title: str, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 4.6), layout="constrained")
    figure.suptitle(title)
    roc, det = figure.subplots(1, 2)
    for name, curve in curves.items():
        roc.plot(curve.false_rates, curve.recalls, label=f"{name} (area {curve.area:.4f})")
        det.plot(curve.false_rates, 1 - curve.recalls)
    roc.plot(QUOTED_FALSE_RATE, PUBLISHED_RECALL, "k*", label="published, HOG64-9")
    det.plot(QUOTED_FALSE_RATE, 1 - PUBLISHED_RECALL, "k*")
    lowest = min(np.interp(0.01, curve.false_rates, curve.recalls) for curve in curves.values())
    roc.set(title="ROC", ylabel="Recall", xlim=(-0.002, 0.1), ylim=(min(lowest, 0.9), 1.002))
    det.set(title="DET", ylabel="Miss rate", xscale="log", yscale="log")
    det.set(xlim=(1e-4, 1), ylim=(1e-4, 1))
    for axes in (roc, det):
        axes.set_xlabel("False-positive rate")
        axes.grid(alpha=0.3)
    roc.legend(loc="lower right")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)
