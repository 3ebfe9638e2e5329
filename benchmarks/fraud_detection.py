"""How often honest and dishonest loads of real end-grain pictures get each verdict.

    python -m benchmarks.fraud_detection MODEL [--plot FILE]

MODEL is trained on end-grain/train. Loads are drawn, with replacement, from end-grain/test, so
they share pictures and are not independent. Further models are trained with a third of the
species left out, and with a third of the sittings left out.
"""

import argparse
from collections import Counter
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import numpy as np
from benchmarks.species_accuracy import Study

from millsight.config.settings import Settings
from millsight.events.manifests import Manifest
from millsight.fraud.species_check import SpeciesCheck
from millsight.fraud.suppliers import JudgedLoad, SupplierRecord
from millsight.species.model import SpeciesModel

LOADS, SUPPLIERS = 2000, 200
random = np.random.default_rng(0)


def test_pictures(study, keep):
    """By species; only those whose row of the index `keep` accepts."""
    pictures = {}
    for example, row in study.test.items():
        if keep(row):
            pictures.setdefault(row["species"], []).append(example.picture())
    return pictures


class Trial:
    def __init__(self, model, pictures):
        self.known = model.profile.species
        self.answers = {
            name: [model.identify([picture]).species for picture in views]
            for name, views in pictures.items()
        }
        check = SpeciesCheck(model.profile, Settings())
        self.check = check
        self._verdict = cache(
            lambda declared, seen: (
                check.judge(Manifest(load_id="-", species=list(declared)), dict(seen)).verdict
            )
        )

    def rates(self, size=20, declared=1, share=0.0, among=None, substitutes=None, loads=LOADS):
        verdicts = Counter()
        for _ in range(loads):
            names = random.choice(among or self.known, declared, replace=False).tolist()
            other = random.choice([name for name in substitutes or self.known if name not in names])
            swapped = round(share * size)
            logs = [other] * swapped + random.choice(names, size - swapped).tolist()
            seen = self.seen(logs)
            verdicts[self._verdict(tuple(names), frozenset(seen.items()))] += 1 / loads
        return verdicts

    def seen(self, logs):
        return Counter(self.answers[n][random.integers(len(self.answers[n]))] for n in logs)

    def supplier_is_accused(self, loads, swapped=0, own_species=None):
        """Loads of 20. A supplier with `own_species` brings the same few in every load."""
        record, settings = SupplierRecord(), Settings().fraud
        own = random.choice(self.known, own_species or len(self.known), replace=False)
        cheap = None
        for number in range(loads):
            names = random.choice(own, random.integers(1, min(len(own), 3) + 1), False).tolist()
            if cheap is None or cheap in names:
                cheap = random.choice([name for name in self.known if name not in names])
            seen = self.seen([cheap] * swapped + random.choice(names, 20 - swapped).tolist())
            if tally := self.check.undeclared(Manifest(load_id="-", species=names), seen):
                key, now = str(number), datetime.now(UTC)
                record.loads.append(JudgedLoad(key=key, load_id=key, at=now, undeclared=tally))
                if record.judge(key, settings):
                    return True
        return False

    def missed_swaps(self):
        """The substitutes of which a whole load is not always suspect."""
        for name in self.known:
            rates = self.rates(
                share=1, substitutes=[name], among=[n for n in self.known if n != name], loads=100
            )
            if rates["suspect"] < 0.995:
                answers = self.answers[name]
                print(
                    f"  {name}: {1 - rates['suspect']:.0%} missed; "
                    f"{answers.count(name)} of {len(answers)} pictures named right"
                )

    def most_confused(self, count):
        def wrong(name):
            return np.mean([answer not in (name, None) for answer in self.answers[name]])

        return sorted(self.known, key=wrong)[-count:]


def show(title, rates):
    kinds = ("consistent", "inconclusive", "suspect")
    print(
        f"{title:44}",
        *(f"{kind} {rates[kind] / rates.total():6.1%}" for kind in kinds),
        sep="  ",
        flush=True,
    )


def plot(trial, path):
    import matplotlib.pyplot as plt

    shares = np.linspace(0, 0.5, 6)
    figure, axes = plt.subplots(figsize=(6.4, 3.8), layout="constrained")
    for size, marker in ((10, "v"), (20, "o"), (50, "s"), (200, "^")):
        caught = [trial.rates(size, share=share, loads=400)["suspect"] for share in shares]
        axes.plot(100 * shares, 100 * np.array(caught), marker=marker, label=f"{size} logs")
    axes.set(xlabel="Undeclared wood in the load (%)", ylabel="Loads called suspect (%)")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=100)


def with_strangers(study, test, strangers):
    model = study.model(lambda row: row["species"] not in strangers)
    return Trial(model, test).rates(share=0.3, substitutes=strangers, loads=LOADS // 3)


def from_new_sittings(study, sittings):
    model = study.model(lambda row: row["sitting"] not in sittings)
    unseen = test_pictures(study, lambda row: row["sitting"] in sittings)
    among = [name for name in unseen if name in model.profile.species]
    return Trial(model, unseen).rates(among=among, loads=LOADS // 3)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    study = Study()
    test = test_pictures(study, lambda row: True)
    trial = Trial(SpeciesModel.load(arguments.model), test)
    show("honest, one species", trial.rates())
    show("honest, two species", trial.rates(declared=2))
    show("honest, three species", trial.rates(declared=3))
    show("honest, the five most confused species", trial.rates(among=trial.most_confused(5)))
    show("30% undeclared", trial.rates(share=0.3))
    show("wholly another species", trial.rates(share=1))
    trial.missed_swaps()
    for own in (None, 3, 1):
        caught = np.mean([trial.supplier_is_accused(10, 2, own) for _ in range(400)])
        accused = np.mean([trial.supplier_is_accused(100, 0, own) for _ in range(SUPPLIERS)])
        print(
            f"suppliers of {own or 'all'} species: a steady 10% swap caught within 10 loads "
            f"{caught:.1%}; honest ones accused in 100 loads {accused:.1%}"
        )
    if arguments.plot:
        plot(trial, arguments.plot)

    untrained, new_sitting = Counter(), Counter()
    sittings = sorted({row["sitting"] for row in study.test.values()})
    for third in range(3):
        untrained += with_strangers(study, test, trial.known[third::3])
        new_sitting += from_new_sittings(study, sittings[third::3])
    show("30% of an untrained species", untrained)
    show("honest, from a sitting never trained on", new_sitting)


if __name__ == "__main__":
    main()
