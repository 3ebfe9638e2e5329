"""A simulated mill, set up to be hosted."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from millsight.app.hosting import Hosting
from millsight.app.live_settings import LiveSettings
from millsight.app.sources import feed_messages
from millsight.app.species.background import BackgroundTrainer
from millsight.app.stages import whole_pipeline
from millsight.simulator.feed import mill_messages, mill_settings
from millsight.simulator.mill import SimulatedDelivery, deliver, training_crops
from millsight.species.training import train_species
from millsight.streams.pipeline import Pipeline

LOADS_ONCE = 3
EARLIER_LOADS = 12
"""They pass the gate at full speed, so that there is something to learn from."""
_PATIENCE_S = 45
_ADMINISTRATOR = "the simulated administrator"


@contextmanager
def simulated_mill(*, threads: int, once: bool, port: int | None) -> Iterator[Hosting]:
    """Its data is deleted after the block. It starts with no species model, unless `once`."""
    with TemporaryDirectory(prefix="millsight-demo-") as folder:
        model = Path(folder, "species.model") if once else None
        if model:
            train_species(training_crops(), threads).save(model)
        settings = mill_settings(Path(folder), model)
        live = LiveSettings(settings)
        trainer = BackgroundTrainer(live)
        yield Hosting(
            live=live,
            stages=whole_pipeline(settings),
            threads=threads,
            source=_run_once if once else partial(_run_for_good, trainer),
            once=once,
            port=port,
            species_trainer=trainer,
        )


async def _run_once(pipeline: Pipeline) -> None:
    deliveries = map(deliver, range(1, LOADS_ONCE + 1))
    await feed_messages(pipeline, mill_messages(deliveries, in_real_time=False))


async def _run_for_good(trainer: BackgroundTrainer, pipeline: Pipeline) -> None:
    earlier = (deliver(number, dishonest=None) for number in range(1, EARLIER_LOADS + 1))
    await feed_messages(pipeline, mill_messages(earlier, in_real_time=False, gate_only=True))
    administrator = asyncio.create_task(_administer(trainer))
    try:
        await feed_messages(pipeline, mill_messages(_deliveries(trainer), in_real_time=True))
    finally:
        administrator.cancel()


def _deliveries(trainer: BackgroundTrainer) -> Iterator[SimulatedDelivery]:
    """The dishonest load waits for a model that can catch it."""
    dishonest = None
    for number in count(EARLIER_LOADS + 1):
        if dishonest is None and trainer.models().in_use:
            dishonest = number + 1
        yield deliver(number, dishonest)


async def _administer(trainer: BackgroundTrainer) -> None:
    """Train and switch, for a visitor who has not done so on the Species page."""
    await asyncio.sleep(_PATIENCE_S)
    if (status := trainer.models()).models or status.training:
        return
    trainer.train(_ADMINISTRATOR)
    while (status := trainer.models()).training:  # noqa: ASYNC110
        await asyncio.sleep(1)
    if status.models and not status.switched_at:
        trainer.switch(status.models[0].version, _ADMINISTRATOR)
