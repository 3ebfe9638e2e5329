"""The stream's species check, on folders of close-ups."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path

from millsight.config.fraud import FraudSettings
from millsight.errors import InputError
from millsight.events.base import Record
from millsight.events.manifests import Manifest
from millsight.events.species import species_key
from millsight.fraud.findings import NO_MANIFEST, UNDECLARED_LOAD, declared_in_words, seen_in_words
from millsight.fraud.species_check import Judgement, Seen, SpeciesCheck
from millsight.fraud.suppliers import JudgedLoad, SupplierRecord
from millsight.vision.crops import find_load_folders, find_views
from millsight.vision.files import read_picture
from millsight.vision.pictures import Picture


class AuditReport(Record):
    load_id: str
    verdict: str
    reason: str
    declared: str
    seen: str
    log_count: int
    undeclared_share: float | None
    undeclared_interval: tuple[float, float] | None
    protected_species: list[str]
    suspect_logs: list[str]
    species_model: str
    supplier_finding: str | None = None
    """What this load and its supplier's loads before it, in the manifests' order, show."""


class Auditor:
    def __init__(
        self,
        check: SpeciesCheck,
        settings: FraudSettings,
        identify: Callable[[Sequence[Picture]], str | None],
        threads: int,
    ) -> None:
        self._check, self._settings = check, settings
        self._suppliers: dict[str, SupplierRecord] = defaultdict(SupplierRecord)
        self._identify = identify
        self._threads = threads
        self.problems: list[str] = []
        """Pictures that could not be read."""

    def audit(self, manifests: Sequence[Manifest], folder: Path) -> Iterator[AuditReport]:
        """A report for each manifest, then for each folder that no manifest names."""
        declared = {each.load_id: each for each in manifests}
        folders = find_load_folders(folder, declared)
        for load_id, manifest in declared.items():
            logs = self._name_logs(folders.pop(load_id)) if load_id in folders else {}
            yield self._report(load_id, manifest, logs)
        for path in folders.values():
            if logs := self._name_logs(path):
                yield self._report(path.name, None, logs)

    def _name_logs(self, load: Path) -> dict[Path, str | None]:
        """The species of each log that has a readable view."""
        views = find_views(load)
        names: dict[Path, str | None] = {}

        def name(log: Path) -> None:
            if pictures := list(self._readable(views[log])):
                names[log] = self._identify(pictures)

        with ThreadPoolExecutor(self._threads) as pool:
            list(pool.map(name, views))
        return {log: names[log] for log in views if log in names}

    def _readable(self, files: Sequence[Path]) -> Iterator[Picture]:
        for file in files:
            try:
                yield read_picture(file)
            except InputError as error:
                self.problems.append(str(error))

    def _report(
        self, load_id: str, manifest: Manifest | None, logs: dict[Path, str | None]
    ) -> AuditReport:
        seen = Counter(logs.values())
        if not manifest:
            judgement = Judgement("inconclusive", UNDECLARED_LOAD)
        elif not logs:
            judgement = Judgement("inconclusive", "There are no pictures of this load.")
        else:
            judgement = self._check.judge(manifest, seen)
        protected = self._check.find_protected(manifest, seen, datetime.now(UTC).date())
        if protected:
            judgement = protected
        excess = judgement.excess
        return AuditReport(
            load_id=load_id,
            verdict=judgement.verdict,
            reason=judgement.reason,
            declared=declared_in_words(manifest) if manifest else NO_MANIFEST,
            seen=seen_in_words(seen),
            log_count=len(logs),
            undeclared_share=excess.share if excess else None,
            undeclared_interval=excess.interval if excess else None,
            protected_species=sorted(protected.species) if protected else [],
            suspect_logs=[str(log) for log, name in logs.items() if name in judgement.species],
            species_model=self._check.model_version,
            supplier_finding=self._judge_supplier(manifest, seen) if manifest else None,
        )

    def _judge_supplier(self, manifest: Manifest, seen: Seen) -> str | None:
        if not manifest.supplier or not (undeclared := self._check.undeclared(manifest, seen)):
            return None
        record, key = self._suppliers[species_key(manifest.supplier)], manifest.load_id
        now = datetime.now(UTC)
        record.loads.append(JudgedLoad(key=key, load_id=key, at=now, undeclared=undeclared))
        finding = record.judge(key, self._settings)
        return f"{manifest.supplier}: {finding.reason}" if finding else None
