"""A day of deliveries, in disorder, against a plain model of the rules."""

import random
from dataclasses import dataclass, field
from datetime import timedelta

import pytest
from tests.support.site import MORNING, wood

from millsight.events.manifests import Manifest

STEPS, STEPS_ON_KAFKA = 24, 8


@dataclass(eq=False)
class Visit:
    label: str
    hour: int
    stacks: list
    mm_per_px: float = 5.0
    readings: int = 0
    length_m: float = 4.0
    removed: set = field(default_factory=set)
    approved: tuple | None = None
    sent: list = field(default_factory=list)

    def figures(self):
        kept = [
            stack.part(
                row for row in range(len(stack.signature)) if (stack.name, row) not in self.removed
            )
            for stack in self.stacks
        ]
        volume_m3 = sum(stack.volume_m3(self.mm_per_px, self.length_m) for stack in kept)
        return self.approved or (sum(len(stack.signature) for stack in kept), volume_m3)


class Day:
    def __init__(self, site, seed):
        self.site, self.chance, self.seed, self.visits = site, random.Random(seed), seed, []

    def load(self, visit):
        same_label = [each for each in self.visits if each.label == visit.label]
        return self.site.loads(visit.label)[same_label.index(visit)]

    def arrive(self, _):
        """Two labels take turns, each coming back after more than a visit's hours."""
        number = len(self.visits)
        seeds = (1000 * self.seed + 10 * number + n for n in range(self.chance.randint(1, 2)))
        stacks = [wood(seed, self.chance.randint(14, 20)) for seed in seeds]
        self.visits.append(visit := Visit(f"{self.seed}-{number % 2}", 4 * number, stacks))
        self.read(visit)

    def read(self, visit):
        visit.readings += 1
        visit.sent = []
        for number, stack in enumerate(self.chance.sample(visit.stacks, len(visit.stacks)), 1):
            *logs, end = stack.face(
                visit.label,
                at=MORNING + timedelta(hours=visit.hour),
                mm_per_px=visit.mm_per_px,
                reading=f"{visit.hour} {visit.readings}",
                ends_load=number == len(visit.stacks),
            )
            visit.sent.append([*self.chance.sample(logs, len(logs)), *logs[:2], end])
        self.site.send(*visit.sent)

    def read_again(self, visit):
        visit.mm_per_px = self.chance.choice([4.0, 5.0, 6.0])
        visit.stacks = self.chance.sample(visit.stacks, self.chance.randint(1, len(visit.stacks)))
        self.read(visit)

    def replay(self, visit):
        first, *rest = visit.sent
        self.site.send(first[self.chance.randrange(len(first)) :], *rest)

    def declare(self, visit):
        visit.length_m = self.chance.choice([3.0, 4.5, 6.0])
        typed = Manifest(load_id=visit.label, log_lengths_m=[visit.length_m])
        self.site.correct(self.load(visit), action="declare", manifest=typed.model_dump())

    def remove(self, visit):
        stack, row = self.chance.choice(visit.stacks), self.chance.randrange(5)
        action = "restore" if (stack.name, row) in visit.removed else "remove"
        self.site.correct(self.load(visit), action=action, log_id=stack.face(visit.label)[row].id)
        visit.removed ^= {(stack.name, row)}

    def approve(self, visit):
        self.site.correct(self.load(visit), action="approve")
        visit.approved = visit.figures()

    def reopen(self, visit):
        self.site.correct(self.load(visit), action="reopen", reason="To look again")
        visit.approved = None

    def step(self):
        visit = self.chance.choice(self.visits)
        changes = [self.reopen] if visit.approved else [self.declare, self.remove, self.approve]
        self.chance.choice([self.arrive, self.read_again, self.replay, *changes])(visit)


@pytest.mark.parametrize("seed", [1, 2])
def test_the_topic_pages_and_exports_agree_with_the_model(shared_site, seed):
    # Each step waits for the checkpoints of three stages, which takes far longer on Kafka.
    day = Day(shared_site.start(), seed)
    steps = STEPS_ON_KAFKA if shared_site.settings.streams.kafka else STEPS
    day.arrive(None)
    for step in range(steps):
        if step == steps // 2:
            shared_site.start()
        day.step()
        for visit in day.visits:
            load, (log_count, volume_m3) = day.load(visit), visit.figures()
            assert (load["log_count"], load["volume_m3"]) == (
                log_count,
                pytest.approx(volume_m3, 2e-3),
            )
        assert sum(len(shared_site.loads(f"{seed}-{n}")) for n in (0, 1)) == len(day.visits)
        shared_site.check_agreement()
