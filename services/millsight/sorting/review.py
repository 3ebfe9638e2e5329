"""What is probably a mistake in a sort plan that is valid."""

from collections.abc import Iterator, Sequence

from millsight.config.settings import Settings
from millsight.errors import UsageError
from millsight.events.species import species_key
from millsight.sorting.coverage import Coverage
from millsight.sorting.plan import Rule, SortPlan
from millsight.sorting.traits import DIAMETERS, OneOf, Trait

_MOST_GAPS_SHOWN = 10


def review_plan(settings: Settings, known_species: Sequence[str] | None) -> list[str]:
    """The findings, in words. `known_species` are the model's, or None with no model."""
    plan = SortPlan.of(settings)
    findings = list(_coverage_findings(plan)) if plan.rules else []
    for rule in plan.rules:
        findings += _species_findings(rule, known_species)
        findings += _camera_findings(rule, settings)
    if settings.sorting.plc and known_species is not None:
        known = set(map(species_key, known_species))
        findings += (
            f"the PLC has a code for the species {name}, which the model does not know"
            for name in settings.sorting.plc.species_codes
            if species_key(name) not in known
        )
    if any(trait in DIAMETERS for trait in plan.traits):
        findings += (
            f"camera {name} has no mm_per_px or calibration, so no diameter rule fits its logs"
            for name, camera in settings.cameras.items()
            if camera.kind == "conveyor" and not (camera.mm_per_px or camera.calibration)
        )
    return findings


def _coverage_findings(plan: SortPlan) -> Iterator[str]:
    try:
        coverage = Coverage(plan)
    except UsageError as error:
        yield str(error)
        return
    for rule in coverage.unreachable:
        yield f"{rule} is unreachable: earlier rules take every log that it fits"
    gaps = coverage.gaps()
    for gap in gaps[:_MOST_GAPS_SHOWN]:
        yield f"gap: no rule fits {gap}; such logs go to the default bin {plan.default_bin}"
    if len(gaps) > _MOST_GAPS_SHOWN:
        yield f"there are {len(gaps) - _MOST_GAPS_SHOWN} more gaps"


def _species_findings(rule: Rule, known_species: Sequence[str] | None) -> Iterator[str]:
    if known_species is not None:
        for name in sorted(_names(rule, Trait.SPECIES) - set(map(species_key, known_species))):
            yield f"{rule} names the species {name}, which the model does not know"
    elif rule.conditions.keys() & {Trait.SPECIES, Trait.CONFIDENCE}:
        yield f"{rule} asks about species, but there is no species_model: it fits no log"


def _camera_findings(rule: Rule, settings: Settings) -> Iterator[str]:
    for name in sorted(_names(rule, Trait.CAMERA)):
        if name not in settings.cameras:
            yield f"{rule} names the camera {name}, which is not in the settings"
        elif settings.cameras[name].kind != "conveyor":
            yield f"{rule} names the camera {name}, but only conveyor logs are sorted"


def _names(rule: Rule, trait: Trait) -> frozenset[str]:
    condition = rule.conditions.get(trait)
    return condition.names if isinstance(condition, OneOf) else frozenset()
