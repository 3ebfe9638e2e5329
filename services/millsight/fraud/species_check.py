"""A load's declared species against those that were seen."""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from datetime import date
from math import ceil, log
from typing import Literal

from millsight.config.settings import Settings
from millsight.events.base import Record
from millsight.events.manifests import Manifest
from millsight.events.species import SpeciesProfile
from millsight.fraud.excess import ErrorRates, Excess, Rate, measure_excess, odds_in_words
from millsight.fraud.names import SpeciesNames, in_words
from millsight.fraud.protected import read_protected

Seen = Mapping[str | None, int]
"""Logs by species; None counts the unknown."""

# A load can meet three tests, which split the false-alarm rate between them.
_UNDECLARED_PART, _SHARES_PART, _PROTECTED_PART = 0.9, 0.05, 0.05
# Doubt accuses nobody, so it is raised more readily than an alarm.
_DOUBT_RATE = 0.04
_BAD_LIGHT_RATE = 0.005
_MOST_UNKNOWN_SHARE = 0.25
"""However usual for the declared species, more unknowns could hide a species never learned."""
_LEAST_NAMED_SHARE = 0.5


@dataclass(frozen=True)
class Judgement:
    verdict: Literal["consistent", "suspect", "inconclusive"]
    reason: str
    excess: Excess | None = None
    species: Set[str] = frozenset()
    """Those that were seen too often."""


class Undeclared(Record):
    """What one load adds to the judgement of its supplier."""

    named: int
    counts: dict[str, int]
    """Logs that were named as an undeclared species."""
    usual_rate: float
    validation_pictures: dict[str, int]
    """Of the declared species that were seen."""
    unseen_error: float = 0.0
    model_version: str


@dataclass(frozen=True)
class _DeclaredMix:
    """A manifest in the model's terms."""

    entries: list[tuple[frozenset[str], float | None]]
    """The species that each entry may mean, and its share."""
    unmatched: list[str]

    @property
    def species(self) -> frozenset[str]:
        return frozenset().union(*(species for species, _ in self.entries))


class SpeciesCheck:
    def __init__(self, profile: SpeciesProfile, settings: Settings) -> None:
        self.model_version = profile.version
        self._settings, self._unseen_error = settings.fraud, profile.unseen_error
        self._known = frozenset(profile.species)
        self._rates = ErrorRates(profile, settings.fraud.shared_error)
        self._names = SpeciesNames(profile.species, settings.species_groups, settings.fraud.aliases)
        self._protected = read_protected(path) if (path := settings.fraud.protected) else []

    def set_groups(self, groups: Mapping[str, Sequence[str]]) -> None:
        self._names.set_groups(groups)

    def protected_but_unknown(self) -> list[str]:
        """Listed species that the model cannot name, and so cannot find."""
        return [each.species for each in self._protected if not self._names.certainly(each.species)]

    def judge(self, manifest: Manifest, seen: Seen, *, whole_load: bool = True) -> Judgement:
        """Only a `whole_load` is suspect for its shares: a part need not keep to them."""
        judgement = self._judge(self._resolve(manifest), seen, whole_load)
        if manifest.incomplete and judgement.verdict == "suspect":
            doubt = "But a row of the manifest could not be read, and may declare this wood."
            return Judgement("inconclusive", f"{judgement.reason} {doubt}", judgement.excess)
        return judgement

    def _judge(self, declaration: _DeclaredMix, seen: Seen, whole_load: bool) -> Judgement:
        if not declaration.entries:
            return Judgement("inconclusive", "The manifest declares no species.")
        if declaration.unmatched:
            return Judgement(
                "inconclusive",
                f"No species of the model matches {', '.join(map(repr, declaration.unmatched))}: "
                "correct the name, add an alias, or train the model on it.",
            )
        if not _named(seen):
            return Judgement("inconclusive", f"None of the {_total(seen)} logs could be named.")
        declared = declaration.species
        undeclared = self._known - declared
        excess = self._excess(undeclared, declared, seen)
        if self._is_proven(excess, _UNDECLARED_PART, declared, seen):
            return _suspect("undeclared", excess, undeclared, seen)
        doubt = self._doubt(excess, declared, seen)
        for species, surplus in self._surpluses(declaration, seen):
            alarm_part = _SHARES_PART / len(declaration.entries)
            if whole_load and self._is_proven(surplus, alarm_part, declared, seen):
                return _suspect("beyond its declared share", surplus, species, seen)
            if surplus.chance < _DOUBT_RATE and surplus.share >= self._settings.least_share:
                doubt = doubt or f"The share of {in_words(sorted(species))} looks high."
        if doubt:
            return Judgement("inconclusive", doubt, excess)
        confirmed = _named(seen) - excess.count
        reason = f"{confirmed} of the {_total(seen)} logs were named as a declared species"
        if confirmed < _total(seen):
            reason += "; the rest is within the model's usual errors, or too little to matter"
        return Judgement("consistent", f"{reason}.", excess)

    def find_protected(self, manifest: Manifest | None, seen: Seen, day: date) -> Judgement | None:
        """Protected wood that the manifest, if there is one, does not declare."""
        declaration = self._resolve(manifest) if manifest and manifest.species else None
        if (manifest and manifest.incomplete) or (declaration and declaration.unmatched):
            # A species that the model lacks may well be mistaken for a protected one.
            return None
        listed = (listing for listing in self._protected if listing.applies_on(day))
        protected = frozenset().union(*(self._names.certainly(each.species) for each in listed))
        declared = declaration.species if declaration else self._known - protected
        hidden = protected - declared
        if not hidden or not _named(seen):
            return None
        excess = self._excess(hidden, declared, seen)
        if self._is_proven(excess, _PROTECTED_PART, declared, seen, least_share=0):
            return _suspect("protected and undeclared", excess, hidden, seen)
        return None

    def undeclared(self, manifest: Manifest, seen: Seen) -> Undeclared | None:
        """None for a load whose papers or light leave its names in doubt."""
        declaration = self._resolve(manifest)
        declared, mix = declaration.species, _mix(declaration.species, seen)
        if manifest.incomplete or declaration.unmatched or not declared or not _named(seen):
            return None
        if self._rates.unknown(mix).chance_of(seen.get(None, 0), _total(seen)) < _BAD_LIGHT_RATE:
            return None
        others = self._known - declared
        return Undeclared(
            named=_named(seen),
            counts={name: seen[name] for name in sorted(others) if seen.get(name)},
            usual_rate=self._rates.named_as(others, mix).mean,
            validation_pictures={
                n: self._rates.pictures(n) for n in sorted(declared) if seen.get(n)
            },
            unseen_error=self._unseen_error,
            model_version=self.model_version,
        )

    def _resolve(self, manifest: Manifest) -> _DeclaredMix:
        matches = [(self._names.match(entry.species), entry.share) for entry in manifest.species]
        return _DeclaredMix(
            [(match.species, share) for match, share in matches],
            [name for match, _ in matches for name in match.unmatched],
        )

    def _excess(self, suspected: Set[str], declared: Set[str], seen: Seen) -> Excess:
        """How many more logs were named as `suspected` than a load of `declared` would give."""
        honest = self._rates.named_as(suspected, _mix(declared or self._known, seen))
        if not declared:
            honest = Rate(0, honest.correlation)
        hits = self._rates.named_as(suspected, _mix(suspected or self._known, seen))
        count = _count(suspected, seen)
        return measure_excess(count, _named(seen), honest, max(hits.mean - honest.mean, 0.5))

    def _surpluses(
        self, declaration: _DeclaredMix, seen: Seen
    ) -> Iterator[tuple[Set[str], Excess]]:
        """For each declared share: how much more than that was seen."""
        entries, declared = declaration.entries, declaration.species
        # What the shares leave over may be any declared species, unless one without a share has it.
        given = [share for _, share in entries if share]
        left_over = max(1 - sum(given), 0) if len(given) == len(entries) else 0
        for species in dict.fromkeys(species for species, _ in entries):
            # Overlapping entries, such as a genus and one of its species, pool their shares.
            shares = [share for others, share in entries if others & species]
            rest = declared - species
            if None in shares or not rest:
                continue
            share = min(sum(filter(None, shares)) + left_over, 1)
            own, other = _mix(species, seen), _mix(rest, seen)
            hits, strays = (self._rates.named_as(species, mix) for mix in (own, other))
            honest = Rate(share * hits.mean + (1 - share) * strays.mean, hits.correlation)
            # Unknowns could all be of the other species, so the surplus is of every log seen.
            count = _count(species, seen)
            yield species, measure_excess(count, _total(seen), honest, hits.mean - strays.mean)

    def _is_proven(
        self,
        excess: Excess,
        alarm_part: float,
        declared: Set[str],
        seen: Seen,
        least_share: float | None = None,
    ) -> bool:
        """Whether an excess is beyond chance, large enough to matter, and no fault of the light."""
        # A changed light or a dirty lens gives many unknowns, and some wrong names with them.
        usual = self._rates.unknown(_mix(declared or self._known, seen)).interval()[1]
        unusual_unknowns = seen.get(None, 0) - usual * _total(seen)
        return (
            excess.chance <= alarm_part * self._settings.false_alarm_rate
            and excess.share >= (self._settings.least_share if least_share is None else least_share)
            and excess.count > unusual_unknowns * self._rates.stranger_names_per_unknown
            and (unusual_unknowns <= 0 or _named(seen) >= _LEAST_NAMED_SHARE * _total(seen))
        )

    def _doubt(self, excess: Excess, declared: Set[str], seen: Seen) -> str | None:
        """Why a load that is not suspect cannot be cleared either."""
        least_share, mix = self._settings.least_share, _mix(declared, seen)
        unknown, total = seen.get(None, 0), _total(seen)
        unconfirmed = self._rates.not_confirmed(declared, mix)
        if self._rates.unknown(mix).chance_of(unknown, total) < _DOUBT_RATE:
            return (
                f"{unknown} of the {total} logs are unknown to the model, more than usual: "
                "a species that it never learned, or a change of camera or light."
            )
        if unconfirmed.chance_of(unknown + excess.count, total) < _DOUBT_RATE or (
            excess.chance < _DOUBT_RATE and excess.interval[1] >= least_share
        ):
            return (
                f"Of the {total} logs, {excess.count} were named as an undeclared species and "
                f"{unknown} are unknown: more than usual, but too few to be sure."
            )
        if unknown > _MOST_UNKNOWN_SHARE * total:
            return f"{unknown} of the {total} logs are unknown to the model: too many to be sure."
        # With fewer, a load with the least share would most often show no undeclared log.
        needed = ceil(log(0.5) / log(1 - least_share))
        if _named(seen) < needed:
            return f"Only {_named(seen)} logs were named; clearing a load takes {needed}."
        return None


def _suspect(fault: str, excess: Excess, species: Set[str], seen: Seen) -> Judgement:
    present = sorted((name for name in species if seen.get(name)), key=lambda n: (-seen[n], n))
    low, high = excess.interval
    reason = (
        f"{excess.count} of the {_named(seen)} named logs look like {in_words(present)}. "
        f"About {excess.share:.0%} of the load ({low:.0%} to {high:.0%}) is {fault}; "
        f"the chance of this in an honest load is {odds_in_words(excess.chance)}."
    )
    return Judgement("suspect", reason, excess, frozenset(present))


def _mix(species: Set[str], seen: Seen) -> dict[str, float]:
    """The likely proportions of these species in the load. None is quite absent."""
    return {name: seen.get(name, 0) + 0.5 for name in species}


def _count(species: Set[str], seen: Seen) -> int:
    return sum(seen.get(name, 0) for name in species)


def _total(seen: Seen) -> int:
    return sum(seen.values())


def _named(seen: Seen) -> int:
    return _total(seen) - seen.get(None, 0)
