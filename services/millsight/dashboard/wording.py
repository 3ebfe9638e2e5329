"""Figures and findings as people read them."""

from collections import Counter
from collections.abc import Iterable

from millsight.events.alerts import Alert
from millsight.events.base import CameraKind
from millsight.events.corrections import Change
from millsight.events.deliveries import LoadEnd
from millsight.events.doubts import Doubt, DoubtCode
from millsight.events.loads import Face, Load, Stack

NOTHING = "–"
PLACES: dict[CameraKind, str] = {"truck": "Gate", "conveyor": "Conveyor"}
FINDINGS = {
    "undeclared_species": "Undeclared species",
    "steady_swap": "Steady undeclared species",
    "protected_species": "Protected species",
    "count": "Count differs",
    "volume": "Volume differs",
    "document": "Document used twice",
    "no_manifest": "No manifest",
    "delivered_twice": "Delivered twice",
}
_BARK = {
    "under": "under bark",
    "over": "over bark",
    "deducted": "bark deducted",
    "partly under": "partly under bark",
}
_LENGTH_SOURCES = {
    "camera": "the camera's setting",
    "manifest": "as declared",
    "scaler": "set by a scaler",
}
_SCALE_SOURCES = {
    "camera": "from the camera's calibration",
    "header": "sent with the picture",
    "markers": "from markers in the picture",
    "scaler": "set by a scaler",
}
_ENDS = {"top": "top ends", "butt": "butt ends", "mixed": "tops and butts mixed"}
_MOST_ENDS_NAMED = 20
_CHANGES = {
    "remove": "Removed {ends}",
    "restore": "Restored {ends}",
    "cull": "Culled {ends}",
    "uncull": "Took back the cull of {ends}",
    "grade": "Graded {ends} as {grade}",
    "set_species": "Named {ends} as {species}",
    "set_log_length": "Length of {ends} {length}",
    "resize": "Resized {ends}",
    "add": "Added {ends}",
    "discard_face": "Discarded a face",
    "restore_face": "Restored a face",
    "set_scale": "Set a face's scale by two points, {distance_mm:g} mm apart",
    "set_width": "Set a face's scale by its width of {width_m:g} m",
    "set_length": "Stack {stack}: length {length}",
    "enter_stack": "Entered stack {stack} as {width_m:g} × {height_m:g} × {length_m:g} m",
    "remove_stack": "Took back the entered stack {stack}",
    "rename": "Renamed the load to {load_id}",
    "merge": "Took in another load or manifest",
    "split": "Split off load {load_id}",
    "declare": "Corrected the manifest",
    "remove_manifest": "Removed the manifest",
    "approve": "Approved",
    "void": "Voided",
    "reopen": "Reopened",
}


def number(value: float | None, decimals: int = 0) -> str:
    """Thousands are set apart by a space, which no reader takes for a decimal mark."""
    return NOTHING if value is None else f"{value:,.{decimals}f}".replace(",", "\u202f")


def counted(count: int, noun: str) -> str:
    return f"{number(count)} {noun}{'' if count == 1 else 's'}"


def percent(share: float | None) -> str:
    return NOTHING if share is None else f"{share:.0%}"


def signed(value: float, layout: str) -> str:
    return f"{value:+z{layout}}".replace("-", "−")


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:].removesuffix('.')}."


def species_name(species: str | None) -> str:
    return species[0].upper() + species[1:].replace("_", " ") if species else "Unknown"


def diameter_of(end: LoadEnd) -> str:
    if end.diameter_mm:
        return f"{end.diameter_mm:.0f} mm"
    return f"{end.diameter_px:.0f} px" if end.diameter_px else NOTHING


def marks_of(end: LoadEnd) -> str:
    """What a scaler has given it, each behind a comma."""
    marks = (
        end.own_length_m and f"{end.own_length_m:g} m",
        end.grade and f"grade {end.grade}",
        end.culled and "culled",
        end.removed and "removed",
    )
    return "".join(f", {mark}" for mark in marks if mark)


def explanation_of(alert: Alert) -> str:
    """The reason, for a page that already shows what was declared and seen."""
    return alert.reason.removeprefix(f"Declared: {alert.declared}. Seen: {alert.seen}. ")


def no_volume_in_words(load: Load) -> str:
    """The event's reason names settings, which are no help at the scale house."""
    stacks = [stack for stack in load.stacks if stack.log_count and stack.volume_m3 is None]
    if not stacks:
        return sentence(load.no_volume_reason or "no volume")
    return " ".join(
        f"{f'Stack {stack.stack}' if len(load.stacks) > 1 else 'It'} has no {lack_of(stack)}."
        for stack in stacks
    )


def lack_of(stack: Stack) -> str:
    """What a stack with no volume needs."""
    if stack.estimated:
        return "share of solid wood"
    if any(face.length_m for face in stack.faces):
        return "scale"
    has_scale = any(face.mm_per_px for face in stack.faces)
    return "log length" if has_scale else "scale or log length"


def doubt_in_words(doubt: Doubt) -> str:
    if doubt.code == DoubtCode.SCALE_CHANGED:
        return (
            "The camera has moved, or its picture is not of the size that its scale was set for. "
            "Set the scale on this picture, and have the camera seen to."
        )
    return sentence(doubt.message)


def scale_in_words(face: Face) -> str:
    if not face.mm_per_px:
        return "No scale"
    scale = f"{face.mm_per_px:.4g} mm a pixel, {_SCALE_SOURCES[face.scale_source]}"
    if face.measured_tolerance is None:
        return scale
    return f"{scale}; within {face.measured_tolerance:.1%} by calipers"


def basis_in_words(stack: Stack) -> str:
    if (basis := stack.volume_basis) is None:
        return "No volume"
    if stack.estimated:
        return f"Estimated from its outer measures, {basis.length_m:g} m long"
    rule = "JAS" if basis.rule == "jas" else basis.rule.capitalize()
    length = f"{basis.length_m:g} m long ({_LENGTH_SOURCES[basis.length_source]})"
    bark = "taken as under bark (little bark shows)" if basis.bark_assumed else _BARK[basis.bark]
    return f"{rule}, {length}, {bark}, {_ENDS[basis.end_seen]}"


def change_in_words(change: Change, end_numbers: list[int]) -> str:
    fields = {name: "unknown" if value is None else value for name, value in change}
    length_m = getattr(change, "length_m", None)
    ends = f"end{'s' if len(end_numbers) > 1 else ''} {', '.join(map(str, sorted(end_numbers)))}"
    if len(end_numbers) > _MOST_ENDS_NAMED:
        ends = counted(len(end_numbers), "end")
    return _CHANGES[change.action].format(
        **fields,
        ends=ends if end_numbers else "an end",
        length=f"set to {length_m:g} m" if length_m else "put back",
    )


def differences(before: Load | None, after: Load) -> list[str]:
    """What a revision changed, each with what it was and what it became."""
    was, now = _facts(before) if before else {}, _facts(after)
    if not before:
        return [f"{name}: {now[name]}" for name in ("Logs", "Volume")]
    return [f"{name}: {was[name]} → {value}" for name, value in now.items() if was[name] != value]


def _facts(load: Load) -> dict[str, str]:
    def each(values: Iterable[float | None], unit: str) -> str:
        known = dict.fromkeys(f"{value:.5g}" for value in values if value)
        return f"{', '.join(known)} {unit}" if known else NOTHING

    def tally(parts: Iterable[tuple[str | None, int]]) -> str:
        counts = Counter[str]()
        for name, count in parts:
            counts[species_name(name)] += count
        return ", ".join(f"{name} {counts[name]}" for name in sorted(counts)) or NOTHING

    manifest = load.manifest
    weights_kg = [manifest.gross_weight_kg, manifest.tare_weight_kg] if manifest else []
    return {
        "Logs": number(load.log_count),
        "Volume": NOTHING if load.volume_m3 is None else f"{number(load.volume_m3, 2)} m³",
        "Culled": f"{number(load.culled_volume_m3, 2)} m³",
        "Species": tally((each.species, each.log_count) for each in load.species_mix),
        "Grades": tally((each.grade, each.log_count) for each in load.assortments if each.grade),
        "Load": load.load_id,
        "Status": load.status,
        "Supplier": (manifest and manifest.supplier) or NOTHING,
        "Document": (manifest and manifest.document) or NOTHING,
        "Declared": ", ".join(entry.species for entry in manifest.species) if manifest else NOTHING,
        "Declared logs": number(manifest.log_count if manifest else None),
        "Declared m³": number(manifest.volume_m3 if manifest else None, 2),
        "Plate": (manifest and manifest.plate) or NOTHING,
        "Weights": each(weights_kg, "kg"),
        "Length": each((face.length_m for face in load.faces), "m"),
        "Scale": each((face.mm_per_px for face in load.faces if face.counted), "mm a pixel"),
        "Rule": str(load.settings.get("rule", NOTHING)),
        "Doubts": number(len(load.doubts)),
    }
