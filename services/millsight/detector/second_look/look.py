"""The second look at one picture, from the fast model's boxes to outlined ends and doubts."""

from dataclasses import dataclass, replace

import numpy as np

from millsight.detector.boxes import Boxes, Scores
from millsight.detector.outlines import fit_outlines
from millsight.detector.search_area import SearchArea
from millsight.detector.second_look.doubts import gather_evidence
from millsight.detector.second_look.face_map import FaceMap
from millsight.detector.second_look.fusion import FusionWeights, fuse
from millsight.detector.second_look.masks import correct_outlines
from millsight.detector.second_look.runtime import MAP_FILE, OUTLINE_FILE, load_network
from millsight.detector.suppression import suppress
from millsight.events.doubts import Doubt, DoubtCode
from millsight.vision.log_ends import LogEnds
from millsight.vision.pictures import Picture

_POSSIBLE = 0.15
_SAME_END_IOU = 0.5


@dataclass(frozen=True)
class SecondLook:
    weights: FusionWeights

    def review(
        self, picture: Picture, area: SearchArea, boxes: Boxes, scores: Scores, least_score: float
    ) -> LogEnds:
        """The boxes are all that the fast model found in the area, however unlikely."""
        try:
            map_network, outline_network = load_network(MAP_FILE), load_network(OUTLINE_FILE)
        except (OSError, ImportError) as error:
            kept = (scores >= least_score) & area.holds(boxes)
            message = f"The second look is missing ({error}). Check the count, and reinstall."
            doubt = Doubt(code=DoubtCode.NO_SECOND_LOOK, message=message)
            return replace(fit_outlines(picture, boxes[kept], scores[kept]), doubts=(doubt,))
        face_map = FaceMap.of(map_network, picture, area, boxes[scores >= 0.5])
        boxes, scores = fuse(
            face_map, boxes, scores, (picture.shape[1], picture.shape[0]), self.weights
        )
        asked = area.holds(boxes) & area.fits(boxes)
        kept = asked & (scores >= least_score)
        ends = fit_outlines(picture, boxes[kept], scores[kept])
        ends = correct_outlines(outline_network, picture, ends, boxes[kept])
        # A box on the heartwood, once outlined, may prove to be of the same end as another.
        ends = ends.select(np.sort(suppress(ends.boxes, ends.scores, _SAME_END_IOU)))
        rejected = asked & ~kept & (scores > _POSSIBLE)
        evidence = gather_evidence(face_map, area, ends, boxes[rejected], scores[rejected])
        return replace(ends, doubts=evidence.doubts(), count_tolerance=evidence.tolerance())
