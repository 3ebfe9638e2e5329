"""From a box to a sub-pixel contour and an ellipse, under the bark where it shows."""

from millsight.detector.outlines.fitting import fit_outlines

__all__ = ["fit_outlines"]
