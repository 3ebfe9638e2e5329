"""The sort plan and the PLC link."""

from typing import Annotated, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    StringConstraints,
    model_validator,
)

from millsight.config.section import Section

Bin = Annotated[int, Field(ge=0, le=32767)]
"""Fits a PLC's signed 16-bit integer."""
Share = Annotated[float, Field(ge=0, le=1)]
Names = Annotated[
    list[Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]],
    Field(min_length=1),
    BeforeValidator(lambda names: [names] if isinstance(names, str) else names),
]
"""One name, or a list of them."""


class SortRule(Section):
    """A `[[sorting.rules]]` table. Each range holds its minimum but not its maximum."""

    bin: Bin
    name: str | None = None
    """Shown in a decision's reason."""
    min_diameter_mm: NonNegativeFloat | None = None
    max_diameter_mm: PositiveFloat | None = None
    diameter: Literal["equal_area", "least", "greatest"] = "equal_area"
    species: Names | None = None
    """Species, or groups from `[species_groups]`."""
    min_confidence: Share | None = None
    """Of the species."""
    min_ovality: Share | None = None
    max_ovality: Annotated[Share, Field(gt=0)] | None = None
    """Ovality is the greatest diameter less the least, as a share of the greatest."""
    camera: Names | None = None

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        for name, least, most in (
            ("diameter_mm", self.min_diameter_mm, self.max_diameter_mm),
            ("ovality", self.min_ovality, self.max_ovality),
        ):
            if least is not None and most is not None and least >= most:
                raise ValueError(f"min_{name} must be less than max_{name}")
        return self


class PhotoEyeSettings(Section):
    """The `[sorting.plc.photo_eye]` table. With it, decisions only answer the PLC's triggers."""

    delay_ms: float = 0
    """From a log's crossing of the decision line to its trigger; negative if the eye is first."""
    window_ms: PositiveFloat = 100
    """How far from that moment, either way, a trigger still means that log."""

    @property
    def wait_ms(self) -> float:
        """After a crossing, every log and trigger that could be confused with it has come."""
        return max(self.delay_ms, 0) + 2 * self.window_ms


class PlcSettings(Section):
    """The `[sorting.plc]` table. Even an empty one turns the Modbus server on."""

    host: str = Field(default="127.0.0.1", min_length=1)
    port: int = Field(default=5020, ge=0, le=65535)
    cameras: Annotated[Names, Field(max_length=247)] | None = None
    """The camera of each sorting line, which answers as unit 1, 2, 3..."""
    species_codes: dict[str, Annotated[int, Field(ge=1, le=32766)]] = {}
    photo_eye: PhotoEyeSettings | None = None


class SortingSettings(Section):
    """The `[sorting]` table."""

    default_bin: Bin = 0
    deadline_ms: PositiveFloat = 500
    max_clock_skew_ms: PositiveFloat = 50
    """A camera's clock that is further ahead is reported."""
    rules: list[SortRule] = Field(default=[], max_length=1000)
    plc: PlcSettings | None = None

    @model_validator(mode="after")
    def _leave_time_to_answer(self) -> Self:
        eye = self.plc and self.plc.photo_eye
        if eye and self.deadline_ms <= (needed_ms := eye.wait_ms + eye.window_ms):
            raise ValueError(
                f"deadline_ms must be over {needed_ms:g} for this photo-eye "
                "(its delay and three windows), or its answers would expire unseen"
            )
        return self
