"""The stacks that a camera has lately reported, by which the next ones are named and numbered.

A face is always reported whole. Where it is wood that was reported before, it takes that stack's
number, and its load's id too if the frames gave none. Later stages then combine the two faces.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

from millsight.tracking.faces import OpenFace
from millsight.tracking.saved import Saved, Store
from millsight.tracking.stack.logs import SavedLogs, signature_of
from millsight.tracking.stack.view import STRAY_LOGS
from millsight.vision.reidentification.comparison import Wood, compare
from millsight.vision.reidentification.geometry import CUT
from millsight.vision.reidentification.signature import MOST_ENDS, Signature

REMEMBERED_STACKS = 16
NAMED_LOAD_RESUMES = timedelta(hours=6)
UNNAMED_LOAD_RESUMES = timedelta(minutes=30)
"""Time enough to back in again. Any later, the same wood may be a second delivery."""
SAME_LOAD_SHARE = 0.5
"""Of the smaller face. Less may be the margin of a pile that stands beside both loads."""


@dataclass(frozen=True)
class _ReportedStack:
    load_id: str
    load_id_given: bool
    number: int
    seen_at: datetime
    signature: bytes | None

    def shared_with(self, signature: Signature) -> float:
        """The share of the smaller face that is the same logs."""
        if self.signature is None:
            return 0.0
        found = compare(signature, Signature.from_bytes(self.signature))
        is_same = found.wood in (Wood.SAME, Wood.MIRRORED)
        return max(found.share_of_one, found.share_of_other) if is_same else 0.0


class StackMemory(Saved):
    stacks: list[_ReportedStack] = []
    """The oldest first."""

    @classmethod
    def load(cls, store: Store, camera_id: str, open_load: OpenFace | None) -> Self:
        memory = store.get(memory_key(camera_id), cls) or cls()
        first_release_key = f"stacks/{camera_id}"
        if open_load and (numbers := store.get(first_release_key, _FirstReleaseNumbers)):
            memory.stacks += numbers.stacks_of(open_load)
            store.put(memory_key(camera_id), memory)
            store.delete(first_release_key)
        return memory

    def of_load(self, face: OpenFace) -> list[_ReportedStack]:
        return [
            stack
            for stack in self.stacks
            if stack.load_id == face.load_id
            and abs(face.started_at - stack.seen_at) <= NAMED_LOAD_RESUMES
        ]

    def load_with(self, face: OpenFace, signature: Signature) -> str | None:
        """The made-up id of the load in which this wood was just seen."""
        for stack in reversed(self.stacks):
            is_recent = abs(face.started_at - stack.seen_at) <= UNNAMED_LOAD_RESUMES
            may_resume = is_recent and not stack.load_id_given
            if may_resume and stack.shared_with(signature) >= SAME_LOAD_SHARE:
                return stack.load_id
        return None

    def repeats(
        self, load_id: str, face: OpenFace, signature: Signature, within: timedelta
    ) -> bool:
        """Whether this face shows no more than a stack that was just reported for that load."""
        comparisons = (
            compare(signature, Signature.from_bytes(stack.signature))
            for stack in self.stacks
            if stack.load_id == load_id and stack.signature
            if abs(face.started_at - stack.seen_at) <= within
        )
        return any(
            found.wood is Wood.SAME
            and found.share_of_one >= SAME_LOAD_SHARE
            and len(found.beyond_other) <= STRAY_LOGS
            for found in comparisons
        )

    def number_of(self, face: OpenFace, signature: Signature) -> int | None:
        """Of the stack of this face's load that shares most wood with it."""
        shares = [(stack.shared_with(signature), stack.number) for stack in self.of_load(face)]
        share, number = max(shares, default=(0.0, 0))
        return number if share else None

    def has_cut_face(self, face: OpenFace) -> bool:
        """Whether the edge of a picture cut a stack that this face may continue."""
        earlier = self.of_load(face) or self.stacks[-1:]
        signatures = (Signature.from_bytes(stack.signature) for stack in earlier if stack.signature)
        return any(signature.spots[:, CUT].any() for signature in signatures)

    def next_number(self, face: OpenFace) -> int:
        return 1 + max((stack.number for stack in self.of_load(face)), default=0)

    def add(self, face: OpenFace, signature: bytes | None) -> None:
        self.stacks.append(
            _ReportedStack(face.load_id, face.load_id_given, face.stack, face.ended_at, signature)
        )
        if len(self.stacks) > REMEMBERED_STACKS:
            # A truck that backs in again and again must not push out its load's highest number.
            highest = max(self.of_load(face), key=lambda stack: stack.number, default=None)
            del self.stacks[1 if self.stacks[0] is highest else 0]


def memory_key(camera_id: str) -> str:
    return f"reported/{camera_id}"


def packed(signature: Signature) -> bytes | None:
    return signature.to_bytes() if len(signature) <= MOST_ENDS else None


@dataclass(frozen=True)
class _FirstReleaseStack:
    number: int
    logs: SavedLogs


class _FirstReleaseNumbers(Saved):
    """What the first release remembered: the stacks of the open load alone."""

    highest: int
    reported: list[_FirstReleaseStack]

    def stacks_of(self, load: OpenFace) -> Iterator[_ReportedStack]:
        yield _ReportedStack(load.load_id, True, self.highest, load.ended_at, None)
        for stack in self.reported:
            signature = packed(signature_of(stack.logs, stack.logs["outline"]))
            yield _ReportedStack(load.load_id, True, stack.number, load.ended_at, signature)
