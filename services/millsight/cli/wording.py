"""A running pipeline's results, as lines for people."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from millsight.streams.messages import Message


def describe(event: dict[str, Any]) -> str | None:
    """None for frames and logs, which are too many to read."""
    match event["type"]:
        case "decision":
            size = f"{event['diameter_mm']:.0f} mm" if event["diameter_mm"] else None
            log = " ".join(filter(None, (size, event["species"], "log")))
            outcome = "too late" if event["bin"] is None else f"bin {event['bin']}"
            return f"{event['camera_id']}: {log} -> {outcome} ({event['reason']})"
        case "load":
            return _describe_load(event)
        case "verdict":
            return f"load {event['load_id']} is {event['verdict']}: {event['reason']}"
        case "alert":
            return f"ALERT {event['status']} on load {event['load_id']}: {event['reason']}"
    return None


def describe_dead_letter(letter: "Message") -> str:
    """Name the message as its sender knows it, and say what was wrong."""
    headers = letter.headers
    name = (
        headers.get("frame_id") or f"{headers.get('source_topic')} {headers.get('source_offset')}"
    )
    return ": ".join(filter(None, (letter.key, name, headers.get("reason"))))


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def _describe_load(load: dict[str, Any]) -> str:
    parts = [
        counted(load["log_count"], "log"),
        _describe_volume(load),
        *(f"{mix['log_count']} {mix['species']}" for mix in load["species_mix"] if mix["species"]),
    ]
    revised = " (revised)" if load["revision"] > 1 else ""
    totals = f"{load['kind']} load {load['load_id']}{revised}: {', '.join(parts)}"
    doubts = [f"DOUBT {doubt['code']}: {doubt['message']}" for doubt in load.get("doubts", ())]
    return "\n  ".join([totals, *doubts, *(f"note: {note}" for note in load["notes"])])


def _describe_volume(load: dict[str, Any]) -> str:
    if load["volume_m3"] is None:
        return f"no volume ({load['no_volume_reason']})"
    interval = load["volume_interval_m3"]
    doubt = f" (95%: {interval[0]:.2f} to {interval[1]:.2f})" if interval else ""
    return f"{load['volume_m3']:.2f} m3{doubt}"
