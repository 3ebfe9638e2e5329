"""Why a figure may be wrong. A load with a doubt needs review; a note needs no action."""

from enum import StrEnum

from millsight.events.base import Record


class DoubtCode(StrEnum):
    CUT_OFF = "cut_off"
    ENDS_UNEXPLAINED = "ends_unexplained"
    ASLANT = "aslant"
    STACK_BEHIND = "stack_behind"
    NO_SECOND_LOOK = "no_second_look"
    UNJOINED = "unjoined"
    STACKS_MISSING = "stacks_missing"
    LEFT_OPEN = "left_open"
    FRAMES_MISSING = "frames_missing"
    BELT_NOT_FOLLOWED = "belt_not_followed"
    SCALE_CHANGED = "scale_changed"
    IMPLAUSIBLE_SIZE = "implausible_size"
    VIEWS_DIFFER = "views_differ"
    OUTSIDE_RULE = "outside_rule"
    MANIFEST_UNCLEAR = "manifest_unclear"
    CORRECTION_LOST = "correction_lost"
    READ_BEFORE = "read_before"


class Doubt(Record):
    code: str
    """One of the manual's codes. Later releases may add more."""
    message: str
    """For a scaler: what is wrong, where, and what to do."""
    box: tuple[float, float, float, float] | None = None
    """The place in the picture, if it has one: left, top, right and bottom, in pixels."""
