"""A simulated mill, set up to be hosted."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from millsight.app.hosting import Hosting
from millsight.app.sources import feed_messages
from millsight.app.stages import whole_pipeline
from millsight.simulator.feed import mill_messages, mill_settings
from millsight.simulator.mill import training_crops
from millsight.species.training import train_species

LOADS_ONCE = 3


@contextmanager
def simulated_mill(*, threads: int, once: bool, port: int | None) -> Iterator[Hosting]:
    """Its species model is trained first, and its data is deleted after the block."""
    messages = mill_messages(LOADS_ONCE if once else None, in_real_time=not once)
    with TemporaryDirectory(prefix="millsight-demo-") as folder:
        model = Path(folder, "species.model")
        train_species(training_crops(), threads).save(model)
        settings = mill_settings(Path(folder), model)
        yield Hosting(
            settings=settings,
            stages=whole_pipeline(settings),
            threads=threads,
            source=partial(feed_messages, messages=messages),
            once=once,
            port=port,
        )
