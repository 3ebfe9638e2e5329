"""Everything that can be wrong between a load and its papers, in plain words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from millsight.config.fraud import FraudSettings
from millsight.events.alerts import FindingKind
from millsight.events.loads import Load
from millsight.events.manifests import Manifest
from millsight.fraud.names import in_words
from millsight.fraud.species_check import Judgement, Seen, SpeciesCheck

NO_MANIFEST = "no manifest"


@dataclass(frozen=True)
class Finding:
    kind: FindingKind
    declared: str
    seen: str
    explanation: str
    log_ids: Sequence[str] = ()
    species_model: str | None = None

    @property
    def reason(self) -> str:
        return f"Declared: {self.declared}. Seen: {self.seen}. {self.explanation}"


def judge_load(load: Load, manifest: Manifest, check: SpeciesCheck | None) -> Judgement:
    if check is None or not load.species_models:
        return Judgement("inconclusive", "No species model is in use.")
    if load.species_models != [check.model_version]:
        return Judgement(
            "inconclusive",
            f"The logs were named by model {', '.join(load.species_models)}, but the error rates "
            f"at hand are those of model {check.model_version}.",
        )
    whole_load = load.kind == "conveyor" or len(load.stacks) >= (_declared_stacks(manifest) or 1)
    return check.judge(manifest, _seen(load), whole_load=whole_load)


def species_findings(
    load: Load, manifest: Manifest | None, judgement: Judgement | None, check: SpeciesCheck
) -> Iterator[Finding]:
    if load.species_models != [check.model_version]:
        return
    judgements: dict[FindingKind, Judgement | None] = {
        "undeclared_species": judgement,
        "protected_species": check.find_protected(manifest, _seen(load), load.ended_at.date()),
    }
    for kind, judged in judgements.items():
        if judged and judged.verdict == "suspect":
            tallies = (tally for tally in load.species_mix if tally.species in judged.species)
            yield Finding(
                kind,
                declared_in_words(manifest) if manifest else NO_MANIFEST,
                seen_in_words(_seen(load)),
                judged.reason,
                [log_id for tally in tallies for log_id in tally.log_ids],
                check.model_version,
            )


def quantity_findings(load: Load, manifest: Manifest, settings: FraudSettings) -> Iterator[Finding]:
    """Only at the gate: a conveyor may take a load in parts, days apart."""
    stacks = _declared_stacks(manifest)
    if load.kind != "truck" or len(load.stacks) < (stacks or 1):
        return
    # Too little is no finding if a stack, or part of one, may have passed unseen.
    saw_all = stacks is not None and not any(
        face.faulty_frames for stack in load.stacks for face in stack.faces
    )

    def beyond(declared: float, low: float, high: float, tolerance: float) -> str | None:
        if low > declared * (1 + tolerance):
            return f"That is more than declared, beyond the tolerance of {tolerance:.0%}."
        if high < declared * (1 - tolerance) and saw_all:
            return f"That is less than declared, beyond the tolerance of {tolerance:.0%}."
        return None

    count, volume = manifest.log_count, manifest.volume_m3
    if count and (why := beyond(count, load.log_count, load.log_count, settings.count_tolerance)):
        yield Finding("count", f"{count} logs", f"{load.log_count} logs", why)
    if volume and load.volume_m3 is not None:
        low, high = load.volume_interval_m3 or (load.volume_m3, load.volume_m3)
        if why := beyond(volume, low, high, settings.volume_tolerance):
            seen = f"{load.volume_m3:.2f} m³ ({low:.2f} to {high:.2f})"
            yield Finding("volume", f"{volume:.2f} m³", seen, why)


def reused_document(manifest: Manifest, first_load_id: str) -> Finding:
    return Finding(
        "document",
        f"document {manifest.document}",
        f"the same number on load {first_load_id}",
        "One document cannot cover two loads.",
    )


def missing_manifest(load: Load) -> Finding:
    return Finding(
        "no_manifest", NO_MANIFEST, f"{load.log_count} logs", "No manifest names this load."
    )


def declared_in_words(manifest: Manifest) -> str:
    return in_words(
        f"{entry.share:.0%} {entry.species}" if entry.share else entry.species
        for entry in manifest.species
    )


def seen_in_words(seen: Seen) -> str:
    by_count = sorted(seen.items(), key=lambda item: (item[0] is None, -item[1], item[0] or ""))
    return in_words(f"{count} {species or 'unknown'}" for species, count in by_count if count)


def _seen(load: Load) -> Seen:
    return {tally.species: tally.log_count for tally in load.species_mix}


def _declared_stacks(manifest: Manifest) -> int | None:
    lengths = len(manifest.log_lengths_m)
    return manifest.stacks or (lengths if lengths > 1 else None)
