"""Finds a face again among many thousands.

Each stored face has a few *anchors*: its largest whole ends, as binary codes. A search compares
its own largest ends with every anchor by Hamming distance. Pairs that are alike and agree on one
scale and shift vote for their face, and the faces with most votes are checked by registration.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from millsight.vision.kernels import inlined, kernel, subroutine
from millsight.vision.reidentification.assignment import Indices
from millsight.vision.reidentification.comparison import Comparison, Wood, compare_grain
from millsight.vision.reidentification.descriptors import PATTERN, Float32Array
from millsight.vision.reidentification.geometry import CUT, DIAMETER, X, Y
from millsight.vision.reidentification.signature import Signature

# Fitted on forest-piles/train, among 20,000 faces.
LEAST_ENDS = 8
ENTRY_ENDS = 56
ANCHORS = 32
QUERY_ENDS = (48, 12, 12, 12)
"""At each quarter turn. Turned pictures are rare, and mostly copies, whose grain is plain."""
ALIKE_BITS = 72
"""Of 192. Unrelated ends differ in 96, give or take 9."""
SEED_BITS = 64
"""A face is worth trying only from a pair as alike as this."""
VOTE_BITS = 10
"""What a pair weighs just for being in its place."""
SLACK = 0.2
"""As a share of its distance from the seed, how far perspective may move a pair."""
CHECKED_FACES = 12
LEAST_EVIDENCE = 30.0
"""More than `compare` asks, since chance has thousands of tries."""

_WORDS = PATTERN // 64
_ROW = np.dtype("<u2")


def index_entry(signature: Signature) -> bytes:
    """What must be saved of a face: its count, and its largest ends with their rows."""
    if len(signature) < LEAST_ENDS:
        return b""
    rows = _largest_first(signature)[:ENTRY_ENDS]
    numbers = np.array([len(signature), *rows], _ROW)
    return numbers.tobytes() + signature.select(rows).to_bytes()


class StackIndex:
    """Held in memory, at 1.2 kB a face beside its entry. The caller saves the entries."""

    def __init__(self) -> None:
        self._keys: list[str] = []
        self._entries: list[bytes] = []
        self._slots: dict[str, int] = {}
        self._codes = np.zeros((0, _WORDS, ANCHORS), np.uint64)
        self._spots = np.zeros((0, ANCHORS, 3), np.float32)
        """A diameter of 0 is an empty place."""

    def __len__(self) -> int:
        return len(self._keys)

    def __contains__(self, key: str) -> bool:
        return key in self._slots

    def add(self, key: str, entry: bytes) -> None:
        """Replaces what the key had. An empty entry adds nothing."""
        self.remove(key)
        if not entry:
            return
        codes, spots = _anchors(_read(entry)[2], ANCHORS)
        slot = len(self)
        if slot == len(self._codes):
            more = slot // 4 + 16
            self._codes = np.pad(self._codes, ((0, more), (0, 0), (0, 0)))
            self._spots = np.pad(self._spots, ((0, more), (0, 0), (0, 0)))
        self._codes[slot] = self._spots[slot] = 0
        self._codes[slot, :, : len(codes)], self._spots[slot, : len(spots)] = codes.T, spots
        self._slots[key] = slot
        self._keys.append(key)
        self._entries.append(entry)

    def remove(self, key: str) -> None:
        slot = self._slots.pop(key, None)
        if slot is None:
            return
        last_key, last_entry = self._keys.pop(), self._entries.pop()
        if last_key != key:
            self._keys[slot], self._entries[slot], self._slots[last_key] = (
                last_key,
                last_entry,
                slot,
            )
            self._codes[slot], self._spots[slot] = self._codes[len(self)], self._spots[len(self)]

    def find(
        self, signature: Signature, skip: Callable[[str], bool] = lambda _: False
    ) -> list[tuple[str, Comparison]]:
        """The faces that are surely the same wood, the best first.

        An entry is a sample of its face, so the pairs are a sample too, and the shares estimates.
        """
        if len(signature) < LEAST_ENDS or not self._keys:
            return []
        found = []
        for slot, quarter_turns in self._candidates(signature, skip):
            end_count, rows, stored = _read(self._entries[slot])
            sample = compare_grain(signature, stored, quarter_turns)
            if sample.wood is Wood.SAME and sample.evidence >= LEAST_EVIDENCE:
                whole = replace(
                    sample,
                    pairs=np.column_stack([sample.pairs[:, 0], rows[sample.pairs[:, 1]]]),
                    share_of_one=min(sample.share_of_other * end_count / len(signature), 1),
                    beyond_one=rows[:0],
                    beyond_other=rows[:0],
                )
                found.append((self._keys[slot], whole))
        return sorted(found, key=lambda match: (-match[1].evidence, match[0]))

    def _candidates(
        self, signature: Signature, skip: Callable[[str], bool]
    ) -> list[tuple[int, int]]:
        """Slots, each with its best turn."""
        largest = signature.select(_largest_first(signature)[:ENTRY_ENDS])
        stored = self._codes[: len(self)], self._spots[: len(self)]
        votes = np.array(
            [
                _votes(*_anchors(largest.turned(turns), count), *stored)
                for turns, count in enumerate(QUERY_ENDS)
            ]
        )
        best = votes.max(axis=0)
        chosen: list[int] = []
        for slot in np.argsort(-best).tolist():
            if not best[slot] or (len(chosen) >= CHECKED_FACES and best[slot] < best[chosen[-1]]):
                break
            if not skip(self._keys[slot]):
                chosen.append(slot)
        # Ties go by key, so that the order in which faces were added changes nothing.
        chosen.sort(key=lambda slot: (-best[slot], self._keys[slot]))
        return [(slot, int(votes[:, slot].argmax())) for slot in chosen[:CHECKED_FACES]]


def warm_up() -> None:
    """Compile the search now. At the second truck, compiling would hold up a conveyor's logs."""
    face = Signature(np.ones((LEAST_ENDS, 4), "f4"), np.zeros((LEAST_ENDS, PATTERN), "f4"))
    index = StackIndex()
    index.add("", index_entry(face))
    index.find(face)


def _largest_first(signature: Signature) -> Indices:
    """Large ends are found in every picture, and have the most grain. Cut ones come last."""
    return np.lexsort((-signature.spots[:, DIAMETER], signature.spots[:, CUT]))


def _read(entry: bytes) -> tuple[int, Indices, Signature]:
    end_count = int(np.frombuffer(entry, _ROW, 1)[0])
    numbers = np.frombuffer(entry, _ROW, 1 + min(end_count, ENTRY_ENDS))
    return end_count, numbers[1:].astype(np.int64), Signature.from_bytes(entry[numbers.nbytes :])


def _anchors(face: Signature, count: int) -> tuple[NDArray[np.uint64], Float32Array]:
    """Less the face's mean pattern, which is its light and tells no end from another."""
    patterns = face.descriptors[:, :PATTERN]
    bits = np.packbits(patterns[:count] > patterns.mean(axis=0), axis=1)
    return bits.view(np.uint64), np.ascontiguousarray(face.spots[:count, :CUT])


@inlined
def _bit_count(word: np.uint64) -> np.uint64:
    """The compiler knows this idiom, and makes one instruction of it."""
    pairs, nibbles = np.uint64(0x5555555555555555), np.uint64(0x3333333333333333)
    word = word - ((word >> np.uint64(1)) & pairs)
    word = (word & nibbles) + ((word >> np.uint64(2)) & nibbles)
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return (word * np.uint64(0x0101010101010101)) >> np.uint64(56)


@kernel
def _votes(
    codes: NDArray[np.uint64],
    spots: Float32Array,
    stored_codes: NDArray[np.uint64],
    stored_spots: Float32Array,
) -> Float32Array:
    """For each face, the weight of its best set of like pairs that agree on scale and shift."""
    votes = np.zeros(len(stored_codes), np.float32)
    nearest, pairs = np.empty(ANCHORS, np.uint64), np.empty((ANCHORS, 3), np.int64)
    for face in range(len(stored_codes)):
        _find_nearest(codes, stored_codes[face], nearest)
        count = 0
        for anchor in range(len(nearest)):
            distance, end = np.int64(nearest[anchor]) >> 8, np.int64(nearest[anchor]) & 255
            if distance < ALIKE_BITS and stored_spots[face, anchor, DIAMETER]:
                pairs[count, 0], pairs[count, 1], pairs[count, 2] = end, anchor, distance
                count += 1
        votes[face] = _best_agreement(pairs[:count], spots, stored_spots[face])
    return votes


@subroutine
def _find_nearest(
    codes: NDArray[np.uint64], anchors: NDArray[np.uint64], nearest: NDArray[np.uint64]
) -> None:
    """For each anchor, the distance and the end in one number, so that the loop has no branch."""
    for anchor in range(ANCHORS):
        nearest[anchor] = PATTERN << 8
    for end in range(len(codes)):
        one, two, three = codes[end, 0], codes[end, 1], codes[end, 2]
        for anchor in range(ANCHORS):
            bits = _bit_count(one ^ anchors[0, anchor]) + _bit_count(two ^ anchors[1, anchor])
            bits += _bit_count(three ^ anchors[2, anchor])
            nearest[anchor] = min(nearest[anchor], (bits << np.uint64(8)) | np.uint64(end))


@subroutine
def _best_agreement(pairs: Indices, spots: Float32Array, anchors: Float32Array) -> float:
    """Each pair of (end, anchor, distance) is tried as the seed that the others must agree with."""
    best = 0.0
    for seed in range(len(pairs)):
        if pairs[seed, 2] >= SEED_BITS:
            continue
        here, there = spots[pairs[seed, 0]], anchors[pairs[seed, 1]]
        scale, total = there[DIAMETER] / here[DIAMETER], 0.0
        for pair in range(len(pairs)):
            end, anchor = spots[pairs[pair, 0]], anchors[pairs[pair, 1]]
            across, down = anchor[X] - there[X], anchor[Y] - there[Y]
            miss = (across - scale * (end[X] - here[X])) ** 2
            miss += (down - scale * (end[Y] - here[Y])) ** 2
            if miss < SLACK**2 * (across**2 + down**2) + (there[DIAMETER] / 2) ** 2:
                total += ALIKE_BITS + VOTE_BITS - pairs[pair, 2]
        best = max(best, total)
    return best
