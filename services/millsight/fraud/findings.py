"""Everything that can be wrong between a load and its papers, in plain words."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from millsight.config.fraud import FraudSettings
from millsight.deliveries.load import declared_stacks
from millsight.events.alerts import FindingKind, StackSighting
from millsight.events.doubts import DoubtCode
from millsight.events.loads import Load
from millsight.events.manifests import Manifest
from millsight.fraud.names import in_words
from millsight.fraud.species_check import Judgement, Seen, SpeciesCheck

NO_MANIFEST = "no manifest"
UNDECLARED_LOAD = "No manifest names this load."
_UNREAD_CELL = "the manifest's entry could not be read"
_FIELD_WORDS = {
    "log_count": "Count",
    "volume_m3": "Volume",
    "log_lengths_m": "Log length",
    "gross_weight_kg": "Gross weight",
    "tare_weight_kg": "Tare weight",
}


@dataclass(frozen=True)
class Finding:
    kind: FindingKind
    at: datetime
    declared: str
    seen: str
    explanation: str
    log_ids: Sequence[str] = ()
    species_model: str | None = None
    sightings: Sequence[StackSighting] = ()

    @property
    def reason(self) -> str:
        return f"Declared: {self.declared}. Seen: {self.seen}. {self.explanation}"


def judge_load(
    load: Load, manifest: Manifest, check: SpeciesCheck | None, *, whole_load: bool
) -> Judgement:
    if check is None or not load.species_models:
        return Judgement("inconclusive", "No species model is in use.")
    if load.species_models != [check.model_version]:
        return Judgement(
            "inconclusive",
            f"The logs were named by model {', '.join(load.species_models)}, but the error rates "
            f"at hand are those of model {check.model_version}.",
        )
    return check.judge(manifest, seen_in(load), whole_load=whole_load)


def species_findings(
    load: Load, manifest: Manifest | None, judgement: Judgement | None, check: SpeciesCheck
) -> Iterator[Finding]:
    if load.species_models != [check.model_version]:
        return
    judgements: dict[FindingKind, Judgement | None] = {
        "undeclared_species": judgement,
        "protected_species": check.find_protected(manifest, seen_in(load), load.ended_at.date()),
    }
    for kind, judged in judgements.items():
        if judged and judged.verdict == "suspect":
            tallies = (tally for tally in load.species_mix if tally.species in judged.species)
            yield Finding(
                kind,
                load.ended_at,
                declared_in_words(manifest) if manifest else NO_MANIFEST,
                seen_in_words(seen_in(load)),
                judged.reason,
                [log_id for tally in tallies for log_id in tally.log_ids],
                check.model_version,
            )


def check_quantities(
    load: Load, manifest: Manifest, settings: FraudSettings, standing: Collection[FindingKind]
) -> tuple[list[Finding], list[str]]:
    """What differs from the manifest, and a sentence for each figure that could not be checked."""
    findings, unchecked = [], []

    def check(
        kind: FindingKind, declared: float, low: float, high: float, words: tuple[str, str]
    ) -> None:
        tolerance = settings.count_tolerance if kind == "count" else settings.volume_tolerance
        if low > declared * (1 + tolerance):
            than, excuse = "more", _may_count_too_much(load, manifest)
        elif high < declared * (1 - tolerance):
            than, excuse = "less", _may_count_too_little(load, manifest)
        else:
            return
        if kind not in standing and load.needs_review:
            # The next truck's papers withdraw no alert, but none is raised on papers in doubt.
            excuse = excuse or load.doubts[0].message
        if excuse:
            difference = f"{words[0]} declared and {words[1]} seen"
            unchecked.append(f"{kind.capitalize()} not checked: {difference}, but {excuse}.")
        else:
            why = f"That is {than} than declared, beyond the tolerance of {tolerance:.0%}."
            findings.append(Finding(kind, load.ended_at, *words, why))

    if count := manifest.log_count:
        slack = sum(face.count_tolerance * face.log_count for face in load.faces if face.counted)
        fewest = load.log_count - slack - sum(face.overlap_log_count for face in load.faces)
        words = f"{count} logs", f"{load.log_count} logs"
        check("count", count, fewest, load.log_count + slack, words)
    if (volume := manifest.volume_m3) and load.volume_m3 is not None:
        # Culled logs were delivered too.
        delivered_m3 = load.volume_m3 + load.culled_volume_m3
        bounds = load.volume_interval_m3 or (load.volume_m3, load.volume_m3)
        low, high = (
            bound * delivered_m3 / load.volume_m3 if load.volume_m3 else delivered_m3
            for bound in bounds
        )
        seen = f"{delivered_m3:.2f} m³ ({low:.2f} to {high:.2f})"
        check("volume", volume, low, high, (f"{volume:.2f} m³", seen))
    elif volume:
        unchecked.append("Volume not checked: the load has none.")
    return findings, unchecked


def unread_parts(manifest: Manifest) -> Iterator[str]:
    """A sentence for each. What they declare cannot have been checked."""
    for name in manifest.unreadable:
        yield f"{_FIELD_WORDS.get(name, name.capitalize())} not checked: {_UNREAD_CELL}."
    if manifest.incomplete:
        yield "A row of the manifest could not be read."


def _may_mislead(load: Load, manifest: Manifest) -> str | None:
    """Why neither too much nor too little proves anything. A scaler's approval settles doubts."""
    if manifest.incomplete:
        return "a row of the manifest could not be read"
    if load.kind == "conveyor":
        return "a conveyor may take a load in parts, or with another"
    if any(stack.estimated for stack in load.stacks):
        return "a stack was estimated and not seen"
    doubts = [doubt for doubt in load.doubts if doubt.code != DoubtCode.MANIFEST_UNCLEAR]
    return doubts[0].message if doubts and load.status == "open" else None


def _may_count_too_much(load: Load, manifest: Manifest) -> str | None:
    is_unjoined = any(face.unjoined for face in load.faces) and load.status == "open"
    if is_unjoined and len(load.stacks) > (declared_stacks(manifest) or 1):
        return "pictures that could not be joined may show one stack twice"
    return _may_mislead(load, manifest)


def _may_count_too_little(load: Load, manifest: Manifest) -> str | None:
    if why := _may_mislead(load, manifest):
        return why
    if not shows_every_stack(load, manifest):
        return "not every stack was seen"
    if load.status == "approved":
        return None
    if not declared_stacks(manifest):
        return "the manifest does not say how many stacks there are, and one may be unseen"
    if any(face.cut_count for face in load.faces if face.counted):
        return "the picture's edge cuts some ends, and more may lie beyond it"
    if any(face.faulty_frames for face in load.faces if face.counted):
        return "some frames were unusable"
    return None


def shows_every_stack(load: Load, manifest: Manifest) -> bool:
    return sum(stack.log_count > 0 for stack in load.stacks) >= (declared_stacks(manifest) or 1)


def delivered_twice(first: StackSighting, again: StackSighting) -> Finding:
    return Finding(
        "delivered_twice",
        again.at,
        f"a delivery apart from load {first.load_id}",
        f"a stack that came on {first.at:%Y-%m-%d} as load {first.load_id}",
        "The same log ends, with the same grain and neighbours, are in both pictures.",
        sightings=(first, again),
    )


def reused_document(manifest: Manifest, at: datetime, first_load_id: str) -> Finding:
    return Finding(
        "document",
        at,
        f"document {manifest.document}",
        f"the same number on load {first_load_id}",
        "One document cannot cover two loads.",
    )


def missing_manifest(load: Load) -> Finding:
    seen = f"{load.log_count} logs"
    return Finding("no_manifest", load.ended_at, NO_MANIFEST, seen, UNDECLARED_LOAD)


def declared_in_words(manifest: Manifest) -> str:
    return in_words(
        f"{entry.share:.0%} {entry.species}" if entry.share else entry.species
        for entry in manifest.species
    )


def seen_in_words(seen: Seen) -> str:
    by_count = sorted(seen.items(), key=lambda item: (item[0] is None, -item[1], item[0] or ""))
    return in_words(f"{count} {species or 'unknown'}" for species, count in by_count if count)


def seen_in(load: Load) -> Seen:
    return {tally.species: tally.log_count for tally in load.species_mix}
