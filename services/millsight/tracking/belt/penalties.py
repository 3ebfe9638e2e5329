"""The ramp by which a measure becomes points against an end."""

from typing import NamedTuple

from millsight.vision.kernels import subroutine


class Penalty(NamedTuple):
    """Nothing at `starts`, rising evenly to `points` at `full`."""

    starts: float
    full: float
    points: float


@subroutine
def cost_of(penalty: Penalty, value: float) -> float:
    share = (value - penalty.starts) / (penalty.full - penalty.starts)
    return penalty.points * min(max(share, 0.0), 1.0)
