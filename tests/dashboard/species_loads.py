"""Loads with crops of simulated wood, and what the history would teach of them."""

from datetime import timedelta

import numpy as np
from tests.dashboard import mill
from tests.species.woods import crop

from millsight.app.species.history import loads_in_history
from millsight.vision.crops import encode_crop

UNKNOWN = {"species": None, "species_confidence": None}


def deliver(dashboard, number, species, kind="conveyor"):
    """Returns the true species of each log, by its id."""
    random, at = np.random.default_rng(number), mill.NOON + timedelta(minutes=number)
    logs = mill.logs(f"L{number}", len(species), kind=kind, at=at, **UNKNOWN)
    crops = [
        mill.picture(log.picture_id, jpeg=encode_crop(crop(random, name, 70)))
        for log, name in zip(logs, species, strict=True)
    ]
    dashboard.feed(*crops, *logs, mill.load_of(logs))
    return {log.id: name for log, name in zip(logs, species, strict=True)}


def taught(dashboard):
    loads = loads_in_history(dashboard.stage.settings)
    return {log.id: log.named_as for load in loads for log in load.logs if log.named_as}
