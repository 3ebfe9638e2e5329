"""Species learned from simulated deliveries of the end-grain pictures, with no picture labelled.

python -m benchmarks.species_loads [manifests] [liar] [taps] [--trials 3]

Loads are dealt from `train`, and each model is scored on `test`.
"""

# ruff: noqa: E402
from millsight.cli.options import claim_threads

claim_threads(1)

import argparse
from collections import Counter
from dataclasses import replace

import numpy as np
from benchmarks.species_accuracy import JOB, METHOD, Study, report

from millsight.species.evaluation.scoring import summarise, try_model
from millsight.species.training.examples import DeclaredLoad
from millsight.species.training.from_loads import train_on_loads
from millsight.species.training.groups import independent_groups
from millsight.species.training.look_alikes import group_by_look

LOADS, SUPPLIERS = 70, 5
GROUPS_A_ROUND = 20
LIAR = "supplier 0"


def deliveries(samples, random, lie=None, shares=True, species=None):
    """Loads of two or three species with a stray or two. A picture comes again only when its
    species has run out. With `lie`, one supplier brings the first species in most of its loads,
    and declares it as the second. Returns the samples, and the true label of each.
    """
    species = np.array(species or range(len(samples.species)))
    stock = {label: [] for label in species}
    weights = np.sqrt(np.bincount(samples.labels))[species]

    def take(label, count):
        while len(stock[label]) < count:
            stock[label] += random.permutation(np.flatnonzero(samples.labels == label)).tolist()
        return [stock[label].pop(0) for _ in range(count)]

    rows, examples = [], []
    for number in range(LOADS):
        supplier = f"supplier {number % SUPPLIERS}"
        main = random.choice(species, random.integers(2, 4), False, weights / weights.sum())
        lies = lie and supplier == LIAR
        if lies and lie[0] not in main and random.random() < 0.5:
            main[0] = lie[0]
        counts = 3 + random.multinomial(12 - 3 * len(main), np.ones(len(main)) / len(main))
        declared = Counter()
        for label, count in zip(main, counts, strict=True):
            name = samples.species[lie[1] if lies and label == lie[0] else label]
            declared[name] += count / 12 if shares else 1 / len(main)
        strays = random.choice(np.setdiff1d(species, main), random.integers(1, 3))
        own = [row for pair in zip(main, counts, strict=True) for row in take(*pair)]
        own += [row for label in strays for row in take(label, 1)]
        load = DeclaredLoad(f"L{number}", declared, supplier)
        examples += [replace(samples.examples[row], species="", load=load) for row in own]
        rows += own
    return unlabelled(samples, rows, examples), samples.labels[rows]


def unlabelled(samples, rows, examples):
    own = ("pieces", "sizes_px", "is_crop", "sharpness", "features")
    return replace(
        samples,
        examples=examples,
        species=[""],
        labels=np.zeros(len(rows), np.int32),
        groups=independent_groups(examples, samples.pieces[rows]),
        **{name: getattr(samples, name)[rows] for name in own},
    )


def learn(study, what, loads):
    model = train_on_loads(loads, study.recipe, METHOD, JOB)
    outcomes = try_model(model, list(study.test), JOB)
    # A species that was not learned counts against the model, and is no stranger.
    report(what, [replace(outcome, taught=True) for outcome in outcomes])
    for disagreement in model.metadata.figures.disagreements:
        print(f"  {disagreement}")


def manifests(study, random, trial):
    loads, _ = deliveries(study.samples, random, shares=trial % 2 == 0)
    learn(study, f"{LOADS} loads, shares {'not ' * (trial % 2)}declared", loads)


def liar(study, random, trial):
    lie = random.choice(len(study.samples.species), 2, replace=False).tolist()
    cheap, dear = (study.samples.species[label] for label in lie)
    learn(study, f"{LIAR} declares {cheap} as {dear}", deliveries(study.samples, random, lie)[0])


def taps(study, random, trial):
    """The training pictures come in loads of 20 with no manifest. A scaler takes groups in the
    page's order: one tap for each odd log, and one for the species.
    Training and switching count too.
    """
    samples, count, named = study.samples, 0, {}
    order = random.permutation(len(samples.labels))
    loads = {row: DeclaredLoad(f"L{at // 20}") for at, row in enumerate(order)}
    waiting, tested = order, list(study.test)
    while len(waiting):
        groups = group_by_look(samples.features[waiting, 0], study.recipe.blocks)
        for rows in (waiting[group] for group in groups[:GROUPS_A_ROUND]):
            labels = samples.labels[rows]
            main = np.bincount(labels).argmax()
            count += 1 + (labels != main).sum()
            named |= dict.fromkeys(rows[labels == main].tolist())
        examples = [replace(samples.examples[row], load=loads[row]) for row in named]
        model = train_on_loads(
            unlabelled(samples, list(named), examples), study.recipe, METHOD, JOB
        )
        count += 2
        outcomes = [replace(outcome, taught=True) for outcome in try_model(model, tested, JOB)]
        report(f"{count} taps, {count / len(order):.1%} of the logs", outcomes)
        if summarise(outcomes)["named"] >= 0.8:
            return
        answers = {
            row: model.identify([samples.examples[row].picture()])
            for row in waiting
            if row not in named
        }
        waiting = np.array(
            [row for row, answer in answers.items() if (answer.confidence or 0) < 0.9]
        )


def main():
    parts = {part.__name__: part for part in (manifests, liar, taps)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--trials", type=int, default=2)
    options, study = parser.parse_args(), Study()
    for name in options.parts:
        for trial in range(options.trials):
            parts[name](study, np.random.default_rng(1000 + trial), trial)


if __name__ == "__main__":
    main()
