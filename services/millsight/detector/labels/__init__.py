"""Labelled pictures, in the formats and folder layouts that labelling tools export."""

from millsight.detector.labels.folders import read_labels
from millsight.detector.labels.labelled import LabelledPicture

__all__ = ["LabelledPicture", "read_labels"]
