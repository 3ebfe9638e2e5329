"""All that is known of one delivery, and the verdicts and alerts that stand on it."""

from collections.abc import Callable, Iterator, Sequence

from pydantic import AwareDatetime, BaseModel

from millsight.config.fraud import FraudSettings
from millsight.events.alerts import Alert, FindingKind, Verdict
from millsight.events.base import CameraKind, derive_id
from millsight.events.loads import Load
from millsight.events.manifests import Manifest
from millsight.fraud import findings
from millsight.fraud.findings import Finding
from millsight.fraud.species_check import Judgement, SpeciesCheck


class Case(BaseModel):
    load_id: str
    delivery_key: str = ""
    """Empty in the first release's state, where it is the `load_id`."""
    changed_at: AwareDatetime
    version: int = 0
    manifest: Manifest | None = None
    loads: dict[CameraKind, Load] = {}
    awaits_manifest: bool = False
    """The site uses manifests, and this load's may yet declare what was seen."""
    manifest_is_overdue: bool = False
    verdicts: dict[CameraKind, Verdict] = {}
    alerts: dict[FindingKind, Alert] = {}
    confirmed_alert_ids: list[str] = []

    @property
    def key(self) -> str:
        return self.delivery_key or self.load_id

    @property
    def is_void(self) -> bool:
        return bool(self.loads) and all(load.status == "void" for load in self.loads.values())

    def manifest_of(self, load: Load) -> Manifest | None:
        """An approved load is judged by the manifest that it was approved with."""
        return load.manifest if load.status == "approved" else self.manifest

    def review(
        self,
        check_for: Callable[[Load], SpeciesCheck | None],
        settings: FraudSettings,
        across_loads: Sequence[Finding],
    ) -> list[Verdict | Alert]:
        """Bring the verdicts and alerts up to date, and return those that changed."""
        changed: list[Verdict | Alert] = []
        found = {finding.kind: finding for finding in across_loads}
        # In order of arrival, so that the evidence is the same wherever a replay puts the manifest.
        for load in self.loads.values():
            manifest, judgement, check = self.manifest_of(load), None, check_for(load)
            if manifest and load.status != "void":
                whole = self._is_whole(load, manifest, settings)
                judgement = findings.judge_load(load, manifest, check, whole_load=whole)
                differing, unchecked = self._check_quantities(load, manifest, settings)
                found |= {finding.kind: finding for finding in differing}
                against = [*differing, *across_loads] if load.kind == "truck" else []
                changed += self._record_verdict(load, _overall(load, judgement, against, unchecked))
            elif load.kind in self.verdicts:
                why = "The load is void." if load.status == "void" else findings.UNDECLARED_LOAD
                changed += self._record_verdict(load, Judgement("inconclusive", why))
            if check and (manifest or not self.awaits_manifest):
                for finding in findings.species_findings(load, manifest, judgement, check):
                    found.setdefault(finding.kind, finding)
        truck = self.loads.get("truck")
        if truck and truck.status != "void" and not self.manifest and self.manifest_is_overdue:
            found["no_manifest"] = findings.missing_manifest(truck)

        for finding in found.values():
            changed += self._raise(finding)
        for kind, alert in self.alerts.items():
            is_groundless = alert.status == "raised" and kind not in found
            if is_groundless and alert.id not in self.confirmed_alert_ids:
                withdrawal = {"status": "withdrawn", "revision": alert.revision + 1}
                self.alerts[kind] = alert.model_copy(update=withdrawal)
                changed.append(self.alerts[kind])
        return changed

    def standing(self) -> list[Verdict | Alert]:
        return [*self.verdicts.values(), *(a for a in self.alerts.values() if a.status == "raised")]

    def _is_whole(self, load: Load, manifest: Manifest, settings: FraudSettings) -> bool:
        """A conveyor may take a load in parts, so only a count can show that it has had all."""
        if load.kind == "truck":
            return findings.shows_every_stack(load, manifest)
        truck = self.loads.get("truck")
        expected = manifest.log_count or (truck.log_count if truck else 0)
        return 0 < (1 - settings.count_tolerance) * expected <= load.log_count

    def _check_quantities(
        self, load: Load, manifest: Manifest, settings: FraudSettings
    ) -> tuple[list[Finding], list[str]]:
        standing = [kind for kind, alert in self.alerts.items() if alert.status == "raised"]
        differing, unchecked = findings.check_quantities(load, manifest, settings, standing)
        if load.kind == "conveyor" and "truck" in self.loads:
            # It is the gate's volume that is held against the manifest.
            unchecked = [why for why in unchecked if not why.startswith("Volume")]
        return differing, [*unchecked, *findings.unread_parts(manifest)]

    def _record_verdict(self, load: Load, judgement: Judgement) -> Iterator[Verdict]:
        earlier, excess = self.verdicts.get(load.kind), judgement.excess
        verdict = Verdict(
            id=derive_id("verdict", self.key, load.kind),
            revision=earlier.revision if earlier else 0,
            load_id=self.load_id,
            delivery_id=derive_id("delivery", self.key),
            kind=load.kind,
            verdict=judgement.verdict,
            reason=judgement.reason,
            undeclared_share=excess.share if excess else None,
            undeclared_interval=excess.interval if excess else None,
            species_model=", ".join(load.species_models) or None,
        )
        if verdict != earlier:
            self.verdicts[load.kind] = verdict.model_copy(update={"revision": verdict.revision + 1})
            yield self.verdicts[load.kind]

    def _raise(self, finding: Finding) -> Iterator[Alert]:
        earlier = self.alerts.get(finding.kind)
        revision = earlier.revision + 1 if earlier else 1
        alert = Alert(
            id=derive_id("alert", self.key, finding.kind),
            revision=revision,
            raised_in_revision=revision,
            finding=finding.kind,
            load_id=self.load_id,
            delivery_id=derive_id("delivery", self.key),
            supplier=self.manifest.supplier if self.manifest else None,
            at=finding.at,
            reason=finding.reason,
            declared=finding.declared,
            seen=finding.seen,
            log_ids=list(finding.log_ids),
            sightings=list(finding.sightings),
            species_model=finding.species_model,
        )
        if earlier and earlier.status == "raised" and earlier.declared == finding.declared:
            # More logs of the same load are no reason to call somebody again.
            kept_up = ["load_id", "supplier", "sightings"]
            kept_up += ["seen", "reason"] if finding.kind in ("count", "volume") else []
            news = {name: getattr(alert, name) for name in kept_up}
            if earlier.model_copy(update=news) == earlier:
                return
            first = earlier.raised_in_revision or earlier.revision
            news |= {"revision": revision, "raised_in_revision": first}
            alert = earlier.model_copy(update=news | {"delivery_id": alert.delivery_id})
        self.alerts[finding.kind] = alert
        yield alert


def _overall(
    load: Load, of_species: Judgement, against: Sequence[Finding], unchecked: Sequence[str]
) -> Judgement:
    """Consistent only if all that was declared was checked, on figures that nobody doubts."""
    if of_species.verdict == "suspect":
        return of_species
    reasons = [*(finding.reason for finding in against), *unchecked]
    if load.needs_review and not reasons and of_species.verdict == "consistent":
        reasons = ["The load needs review."]
    if not reasons:
        return of_species
    reason = " ".join([*reasons, f"Species: {of_species.reason}"])
    return Judgement("suspect" if against else "inconclusive", reason, of_species.excess)
