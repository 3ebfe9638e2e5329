"""The wood signature of a stack's face: the place, size and grain of each end, in 75 bytes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from millsight.errors import InputError
from millsight.vision.log_ends import LogEnds
from millsight.vision.pictures import Picture
from millsight.vision.reidentification.descriptors import (
    GRAIN,
    PATTERN,
    Float32Array,
    cell_order,
    descriptors_of,
)
from millsight.vision.reidentification.geometry import CUT, DIAMETER, X, Y, centres_of, spots_of

MOST_ENDS = 4000
"""The signature of a larger face would not fit in a message of a broker's usual size."""

_VERSION = b"\x01"
"""Signatures are stored, so a change to them or to the descriptors needs a new version."""
_CELLS_A_BYTE = 3
_END = np.dtype(
    [("centre", "<f4", 2), ("diameter", "<f2"), ("cut", "u1"), ("cells", "u1", PATTERN // 3)]
)
_CELL_SPREADS = np.where(np.arange(PATTERN) < GRAIN, GRAIN, PATTERN - GRAIN) ** -0.5
# The Lloyd-Max quantiser of five levels. It loses 8% of each correlation, which the levels restore.
_THRESHOLDS = np.array([-1.244, -0.382, 0.382, 1.244])
_LEVELS = np.array([-1.724, -0.765, 0, 0.765, 1.724]) / 0.92
_DIGITS = (len(_LEVELS),) * _CELLS_A_BYTE
_LEVELS_OF_BYTE = _LEVELS[np.indices(_DIGITS).reshape(_CELLS_A_BYTE, -1).T]


@dataclass(frozen=True, eq=False)
class Signature:
    spots: Float32Array
    """(n, 4): x, y and diameter in pixels, and 1 if the picture's edge cuts the end."""
    descriptors: Float32Array
    """(n, PATTERN). Further columns are ignored."""

    @classmethod
    def of(cls, picture: Picture, ends: LogEnds) -> Self:
        return cls(spots_of(ends), descriptors_of(picture, np.ascontiguousarray(ends.ellipses)))

    def __len__(self) -> int:
        return len(self.spots)

    def select(self, rows: ArrayLike) -> Self:
        return type(self)(self.spots[np.asarray(rows)], self.descriptors[np.asarray(rows)])

    def turned(self, quarter_turns: int, *, mirrored: bool = False) -> Self:
        """As if the picture were mirrored, and then turned clockwise about its origin."""
        spots, centres = self.spots.copy(), centres_of(self.spots)
        centres = (-centres.conj() if mirrored else centres) * 1j**quarter_turns
        spots[:, X], spots[:, Y] = centres.real, centres.imag
        cells = cell_order(quarter_turns, mirrored=mirrored)
        return type(self)(spots, self.descriptors.take(cells, axis=1))

    def to_bytes(self) -> bytes:
        ends = np.zeros(len(self), _END)
        ends["centre"] = self.spots[:, :DIAMETER]
        ends["diameter"], ends["cut"] = self.spots[:, DIAMETER], self.spots[:, CUT]
        levels = np.searchsorted(_THRESHOLDS, self.descriptors[:, :PATTERN] / _CELL_SPREADS)
        digits = [levels[:, digit::_CELLS_A_BYTE] for digit in range(_CELLS_A_BYTE)]
        ends["cells"] = np.ravel_multi_index(digits, _DIGITS)
        return _VERSION + ends.tobytes()

    @classmethod
    def from_bytes(cls, packed: bytes) -> Self:
        count, rest = divmod(len(packed) - len(_VERSION), _END.itemsize)
        if not packed.startswith(_VERSION) or rest or count > MOST_ENDS:
            raise InputError("the face's signature is damaged, or from a later release")
        ends = np.frombuffer(packed, _END, offset=len(_VERSION))
        spots = np.column_stack([ends["centre"], ends["diameter"], ends["cut"]]).astype(np.float32)
        is_sound = np.isfinite(spots).all() and (spots[:, DIAMETER] > 0).all()
        if not is_sound or (ends["cells"] >= len(_LEVELS_OF_BYTE)).any():
            raise InputError("the face's signature is damaged")
        cells = _LEVELS_OF_BYTE[ends["cells"]].reshape(count, PATTERN) * _CELL_SPREADS
        return cls(spots, cells.astype(np.float32))
