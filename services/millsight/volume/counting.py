"""The logs of one face, each counted once however often it is delivered."""

from bisect import bisect_right

from pydantic import BaseModel

from millsight.events.logs import FaceEnd, Log, VolumeBasis
from millsight.scaling.tally import Tally

_NO_END = 2**53


class Count(BaseModel):
    tally: Tally = Tally()
    awaited: list[tuple[int, int]] = [(1, _NO_END)]
    """The first and last of each run of log numbers that have not come."""
    basis: VolumeBasis | None = None
    species_models: list[str] = []

    def add(self, log: Log) -> bool:
        """False for a log that is here already."""
        index = bisect_right(self.awaited, (log.number, _NO_END)) - 1
        if index < 0 or log.number > self.awaited[index][1]:
            return False
        first, last = self.awaited[index]
        rest = ((first, log.number - 1), (log.number + 1, last))
        self.awaited[index : index + 1] = [run for run in rest if run[0] <= run[1]]
        self.tally.add(
            log.id,
            log.diameter_mm,
            log.under_bark,
            log.cut_by_edge,
            log.species,
            log.species_confidence,
        )
        self.basis = log.volume_basis or self.basis
        if log.species_model and log.species_model not in self.species_models:
            self.species_models.append(log.species_model)
        return True


class FaceRecord(BaseModel):
    count: Count = Count()
    end: FaceEnd | None = None
    recount: Count | None = None
    """The logs that came again after the end. They may differ: a calibration was put right."""

    def add(self, log: Log) -> bool:
        """Whether a face that had ended is changed by this log, which was lost and is back."""
        if self.end is None:
            self.count.add(log)
            return False
        # The first log again starts a new pass, whatever a broken-off one left behind.
        if self.recount is None or log.number == 1:
            self.recount = Count()
        self.recount.add(log)
        return log.number <= self.end.log_count and self.count.add(log)

    def close(self, end: FaceEnd) -> None:
        """A repeated face replaces the first only when all of it came again."""
        recount, self.recount = self.recount or Count(), None
        if self.end is None:
            self.end = end
        elif recount.tally.log_count == end.log_count:
            self.count, self.end = recount, end
