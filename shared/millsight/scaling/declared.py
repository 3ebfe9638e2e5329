"""What a manifest says that bears on volume."""

from typing import Self

from pydantic import BaseModel

from millsight.events.base import CameraKind
from millsight.events.manifests import Manifest


class Declared(BaseModel):
    stacks: int | None = None
    log_lengths_m: list[float] = []

    @classmethod
    def of(cls, manifest: Manifest) -> Self:
        lengths_m = manifest.log_lengths_m
        stacks = manifest.stacks or (len(lengths_m) if len(lengths_m) > 1 else None)
        return cls(stacks=stacks, log_lengths_m=lengths_m)

    def length_m(self, kind: CameraKind, stack: int) -> float | None:
        if len(set(self.log_lengths_m)) == 1:
            return self.log_lengths_m[0]
        # On a conveyor nothing tells which stack a log came from.
        if kind == "truck" and 1 <= stack <= len(self.log_lengths_m):
            return self.log_lengths_m[stack - 1]
        return None
