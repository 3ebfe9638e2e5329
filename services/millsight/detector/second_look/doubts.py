"""When a picture's count should not be trusted, and how far off a trusted one may be."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from millsight.detector.boxes import Boxes, Scores, boxes_around, centres, sizes
from millsight.detector.search_area import SearchArea
from millsight.detector.second_look.face_map import FaceMap
from millsight.detector.suppression import meeting_pairs
from millsight.events.doubts import Doubt, DoubtCode
from millsight.vision.log_ends import LogEnds, cut_off_doubt, extent_of


@dataclass(frozen=True)
class DoubtLimits:
    """Set with held-out training scenes and the test photographs in view; see docs/results.md."""

    unsure_share: float = 0.06
    """Of the count: the ends that the scores expect to be missed or false."""
    unsure_ends: float = 1.2
    uncovered_share: float = 0.04
    """Of the ends' area: cut faces that no end covers."""
    uncovered_ends: float = 0.8
    lone_wood_share: float = 0.004
    """Of the picture, where no end was found at all."""
    steepest_deg: float = 46
    behind_size_share: float = 0.45
    """Of the usual diameter: the size of the ends in a stack that stands farther off."""
    behind_ends: int = 6
    unforeseen_share: float = 0.045
    """Of the ends' area: mistakes that no score gives away."""
    overconfidence: float = 1.8
    """How many times the error that the scores foresee is found against people's labels."""


LIMITS = DoubtLimits()
_RIM = 1.2
"""Of an end's box: wood this near to an end is its rim, and no other log."""


@dataclass(frozen=True)
class CountEvidence:
    ends: LogEnds
    rejected: Boxes
    """Might have been ends, and are not covered by one."""
    rejected_scores: Scores
    uncovered: Boxes
    """Around each patch of cut face that no end covers."""
    uncovered_px2: float
    area: SearchArea

    @property
    def ends_px2(self) -> float:
        return float(np.sum(self.ends.diameters_px**2)) * math.pi / 4

    def doubts(self) -> tuple[Doubt, ...]:
        cut = cut_off_doubt(self.ends.boxes[self.ends.cut_by_edge], len(self.ends))
        found = self._unexplained(), self._aslant(), self._stack_behind(), cut
        return tuple(doubt for doubt in found if doubt)

    def tolerance(self) -> float:
        """Each unsure end is a coin weighted by its score, and worth its area."""
        if not len(self.ends):
            return 0.0
        wrong = np.r_[1 - self.ends.scores, self.rejected_scores]
        shares = (
            np.r_[self.ends.diameters_px, sizes(self.rejected)] ** 2 * math.pi / 4 / self.ends_px2
        )
        drift = abs(wrong @ np.r_[-shares[: len(self.ends)], shares[len(self.ends) :]])
        spread = math.sqrt((wrong * (1 - wrong)) @ shares**2)
        foreseen = LIMITS.overconfidence * (drift + 2 * spread)
        return round(min(math.hypot(LIMITS.unforeseen_share, foreseen), 1), 3)

    def _unexplained(self) -> Doubt | None:
        count = len(self.ends)
        if count:
            least_px2 = self.ends_px2 * max(LIMITS.uncovered_share, LIMITS.uncovered_ends / count)
        else:
            least_px2 = LIMITS.lone_wood_share * math.prod(self.area.region[2:])
        if self.uncovered_px2 > least_px2:
            message = (
                "Some cut faces are not counted. Add them by hand, or take a nearer, squarer photo."
            )
            return Doubt(
                code=DoubtCode.ENDS_UNEXPLAINED, message=message, box=extent_of(self.uncovered)
            )
        unsure = float(np.sum(1 - self.ends.scores) + np.sum(self.rejected_scores))
        if unsure > max(LIMITS.unsure_ends, LIMITS.unsure_share * count):
            places = np.concatenate([self.rejected, self.ends.boxes[self.ends.scores < 0.9]])
            message = "Several ends are hard to make out, and may be missed or false. Check them."
            return Doubt(
                code=DoubtCode.ENDS_UNEXPLAINED,
                message=message,
                box=extent_of(places) if len(places) else None,
            )
        return None

    def _aslant(self) -> Doubt | None:
        whole = self.ends.select(~self.ends.cut_by_edge)
        slant_deg = whole.slant_deg
        if slant_deg is None or slant_deg < LIMITS.steepest_deg:
            return None
        message = (
            f"The ends are seen about {round(slant_deg / 5) * 5} degrees from square, so some hide "
            "others. Take the photo from in front of them."
        )
        return Doubt(code=DoubtCode.ASLANT, message=message, box=extent_of(whole.boxes))

    def _stack_behind(self) -> Doubt | None:
        """Thin logs lie among thick ones. Small ends with only small neighbours are far off."""
        boxes, diameters = self.ends.boxes, self.ends.diameters_px
        if len(boxes) <= LIMITS.behind_ends:
            return None
        pairs = meeting_pairs(boxes_around(centres(boxes), 2 * boxes[:, 2:]))
        one, other = np.concatenate([pairs, pairs[:, ::-1]], dtype=np.intp).T
        nearby = (diameters + np.bincount(one, diameters[other], len(boxes))) / (
            1 + np.bincount(one, minlength=len(boxes))
        )
        behind = nearby < LIMITS.behind_size_share * (diameters @ diameters) / diameters.sum()
        if behind.sum() < LIMITS.behind_ends:
            return None
        message = (
            f"{behind.sum()} of the counted ends seem to stand farther off, and would be measured "
            "too small. Leave them out, or set a region."
        )
        return Doubt(code=DoubtCode.STACK_BEHIND, message=message, box=extent_of(boxes[behind]))


def gather_evidence(
    face_map: FaceMap, area: SearchArea, ends: LogEnds, rejected: Boxes, rejected_scores: Scores
) -> CountEvidence:
    faces, cell_px = face_map.faces()
    covered = np.zeros(faces.shape, np.uint8)
    for box in ends.boxes:
        middle = (box[:2] + box[2:] / 2 - area.corner) / cell_px - 0.5
        cv2.ellipse(
            covered, (middle.tolist(), (box[2:] * _RIM / cell_px + 1).tolist(), 0), 1, cv2.FILLED
        )
    columns, rows = (
        ((centres(rejected) - area.corner) / cell_px)
        .astype(int)
        .clip(0, np.array(faces.shape[::-1]) - 1)
        .T
    )
    free = covered[rows, columns] == 0

    wood = ((faces > 0.5) & (covered == 0)).astype(np.uint8)
    usual_cells = float(np.median(ends.diameters_px)) / cell_px if len(ends) else 0
    sliver = np.ones((max(round(0.2 * usual_cells), 2),) * 2, np.uint8)
    _, _, patches, _ = cv2.connectedComponentsWithStats(
        cv2.morphologyEx(wood, cv2.MORPH_OPEN, sliver)
    )
    boxes = (patches[1:, :4] * cell_px + (*area.corner, 0, 0)).astype(np.float32)
    asked = area.holds(boxes) & (sizes(boxes) > area.least_px / 2)
    uncovered_px2 = float(patches[1:, cv2.CC_STAT_AREA] @ asked) * cell_px**2
    return CountEvidence(
        ends, rejected[free], rejected_scores[free], boxes[asked], uncovered_px2, area
    )
