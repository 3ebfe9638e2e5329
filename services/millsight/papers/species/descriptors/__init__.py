"""The paper's descriptors by name."""

from functools import partial

from millsight.papers.species.descriptors import colour, edges, fractals, gabor, glcm, lpq, patterns
from millsight.species.descriptors import Descriptor

PAPER = {
    "rgb": Descriptor(81, colour.rgb_moments),
    "lab": Descriptor(81, colour.lab_moments),
    "mixed-colour": Descriptor(18, colour.mixed_moments),
    "glcm": Descriptor(28, glcm.co_occurrence),
    "gabor": Descriptor(120, gabor.gabor_moments),
    "lbp-8-1": Descriptor(59, lambda tiles: tiles.shared(patterns.lbp, 8, 1)),
    "lbp-8-2": Descriptor(59, partial(patterns.lbp, points=8, radius=2)),
    "lbp-16-2": Descriptor(243, partial(patterns.lbp, points=16, radius=2)),
    "lbp-hf": Descriptor(38, patterns.lbp_fourier),
    "fractals": Descriptor(24, fractals.fractals),
    "edges": Descriptor(37, edges.edge_histogram),
    "lpq": Descriptor(256, lpq.phase_histogram),
    "clbp-8-1": Descriptor(200, partial(patterns.clbp, points=8, radius=1)),
    "clbp-16-3": Descriptor(648, partial(patterns.clbp, points=16, radius=3)),
    "clbp-24-5": Descriptor(1352, partial(patterns.clbp, points=24, radius=5)),
}

PAPER_SET_OF_FOUR = ("clbp-16-3", "clbp-24-5", "rgb", "lbp-8-2")
