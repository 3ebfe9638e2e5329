"""The simulated mill as messages, at the pace of a real one or as fast as they are taken."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path

from millsight.config.settings import Settings
from millsight.events.base import Topic
from millsight.simulator import mill
from millsight.streams.messages import Message
from millsight.vision.pictures import encode_jpeg

JPEG_QUALITY = 95


def mill_settings(data_dir: Path, species_model: Path | None) -> Settings:
    """Built from nothing, so that no setting of the user's can lead the demo to real records."""
    camera = {
        "mm_per_px": mill.MM_PER_PX,
        "log_length_m": mill.LOG_LENGTH_M,
        "diameter_range_px": mill.DIAMETER_RANGE_PX,
    }
    rules = [
        {"bin": 1, "species": ["emberoak", "duskbeech"], "min_diameter_mm": 290},
        {"bin": 2, "max_diameter_mm": 260},
        {"bin": 3, "min_diameter_mm": 260, "max_diameter_mm": 310},
        {"bin": 4, "min_diameter_mm": 310},
    ]
    return Settings.model_validate(
        {
            "data_dir": data_dir,
            "species_model": species_model,
            "cameras": {
                mill.GATE: {"kind": "truck", **camera},
                mill.BELT: {"kind": "conveyor", "end_seen": "top", **camera},
            },
            "sorting": {"rules": rules},
            "dashboard": {"simulated": True, "mill_name": "Demo mill"},
        }
    )


async def mill_messages(
    deliveries: Iterable[mill.SimulatedDelivery], *, in_real_time: bool, gate_only: bool = False
) -> AsyncIterator[Message]:
    clock = datetime.now(UTC)
    for delivery in deliveries:
        yield Message.of(delivery.manifest)
        # At full speed the mill's clock runs ahead of ours, and must never step back.
        shots = islice(delivery.shots(max(clock, datetime.now(UTC))), 1 if gate_only else None)
        while shot := await asyncio.to_thread(next, shots, None):
            value = await asyncio.to_thread(
                encode_jpeg, shot.picture, JPEG_QUALITY, full_colour=True
            )
            clock = shot.headers.captured_at or clock
            if in_real_time:
                await asyncio.sleep((clock - datetime.now(UTC)).total_seconds())
            headers = shot.headers.model_copy(update={"read_at": datetime.now(UTC)})
            is_belt = shot.camera_id == mill.BELT
            yield Message(Topic.FRAMES, shot.camera_id, value, headers.write(), urgent=is_belt)
